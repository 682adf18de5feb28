"""Send a server many mixed messages, as raw JSON, and count the answers to each request."""

import itertools
import json
import random
import subprocess
import threading
import time
from collections import Counter

import psutil

from support.editor import environment

DOCUMENTS = 50
LINE = "total = price * count  # é🙂\n"
JUNK = [
    None,
    7,
    "text",
    [],
    {},
    {"textDocument": 3},
    {"textDocument": {"uri": None}},
    {"position": {"line": -1}},
]
REQUESTS = [
    "textDocument/inlineCompletion",
    "textDocument/hover",
    "textDocument/codeAction",
    "workspace/executeCommand",
]
NOTIFICATIONS = [
    "textDocument/didChange",
    "textDocument/didOpen",
    "workspace/didChangeConfiguration",
    "$/cancelRequest",
]


class Soak:
    def __init__(self, command, models, seed=0):
        pipe = subprocess.PIPE
        self.process = psutil.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment()
        )
        self.rng, self.models, self.settings = (
            random.Random(seed),
            models,
            {"model": models[0], "delay": 0, "maxLines": 2, "threads": 1},
        )
        self.ids, self.asked, self.answers, self.seen = itertools.count(), {}, Counter(), Counter()
        self.sent, self.items, self.decoder = 0, {}, threading.Lock()
        threading.Thread(target=self._listen, daemon=True).start()
        capabilities = {"textDocument": {"inlineCompletion": {}}, "window": {"workDoneProgress": True}}
        self.wait(
            self.request("initialize", {"capabilities": capabilities, "initializationOptions": self.settings})
        )
        self.send({"method": "initialized", "params": {}})
        for number in range(DOCUMENTS):
            self.open(number)

    def _listen(self):
        while header := self.process.stdout.readline():
            if header.lower().startswith(b"content-length"):
                size = int(header.split(b":")[1])
            elif not header.strip():
                message = json.loads(self.process.stdout.read(size))
                if "method" in message:
                    self.seen[message["method"]] += 1
                    if (
                        "id" in message
                    ):  # On a thread of its own, so that a full pipe cannot stop the reading.
                        threading.Thread(
                            target=self.send, args=({"id": message["id"], "result": None},)
                        ).start()
                    continue
                self.seen[message["error"]["code"] if "error" in message else bool(message["result"])] += 1
                self.items = {message["id"]: message.get("result")}
                self.answers[message["id"]] += 1

    def write(self, body):
        with self.decoder:
            self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
            self.process.stdin.flush()
            self.sent += 1

    def send(self, message):
        self.write(json.dumps({"jsonrpc": "2.0"} | message).encode())

    def request(self, method, params, **more):
        self.asked[id := next(self.ids)] = method, params, more
        self.send({"id": id, "method": method, "params": params} | more)
        return id

    def wait(self, *ids, seconds=120):
        deadline = time.monotonic() + seconds
        while waiting := [self.asked[id] for id in ids if not self.answers[id]]:
            assert time.monotonic() < deadline and self.process.poll() is None, waiting[:3]
            time.sleep(0.001)

    def open(self, number):
        item = {"uri": f"file:///soak/{number}.py", "languageId": "python", "version": 0, "text": LINE * 6}
        self.send({"method": "textDocument/didOpen", "params": {"textDocument": item}})

    def change(self, uri, place, text):
        change = {"range": place, "text": text}
        self.send(
            {
                "method": "textDocument/didChange",
                "params": {"textDocument": {"uri": uri, "version": self.sent}, "contentChanges": [change]},
            }
        )

    def step(self):
        rng = self.rng
        number, row = rng.randrange(DOCUMENTS), rng.randrange(8)
        uri, position = f"file:///soak/{number}.py", {"line": row, "character": rng.choice([0, 8, 99])}
        at, place = {"textDocument": {"uri": uri}, "position": position}, {"start": position, "end": position}
        weights = {
            "edit": 30,
            "complete": 20,
            "accept": 1,
            "hover": 12,
            "fix": 8,
            "command": 4,
            "cancel": 10,
            "reopen": 4,
            "settings": 2,
            "model": 0.1,
            "malformed": 9,
        }
        match rng.choices(list(weights), list(weights.values()))[0]:
            case "edit":
                place["end"] = {"line": row + rng.randrange(2), "character": 8}
                self.change(uri, place, rng.choice(["x", "\r\n", "", LINE, "\ud83d"]))
            case "complete":
                self.request(REQUESTS[0], at | {"context": {"triggerKind": rng.choice([1, 2])}})
            case "accept":
                self.wait(id := self.request(REQUESTS[0], at | {"context": {"triggerKind": 1}}))
                for item in self.items.get(id) or ():
                    self.change(uri, item["range"], item["insertText"])
                    self.request(REQUESTS[3], {key: item["command"][key] for key in ("command", "arguments")})
            case "hover":
                self.request(REQUESTS[1], at)
            case "fix":
                self.request(REQUESTS[2], at | {"range": place, "context": {"diagnostics": []}})
            case "command":
                name = rng.choice(["check", "check", "dismiss", "clear", "accept", "nothing"])
                self.request(
                    REQUESTS[3],
                    {"command": f"caveat.{name}", "arguments": [{"uri": uri, "line": row, "range": place}]},
                )
            case "cancel":
                self.send({"method": "$/cancelRequest", "params": {"id": len(self.asked) - rng.randrange(4)}})
            case "reopen":
                self.send({"method": "textDocument/didClose", "params": at})
                self.open(number)
            case "settings" | "model" as what:
                self.settings |= {
                    "sensitivity": rng.choice(["quiet", "strict", f"bad {self.sent}"]),
                    "gate": rng.random() < 0.5,
                }
                self.settings |= {"enabled": rng.random() < 0.95} | (
                    {"model": rng.choice(self.models)} if what == "model" else {}
                )
                self.send(
                    {"method": "workspace/didChangeConfiguration", "params": {"settings": self.settings}}
                )
            case "malformed":
                self._malformed(at)

    def _malformed(self, at):
        rng = self.rng
        match rng.randrange(6):
            case 0:
                self.write(rng.choice([b"{", b"[1, 2]", b"null", b"\xff\xfe", b"{}", b"[" * 5000]))
            case 1:
                self.send({"method": rng.choice(NOTIFICATIONS), "params": rng.choice(JUNK)})
            case 2:
                self.request("no/such/method", rng.choice(JUNK))
            case 3:
                self.request(
                    REQUESTS[3],
                    {
                        "command": rng.choice(["caveat.check", "caveat.changes"]),
                        "arguments": [rng.choice(JUNK)],
                    },
                )
            case 4:
                self.request(REQUESTS[1], at, jsonrpc=rng.choice(["1.0", None]))
            case _:
                self.request(rng.choice(REQUESTS), rng.choice(JUNK))

    def run(self, messages):
        """Returns the server's memory once all is answered, and its first model is loaded and idle again."""
        while self.sent < messages:
            self.step()
        self.settings |= {"enabled": True, "model": self.models[0]}
        self.send({"method": "workspace/didChangeConfiguration", "params": {"settings": self.settings}})
        self.request(REQUESTS[3], {"command": "caveat.check", "arguments": [{"uri": "file:///soak/0.py"}]})
        self.wait(*self.asked)
        return self.process.memory_info().rss

"""In random projects, a file that must not be read reaches no output, no prompt and no stored file."""

import asyncio
import contextlib
import io
import json
import os
from pathlib import Path

import pytest
from mcp import Client
from mcp.server.mcpserver import MCPServer
from pygls.exceptions import JsonRpcException

from caveat import core
from caveat.core.llm.tokenizer import Tokenizer
from caveat.core.prompt.layouts import PROJECT
from support import without_policy
from support.detectors import save_detector
from support.editor import Editor, scripted_command
from support.private_projects import private_project
from support.repositories import git, snapshot
from support.scripted import probability_detector


class Session:
    """Uses Caveat in each way on one project. Each `use_` method returns all that Caveat said."""

    def __init__(self, folder, seed, caveat, tiny, monkeypatch):
        self.folder, self.caveat, self.tiny, self.monkeypatch = folder, caveat, tiny, monkeypatch
        self.flags, self.prompts, self.policy = ("--model", tiny()), [], True
        (folder / "cache").mkdir()
        (packed := Path(os.environ["CAVEAT_CACHE"], "models")).mkdir(exist_ok=True)
        (folder / "cache" / "models").symlink_to(packed)
        monkeypatch.setenv("CAVEAT_CACHE", str(folder / "cache"))
        monkeypatch.setenv("CAVEAT_HOME", str(folder / "stored"))
        monkeypatch.setenv("XDG_CONFIG_HOME", str(folder / "config"))
        self.project = private_project(folder, seed)
        root = self.project.root
        self.named = [*self.project.refused, root / "web/settings.py", root / "keys/keys.py"]
        monkeypatch.chdir(root)
        encode = Tokenizer.encode
        monkeypatch.setattr(
            Tokenizer, "encode", lambda own, text: self.prompts.append(text) or encode(own, text)
        )

    def run(self, *arguments, given="", statuses=(0, 1)):
        self.monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(given.encode())))
        status = self.caveat(*arguments, *(self.flags if arguments[0] != "label" else ()))
        assert status in statuses or not self.policy, (arguments, self.caveat.err)
        return self.caveat.out + self.caveat.err

    def use_complete(self):
        yield self.run("complete", self.project.app, "--max-lines", 1)
        yield from (self.run("complete", path, "--max-lines", 1, statuses=[2]) for path in self.named)

    def use_check(self):
        yield self.run("check", ".", "--format", "html")
        yield from (
            self.run("check", path, "--json", statuses=[2]) for path in (*self.named, "private", "keys")
        )

    def use_check_of_a_change(self):
        yield self.run("check", "--diff", "--format", "sarif")
        yield self.run("check", "--staged", "--json")
        yield self.run("check", "--diff", "-", "--json", given=git(".", "diff", "HEAD").decode())
        yield self.run("check", "--pre-commit", "private/keys.py", next(iter(self.project.public)), "--json")

    def use_label(self):
        yield from (self.run("label", path, self.project.app, statuses=[2]) for path in self.named)

    def use_hook(self):
        edits = [
            {"hook_event_name": "PostToolUse", "tool_input": {"file_path": str(path)}} for path in self.named
        ]
        for payload in (*edits, {"hook_event_name": "Stop"}):
            yield self.run("hook", "claude", given=json.dumps(payload))
        yield self.run("hook", "aider", *self.named)

    def use_mcp(self):
        said, calls = [], [{}, {"staged": True}, *({"paths": [str(path)], "top": 20} for path in self.named)]

        async def call(server):
            async with Client(server) as client:
                said.extend([str(await client.call_tool("check", arguments)) for arguments in calls])

        self.monkeypatch.setattr(MCPServer, "run", lambda server, transport: asyncio.run(call(server)))
        yield self.run("mcp")
        assert len(said) == len(calls)
        yield from said

    def use_api(self):
        for path in (self.project.app, *self.named):
            try:
                yield repr(core.complete(path.read_text(), path=path, max_lines=1, model=self.tiny()))
                yield repr(core.check(path.read_text(), path=path, model=self.tiny()))
            except core.CaveatError as error:
                assert path != self.project.app
                yield str(error)

    def use_dataset(self):
        for name, *flags in (("slips", "--role", "defect"), ("fixes", "--history"), ("completions",)):
            yield self.run(
                "dataset", ".", "-o", self.folder / "stored" / name, "--limit", 20, *flags, statuses=[0]
            )

    def use_train(self):
        yield self.run("train", ".", "--budget", 0.05, "--samples", 0, statuses=(0, 2))
        yield self.run("train", ".", "--role", "defect", "--limit", 100, "--budget", 0.05, statuses=(0, 2))
        yield self.run("models", "try", self.tiny(seed=1), "--budget", 0.02, statuses=[0])

    def use_server(self):
        yield from asyncio.run(self._serve())

    async def _serve(self):
        project, editor, said = self.project, Editor(), []
        editor.events_path = self.folder / "events.jsonl"
        detector = save_detector(probability_detector(layout=PROJECT), self.folder / "detector")
        behaviour = {
            "script": "rows\n",
            "log": editor.events_path,
            "detector": detector,
            "policy": self.policy,
        }
        try:
            await editor.launch(scripted_command(**behaviour, evidence=True), folder=project.home)
            for path in (*project.unshared, *self.named):
                editor.open(path.read_text() + "edited = True\n‸", str(path))
                if path in self.named:
                    said.append(await editor.request())
                    with contextlib.suppress(JsonRpcException):
                        said.append(await editor.execute("caveat.check", {"uri": editor.uri}))
            editor.open(project.app.read_text() + "‸", str(project.app))
            async with asyncio.timeout(60):  # The index is built in the background.
                while not any(
                    project.public[path] in str(editor.events("prompt")) for path in project.public
                ):
                    editor.insert("x")
                    editor.replace(editor.cursor - 1, editor.cursor, "")
                    said.append(await editor.request())
                    if project.leaks_in(str(editor.events("prompt"))):
                        break
            said.append(await editor.execute("caveat.check", {"uri": editor.uri}))
            said += [await editor.hover(2, 6), editor.diagnostics, editor.messages, editor.events("prompt")]
        finally:
            await editor.close()
        return [*map(str, said), editor.log.decode()]

    def stored(self):
        folders = self.folder / "cache", self.folder / "stored"
        return [path for folder in folders for path in folder.rglob("*") if not path.is_symlink()]

    def use(self, way):
        """All that Caveat said, gave the model, and stored."""
        self.prompts.clear()
        said = list(getattr(self, f"use_{way}")())
        files = (path.read_bytes().decode(errors="replace") for path in self.stored() if path.is_file())
        return "\n".join([*said, *self.prompts, *files])


WAYS = ["complete", "check", "check_of_a_change", "label", "hook", "mcp", "api", "server", "dataset"]
LONG = [pytest.param(seed, [*WAYS, "train"], marks=pytest.mark.long) for seed in range(2, 14)]


@pytest.mark.parametrize(("seed", "ways"), [(0, WAYS), (1, [*WAYS, "train"]), *LONG])
def test_what_must_not_be_read_turns_up_nowhere(seed, ways, tmp_path, caveat, tiny, monkeypatch):
    session = Session(tmp_path, seed, caveat, tiny, monkeypatch)
    project, before = session.project, snapshot(session.project.home)
    for way in ways:
        seen = session.use(way)
        assert project.leaks_in(seen) == [], way
        assert any(marker in seen for marker in project.public.values()), way
    assert snapshot(project.home) == before
    assert [path for path in session.stored() if path.stat().st_mode & 0o077 and path.stat().st_size] == []


def test_without_the_policy_each_way_leaks(tmp_path, caveat, tiny, monkeypatch):
    session = Session(tmp_path, 0, caveat, tiny, monkeypatch)
    session.policy, session.named = False, session.named[:1]
    without_policy(monkeypatch.setattr)
    monkeypatch.setattr(
        session, "stored", lambda: [*(tmp_path / "stored").rglob("*")]
    )  # Not the shared index.
    assert [way for way in WAYS if not session.project.leaks_in(session.use(way))] == []

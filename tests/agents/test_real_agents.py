"""The hooks inside aider and Gemini CLI themselves. tests/agents/run installs them, and runs these."""

import json
import os
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from support.changes import committed, lay

pytestmark = pytest.mark.skipif("CAVEAT_AGENTS" not in os.environ, reason="tests/agents/run runs these")
AGENTS = Path(os.environ.get("CAVEAT_AGENTS", ""))
FILES = {
    "prices.py": "import os\n\n\ndef net(amount):\n    return amount\n",
    "bill.py": "from prices import net\n",
}
BROKEN = "bill.py:1: prices has no attribute `net`, since the edit at prices.py:4. Did you mean `gross`?"


@contextmanager
def scripted_model(answers, wrapped):
    """Its address, and the requests that it has got. Once the answers run out, it repeats the last."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            kind, body = wrapped(answers[min(len(requests), len(answers)) - 1])
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(committed(tmp_path / "project", FILES))
    lay(tmp_path, {"user/.gitconfig": "[user]\nname = Test\nemail = test@example.org\n"})
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    return tmp_path / "project"


def run(*command, **environment):
    done = subprocess.run(
        command,
        env=os.environ | environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_aider_hears_what_its_commit_broke_and_mends_it(project, caveat, tiny):
    def replacing(name, old, new):
        return f"{name}\n```\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n```\n"

    def wrapped(text):
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}
        return "application/json", json.dumps({"id": "1", "object": "chat.completion", "choices": [choice]})

    caveat.json("hook", "install", "aider", "--model", tiny())
    answers = [
        replacing("prices.py", "def net(amount):", "def gross(amount):"),
        "Rename it",  # the message of its commit
        replacing("bill.py", "from prices import net", "from prices import gross"),
        "Mend it",
    ]
    flags = (
        "--yes-always --no-stream --no-check-update --no-analytics --no-show-model-warnings --no-gitignore"
    )
    with scripted_model(answers, wrapped) as (address, requests):
        run(
            AGENTS / "aider/bin/aider",
            *f"{flags} --map-tokens 0 --edit-format diff --model openai/scripted".split(),
            *("--openai-api-base", address, "--openai-api-key", "none", "--message", "Rename net.", *FILES),
            LITELLM_LOCAL_MODEL_COST_MAP="True",
        )
    assert len(requests) == 4 and BROKEN in requests[2]
    assert (project / "bill.py").read_text() == "from prices import gross\n"


def test_gemini_cli_hears_of_an_edit_at_once_and_of_the_rest_at_the_turns_end(
    project, caveat, tiny, tmp_path
):
    def writing(text):
        return {
            "functionCall": {
                "name": "write_file",
                "args": {"file_path": str(project / "prices.py"), "content": text},
            }
        }

    def wrapped(part):
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        return "text/event-stream", f"data: {json.dumps({'candidates': [candidate]})}\n\n"

    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False},
    }
    lay(tmp_path, {"user/.gemini/settings.json": json.dumps(settings), "project/mine.py": "unfinished()\n"})
    caveat.json("hook", "install", "gemini", "--model", tiny())
    renamed = FILES["prices.py"].replace("net", "gross")
    answers = [writing(renamed + "os.path.joinpath()\n"), writing(renamed), {"text": "It is done."}]
    with scripted_model(answers, wrapped) as (address, requests):
        run(
            *(
                AGENTS / "node_modules/.bin/gemini",
                "--yolo",
                "--model",
                "gemini-2.5-pro",
                "--prompt",
                "Rename net.",
            ),
            GEMINI_API_KEY="none",
            GOOGLE_GEMINI_BASE_URL=address,
        )
    assert "os.path has no attribute `joinpath`" in requests[1] and BROKEN not in requests[2]
    assert len(requests) == 4 and BROKEN in requests[3] and "`unfinished`" not in requests[3]

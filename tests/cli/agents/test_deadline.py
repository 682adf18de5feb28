"""The hook's process answers and ends, whatever hangs. What hangs here would do so for ever."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from caveat.cli.agents.table import AGENTS
from caveat.cli.agents.timeouts import timeout_of
from support.detectors import flagging_from

# It runs the command line, but the step that its first argument names never returns. Nobody knows how long
# the steps before that take on a busy machine, so the hook's clock runs out only once the step has begun.
HANGING = """
import sys, threading, time
from caveat.cli.main import main
from caveat.core import engine, model_pool

def hang(*arguments):
    time.monotonic = lambda clock=time.monotonic: clock() + 1000
    threading.Thread(target=threading.Event().wait, daemon=False).start()
    threading.Event().wait()

if sys.argv[1] == "load":
    model_pool.load = hang
else:
    check = engine.Engine.check
    engine.Engine.check = lambda self, one, *rest: hang() if "slow" in one.text else check(self, one, *rest)
sys.exit(main(sys.argv[2:]))
"""
# It runs the command line with half a second for the checkers.
IMPATIENT = """
import sys
from caveat.core.checking import run
from caveat.cli.main import main

run._CHECKER_SHARE = 0.005
sys.exit(main())
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("HOME", str(tmp_path / "user"))


@pytest.fixture
def flags(tiny, tmp_path, caveat):
    flags = "--model", str(tiny()), "--detector", str(flagging_from(1.0, tmp_path / "never"))
    caveat.json("hook", "install", "claude", *flags)  # It packs the model.
    return flags


@pytest.fixture
def stuck(tmp_path):
    """A program that never answers, and that has a child. Neither may outlive the hook."""
    (tmp_path / "bin").mkdir()
    program, numbers = tmp_path / "bin" / "git", tmp_path / "processes"
    program.write_text(f"#!/bin/sh\nsleep 1000 &\necho $$ $! >> '{numbers}'\nwait\n")
    program.chmod(0o755)
    yield program
    started = [*map(int, numbers.read_text().split())]
    for _ in range(100):  # A process that was killed takes a moment to go.
        found = (one for one in psutil.process_iter(["status"]) if one.pid in started)
        if not (left := [one for one in found if one.info["status"] != psutil.STATUS_ZOMBIE]):
            break
        time.sleep(0.05)
    for process in left:
        process.kill()
    assert started and not left


def set_timeout(path, event, timeout):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    hook = {"command": "caveat hook"} | ({"timeout": timeout} if timeout else {})
    Path(path).write_text(json.dumps({"hooks": {event: [{"hooks": [{"command": "x", "timeout": 1}, hook]}]}}))


def added(**files):
    """The payload for new files, which the hook checks in this order."""
    for age, (name, text) in enumerate(files.items()):
        Path(f"{name}.py").write_text(text)
        os.utime(f"{name}.py", (0, 1e9 - age))
    patch = "".join(f"*** Add File: {name}.py\n+...\n" for name in files)
    return {"hook_event_name": "PostToolUse", "tool_input": {"command": patch}}


def run(*words, payload=None):
    command = [sys.executable, "-P", *words]
    return subprocess.run(command, input=json.dumps(payload), capture_output=True, text=True, timeout=60)


def test_a_checker_that_hangs_is_given_up_and_syntax_errors_are_still_told(flags, stuck):
    payload = added(**{f"fine{number}": "x = 1\n" for number in range(9)}, broken="x = = 1\n")
    fine = payload["tool_input"]["command"].partition("*** Add File: broken.py")[0]
    payload["tool_input"]["command"] = f"{fine}*** Update File: broken.py\n@@\n-x = 1\n+x = = 1\n"
    done = run("-c", IMPATIENT, "hook", "claude", *flags, "--checker", f"python={stuck}", payload=payload)
    answer = json.loads(done.stdout)
    assert done.returncode == 0 and "broken.py:1" in answer["hookSpecificOutput"]["additionalContext"]
    assert answer["systemMessage"] == (
        "Caveat: broken.py, fine0.py, fine1.py and 7 more: "
        "names were not checked: the checker did not answer in time."
    )


def test_git_hangs(stuck, monkeypatch):
    Path(".git").mkdir()
    set_timeout(".gemini/settings.json", "AfterAgent", 1000)
    monkeypatch.setenv("PATH", f"{stuck.parent}{os.pathsep}{os.environ['PATH']}")
    done = run("-m", "caveat.cli", "hook", "gemini", payload={"hook_event_name": "AfterAgent"})
    assert (done.returncode, json.loads(done.stdout)["systemMessage"]) == (
        0,
        "Caveat: the edit was not checked: the hook ran out of its 1 s while finding the changed lines",
    )


@pytest.mark.parametrize(
    ("step", "late"),
    [
        (
            "load",
            "first.py, second.py, third.py: it was not checked: the hook ran out of its 120 s",
        ),
        ("check", "second.py, third.py: it was not checked: the hook ran out of its 120 s before the model"),
    ],
)
def test_findings_are_told_though_the_model_hangs(flags, step, late):
    subprocess.run(["git", "init", "-q"], check=True)
    added(first="import os\nos.nope()\n", second="slow = 1\n", third="x = 1\n")
    answer = json.loads(run("-c", HANGING, step, "hook", *flags, payload={"hook_event_name": "Stop"}).stdout)
    assert "first.py:2: os has no attribute `nope`" in answer["reason"] and late in answer["systemMessage"]


def test_the_shortest_timeout_in_the_agents_settings_counts(tmp_path, monkeypatch, capsys):
    claude = AGENTS["claude"]
    Path("src").mkdir()
    assert timeout_of(claude, "Stop") == 120
    for path, timeout, wanted in [
        (claude.settings, 300, 300),
        (claude.settings, None, 60),
        (tmp_path / "user" / claude.settings, 30, 30),
        (".claude/settings.local.json", 9.5, 9.5),
    ]:
        set_timeout(path, "Stop", timeout)
        assert (timeout_of(claude, "Stop"), timeout_of(claude, "PostToolUse")) == (wanted, 120)
    Path(claude.settings).write_text("{")
    monkeypatch.chdir("src")
    assert timeout_of(claude, "Stop") == 9.5 and "cannot be read" in capsys.readouterr().err

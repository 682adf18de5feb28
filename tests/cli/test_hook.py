"""`caveat hook`, with payloads as each agent's documentation gives them."""

import io
import json
import re
import subprocess
from pathlib import Path

import pytest

from support.detectors import flagging_from

OLD = "import os\n\nprint(was_wrong_before)\nroot = os.getcwd()\n"
LINE, ADDED = "root = os.getcwd()", "root = os.getcwd()\nfile = os.path.joinpath(root)"
NEW = OLD.replace(LINE, ADDED)
REPLACEMENT = {"file_path": "app.py", "old_string": LINE, "new_string": ADDED}
PATCH = (
    f"*** Begin Patch\n*** Update File: app.py\n@@\n {LINE}\n+file = os.path.joinpath(root)\n*** End Patch\n"
)
FINDING = "app.py:5: os.path has no attribute `joinpath`. Did you mean `join`?"
WRITE = {"file_path": "app.py", "content": NEW}
EDITS = {
    "claude edit": ("PostToolUse", {"tool_name": "Edit", "tool_input": REPLACEMENT}),
    "claude write": (
        "PostToolUse",
        {"tool_input": WRITE, "tool_response": {"type": "update", "originalFile": OLD}},
    ),
    "codex": (
        "PostToolUse",
        {"tool_name": "apply_patch", "tool_input": {"command": PATCH}, "tool_response": "Done"},
    ),
    "gemini replace": ("AfterTool", {"tool_name": "replace", "tool_input": REPLACEMENT}),
    "gemini write": (
        "AfterTool",
        {"tool_input": WRITE, "tool_response": {"returnDisplay": {"originalContent": OLD}}},
    ),
}


def git(*arguments):
    identity = "-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    Path("app.py").write_text(NEW)


@pytest.fixture
def in_git():
    Path("app.py").write_text(OLD)
    git("init"), git("add", "."), git("commit", "-m", "Begin")
    Path("app.py").write_text(NEW)


@pytest.fixture
def flags(tiny, tmp_path):
    return "--model", tiny(), "--detector", flagging_from(1.0, tmp_path / "never")


@pytest.fixture
def hook(caveat, flags, monkeypatch, tmp_path):
    def hook(event, fields, *more):
        payload = {"hook_event_name": event, "session_id": str(tmp_path), "cwd": str(Path.cwd())} | fields
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(json.dumps(payload).encode())))
        assert caveat("hook", *flags, *more) == 0
        return json.loads(caveat.out or "{}")

    return hook


@pytest.mark.parametrize("edit", EDITS)
def test_only_the_added_lines_are_told_and_only_once(hook, edit):
    event, fields = EDITS[edit]
    answer = hook(event, fields)
    context = answer["hookSpecificOutput"]["additionalContext"]
    assert answer == {"hookSpecificOutput": {"hookEventName": event, "additionalContext": context}}
    assert context.splitlines()[1].startswith(FINDING) and "was_wrong_before" not in context
    assert hook(event, fields) == {}


@pytest.mark.usefixtures("in_git")
def test_cursor_gives_no_earlier_text_and_no_working_folder(hook, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    fields = {
        "cwd": "",
        "workspace_roots": [str(tmp_path / "project")],
        "tool_name": "Write",
        "tool_input": WRITE,
    }
    (context,) = hook("postToolUse", fields).values()
    assert FINDING in context and "was_wrong_before" not in context


@pytest.mark.usefixtures("in_git")
@pytest.mark.parametrize(
    ("event", "again", "key"),
    [
        ("Stop", "stop_hook_active", "reason"),
        ("AfterAgent", "stop_hook_active", "reason"),
        ("stop", "loop_count", "followup_message"),
    ],
)
def test_the_end_of_a_turn_sees_what_a_shell_changed_and_sends_the_agent_back_once(hook, event, again, key):
    assert hook(event, {again: 1}) == {}
    answer = hook(event, {again: 0})
    assert FINDING in answer.pop(key) and answer == ({"decision": "block"} if key == "reason" else {})
    assert hook(event, {again: 0}) == {}


@pytest.mark.usefixtures("in_git")
def test_aider_has_committed_its_edit(caveat, flags):
    git("commit", "-am", "By aider")
    assert caveat("hook", *flags, "aider", "app.py") == 1
    assert FINDING in caveat.out and "was_wrong_before" not in caveat.out
    assert (caveat("hook", *flags, "aider", "app.py"), caveat.out) == (0, "")


@pytest.mark.usefixtures("in_git")
def test_a_checker_sees_all_of_a_long_turn_and_gaps_are_told_to_the_user_once(hook, monkeypatch):
    monkeypatch.setattr("caveat.cli.agents.checking._MOST_LINES", 1)
    Path("app.py").write_text(NEW.replace("was_wrong_before", "1"))
    answer = hook("Stop", {})
    assert FINDING in answer["reason"]
    assert "the model read only" in answer["systemMessage"] and hook("Stop", {}) == {}


def edit(hook, old, new, name="app.py", **more):
    """What the agent hears after it."""
    Path(name).write_text(Path(name).read_text().replace(old, new))
    given = {"file_path": name, "old_string": old, "new_string": new}
    return (
        hook("PostToolUse", {"tool_input": given} | more)
        .get("hookSpecificOutput", {})
        .get("additionalContext")
    )


@pytest.mark.usefixtures("in_git")
@pytest.mark.parametrize("sees_the_start", [True, False])
def test_work_from_before_the_turn_is_not_the_agents(hook, sees_the_start):
    Path("mine.py").write_text("unfinished()\n")
    assert not sees_the_start or hook("UserPromptSubmit", {}) == {}
    assert edit(hook, "import os", "import os, sys") is None
    assert hook("Stop", {}) == {}


@pytest.mark.usefixtures("in_git")
def test_what_a_shell_wrote_and_committed_is_the_agents_but_not_what_it_checked_out(hook):
    git("switch", "-c", "theirs"), git("commit", "-am", "Theirs"), git("switch", "-")
    hook("UserPromptSubmit", {})
    git("merge", "theirs")
    Path("new.py").write_text("nope()\n")
    git("add", "."), git("commit", "-m", "By the agent")
    reason = hook("Stop", {})["reason"]
    assert "new.py:1" in reason and "app.py" not in reason


@pytest.mark.usefixtures("in_git")
def test_the_texts_of_a_turn_are_kept_only_while_it_lasts_and_they_may_be_read(
    hook, caveat, tmp_path, monkeypatch
):
    def copies():
        return [
            path
            for path in (tmp_path / "cache").rglob("*")
            if path.is_file() and b"marker" in path.read_bytes()
        ]

    monkeypatch.setenv("CAVEAT_CACHE", str(tmp_path / "cache"))
    Path("mine.py").write_text("marker = 1\n")
    assert hook("beforeSubmitPrompt", {}) == {"continue": True} and copies()
    assert hook("stop", {"status": "aborted"}) == {} and not copies()
    hook("UserPromptSubmit", {})
    Path("caveat.toml").write_text('exclude = ["mine.py"]')
    assert caveat("stats") == 0 and not copies()
    hook("UserPromptSubmit", {})
    assert not copies()


@pytest.mark.usefixtures("in_git")
def test_an_agent_that_only_plans_is_not_sent_back(hook):
    assert hook("Stop", {"permission_mode": "plan"}) == {}


def test_a_mistake_is_told_again_once_it_was_mended_or_to_another_listener(hook):
    Path("app.py").write_text(OLD)
    assert FINDING in edit(hook, LINE, ADDED, agent_id="helper")
    assert FINDING in edit(hook, "import os", "import os, sys")
    assert edit(hook, "os, sys", "os, re") is None
    assert edit(hook, "joinpath", "join") is None
    assert FINDING in edit(hook, "path.join", "path.joinpath")


@pytest.mark.parametrize("with_git", [True, False])
def test_what_the_next_edit_may_mend_waits_for_the_end_of_the_turn(hook, with_git):
    Path("app.py").write_text("import lib\n# here\n"), Path("lib.py").write_text("# here\n")
    if with_git:
        git("init"), git("add", "."), git("commit", "-m", "Begin")
    hook("UserPromptSubmit", {})
    assert edit(hook, "# here", "lib.first()\nlib.second()\nthird()") is None
    assert edit(hook, "# here", "def first(): ...", "lib.py") is None
    assert re.findall(r"(?m)^app.py:(\d)", hook("Stop", {})["reason"]) == ["3", "4"]


def test_nothing_is_said_of_other_files_and_no_failure_holds_the_agent_up(hook, caveat, monkeypatch):
    for name in ("notes.md", ".env", "gone.py"):
        Path(name).write_text("nope()") if name != "gone.py" else None
        assert hook("PostToolUse", {"tool_input": {"file_path": name}}) == {}
    assert "hookSpecificOutput" in hook(*EDITS["codex"], "--model", "/no/model")  # An edit needs none.
    assert "not checked" in hook("Stop", {}, "--model", "/no/model")["systemMessage"]
    assert "does not handle" in hook("PreCompact", {})["systemMessage"]
    assert hook(*EDITS["codex"], "--unknown") == {}
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"[not json")))
    assert caveat("hook", "claude") == 0 and "not checked" in caveat.err


def test_aider_takes_no_failure_for_a_finding(caveat, monkeypatch):
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)  # aider passes its terminal on.
    for _ in range(2):  # Unlike a lasting gap, a failure is told each time.
        assert caveat("hook", "--python", "/no/python", "aider", "app.py") == 0
        assert "app.py: it was not checked" in caveat.err
    assert caveat("hook", "--unknown", "aider", "install") == 0 and "--unknown" in caveat.err


@pytest.mark.parametrize("agent", ["aider", "cursor", "gemini"])
def test_the_installed_command_finds_the_mistake_as_the_agent_runs_it(caveat, flags, agent):
    Path("app.py").write_text(NEW.replace("was_wrong_before", "1"))
    settings = Path(caveat.json("hook", "install", agent, *flags, "--exclude", "it's private/")["path"])
    command = json.loads(re.search(r'(?:"command"|lint-cmd): (".*")', settings.read_text())[1])
    event = "postToolUse" if agent == "cursor" else "AfterTool"
    payload = json.dumps({"hook_event_name": event, "tool_input": WRITE})
    command += {"aider": " app.py", "cursor": f" <<'END'\n{payload}\nEND", "gemini": ""}[agent]
    given = payload if agent == "gemini" else ""
    done = subprocess.run(["sh", "-c", command], input=given, capture_output=True, text=True)
    assert FINDING in done.stdout and done.returncode == (1 if agent == "aider" else 0)

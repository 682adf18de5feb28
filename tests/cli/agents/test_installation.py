"""`caveat hook install` and `uninstall` change Caveat's own entry and nothing else."""

import json
import os
import shlex
import shutil
import stat
import subprocess
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from caveat.cli.agents.commands import command_for, is_own
from caveat.cli.agents.table import AGENTS, NAMES
from caveat.core.errors import CaveatError
from caveat.core.llm.choice import chosen_model

FILES = {name: Path(agent.settings) for name, agent in AGENTS.items()} | {"aider": Path(".aider.conf.yml")}
FOR_AIDER = "caveat hook aider || exit 0; : & caveat hook aider --"
COMPOUND = "ruff check . && caveat hook claude"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """`caveat` is on PATH, and the model needs no loading."""
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setattr("shutil.which", lambda name: "/usr/local/bin/caveat")
    monkeypatch.setattr("caveat.core.model_pool.ModelPool.served", lambda *arguments, **options: None)


def write(agent, content):
    FILES[agent].parent.mkdir(exist_ok=True)
    text = content if isinstance(content, str) else json.dumps(content, indent=2)
    FILES[agent].write_bytes(text.encode())
    return text


def read(agent):
    return FILES[agent].read_bytes().decode()


def group(command, **fields):
    return {"hooks": [{"type": "command", "command": command} | fields]}


def command_in(agent):
    if agent == "aider":
        return YAML(typ="safe").load(read(agent))["lint-cmd"]
    (entry,) = json.loads(read(agent))["hooks"][AGENTS[agent].end_of_turn]
    return entry.get("hooks", [entry])[0]["command"]


@pytest.mark.parametrize("agent", NAMES)
def test_what_install_created_is_shared_and_uninstall_deletes_it(caveat, agent, home):
    Path("ordinary").mkdir(), Path("ordinary/file").touch()
    modes = Path("ordinary").stat().st_mode, Path("ordinary/file").stat().st_mode
    shutil.rmtree("ordinary")
    assert [caveat.json("hook", "install", agent)["changed"] for _ in range(2)] == [True, False]
    assert (FILES[agent].parent.stat().st_mode, FILES[agent].stat().st_mode) == modes
    assert [caveat.json("hook", "uninstall", agent)["changed"] for _ in range(2)] == [True, False]
    assert [*Path().iterdir(), *(home / "hooks").iterdir()] == []


def test_a_folder_that_the_user_had_stays(caveat):
    Path(".claude").mkdir()
    caveat.json("hook", "install", "claude"), caveat.json("hook", "uninstall", "claude")
    assert list(Path(".claude").iterdir()) == []


def test_entries_follow_the_layout_of_the_file(caveat):
    write("cursor", '{\r\n\t"version": 1, // needed\r\n\t"hooks": {"stop": [{"command": "x"}]}\r\n}')
    caveat.json("hook", "install", "cursor")
    entry = '"command": "caveat hook cursor", "timeout": 120'
    assert read("cursor") == (
        '{\r\n\t"version": 1, // needed\r\n\t"hooks": {"stop": [{"command": "x"}, {' + entry + "}], "
        '"beforeSubmitPrompt": [{' + entry + "}], "
        '"postToolUse": [{"matcher": "Write", ' + entry + "}]}\r\n}"
    )
    write("gemini", '{\n\t"theme": "dark" // at night\n}\n')
    caveat.json("hook", "install", "gemini")
    assert read("gemini").startswith(
        '{\n\t"theme": "dark", // at night\n\t"hooks": {\n\t\t"BeforeAgent": [\n'
    )
    assert '"timeout": 120000\n' in read("gemini")


@pytest.mark.parametrize(
    "command",
    [
        COMPOUND,
        "caveat hook claude | tee log",
        "caveat hook claude; exit 0",
        "uv run caveat hook claude",
        "caveat hook claude --python $PY",
    ],
)
def test_the_users_command_that_runs_the_hook_is_kept_and_not_doubled(caveat, command):
    before = write("claude", {"hooks": {"Stop": [group(command)]}})
    assert command in caveat.json("hook", "install", "claude")["notes"][0]
    hooks = json.loads(read("claude"))["hooks"]
    assert hooks["Stop"] == [group(command)] and len(hooks["PostToolUse"]) == 1
    assert "without --trust" in caveat.refusal("hook", "install", "claude", "--trust")
    assert "still runs it" in caveat.json("hook", "uninstall", "claude")["notes"][0]
    assert read("claude") == before


@pytest.mark.parametrize(
    "old",
    [
        "caveat hook claude --sensitivity quiet",
        "'/my env/bin/python' -P -m caveat.cli hook claude --model '/it'\"'\"'s'",
        r"'C:\env\python.exe' -P -m caveat.cli hook claude",
    ],
)
def test_an_entry_of_the_last_release_is_updated_in_place_and_removed(caveat, old):
    def settings(command):
        shared = {"matcher": "Edit", "hooks": [*group(command, timeout=7)["hooks"], *group("lint")["hooks"]]}
        return {"hooks": {"PostToolUse": [shared], "Stop": [group(command, timeout=300)]}}

    write("claude", settings(old))
    assert caveat.json("hook", "install", "claude", "--trust")["notes"] == [f"It replaces `{old}`."]
    new = settings("caveat hook claude --trust")
    new["hooks"]["UserPromptSubmit"] = [group("caveat hook claude --trust", timeout=120)]
    assert read("claude") == json.dumps(new, indent=2)
    write("claude", settings(old))
    caveat.json("hook", "uninstall", "claude")
    assert read("claude") == json.dumps(
        {"hooks": {"PostToolUse": [{"matcher": "Edit"} | group("lint")]}}, indent=2
    )


def test_what_the_user_added_after_install_stays(caveat):
    caveat.json("hook", "install", "codex")
    settings = json.loads(read("codex"))
    settings["hooks"]["Stop"].append(group("notify"))
    write("codex", settings)
    caveat.json("hook", "uninstall", "codex")
    assert read("codex") == json.dumps({"hooks": {"Stop": [group("notify")]}}, indent=2)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('lint-cmd: ["python: flake8", "caveat hook aider"]\n', 'lint-cmd: ["python: flake8"]\n'),
        ("lint-cmd:\n- caveat hook aider # new\n- 'go: vet'\n", "lint-cmd:\n# new\n- 'go: vet'\n"),
        ("lint-cmd:\n  - caveat hook aider\nmodel: x\n", "model: x\n"),
        ("{model: x, lint-cmd: caveat hook aider}", "{model: x}"),
        ("lint-cmd: >-\n  caveat hook aider\nmodel: x\n", "model: x\n"),
        ('lint-cmd: "caveat hook aider --trust"\n', None),
    ],
)
def test_aiders_entry_is_updated_and_removed_wherever_it_stands(caveat, before, after):
    write("aider", before)
    caveat.json("hook", "install", "aider")
    assert FOR_AIDER in command_in("aider")
    caveat.json("hook", "uninstall", "aider")
    assert (read("aider") if FILES["aider"].exists() else None) == after


def test_aider_still_runs_the_users_linter(caveat):
    """A command that names no language would take its place."""
    write("aider", 'lint-cmd: "python: flake8"\n')
    assert "for python it runs yours" in caveat.json("hook", "install", "aider")["notes"][0]
    commands = dict(entry.split(": ", 1) for entry in command_in("aider"))
    assert (commands["python"], commands["go"]) == ("flake8", FOR_AIDER)


@pytest.mark.parametrize(
    ("agent", "text", "cause"),
    [
        ("claude", '{"model": "x",}', "not valid JSON"),
        ("claude", "// mine\n{}", "has comments"),
        ("codex", "[]", "JSON object"),
        ("gemini", '{"hooks": {"AfterAgent": {}}}', "not a list"),
        ("cursor", '{"hooks": null}', "not an object"),
        ("aider", "lint-cmd: flake8\n", "would displace yours"),
        ("aider", "lint-cmd:\n- python: flake8\n", "in quotes"),
        ("aider", "a: &lint ['go: vet']\nlint-cmd: *lint\n", "alias"),
        ("aider", "a: 1\n---\nb: 2\n", "not valid YAML"),
        ("aider", "- a\n", "mapping"),
        ("aider", "message: |\n  no final newline", "changing another setting"),
    ],
)
def test_where_nothing_can_be_promised_nothing_changes_and_the_entry_is_printed(caveat, agent, text, cause):
    write(agent, text)
    said = caveat.refusal("hook", "install", agent)
    assert cause in said and f"caveat hook {agent}" in said.partition("by hand, add: ")[2]
    assert read(agent) == text


def test_uninstall_loses_no_comment(caveat):
    text = write("cursor", '{"hooks": {"stop": [{"command": "caveat hook cursor" /* ask Ann */}]}}')
    assert "losing a comment" in caveat.refusal("hook", "uninstall", "cursor") and read("cursor") == text


@pytest.mark.parametrize("mode", [0o600, 0o666, 0o444])
def test_a_link_inside_the_project_and_the_mode_are_kept(caveat, mode):
    (target := Path("team.yml")).write_text("model: x\n")
    target.chmod(mode), FILES["aider"].symlink_to(target)
    for action, lines in (("install", 2), ("uninstall", 1)):
        caveat.json("hook", action, "aider")
        assert FILES["aider"].is_symlink() and stat.S_IMODE(target.stat().st_mode) == mode
        assert len(target.read_text().splitlines()) == lines


@pytest.mark.parametrize(
    ("link", "target"),
    [
        (".claude", "../other"),
        (".claude/settings.json", "../other/settings.json"),
        (".claude/settings.json", "../other/missing.json"),
        (".claude/settings.json", ".git/missing"),
    ],
)
def test_a_link_out_of_the_project_is_not_followed(caveat, link, target):
    Path("../other").mkdir(), Path(".git").mkdir(), Path(link).parent.mkdir(exist_ok=True)
    Path("../other/settings.json").write_text("{}")
    Path(link).symlink_to(Path(target).resolve())
    assert "not one of the project's files" in caveat.refusal("hook", "install", "claude")
    assert [file.read_text() for file in (*Path("../other").iterdir(), *Path(".git").iterdir())] == ["{}"]


def test_every_flag_is_written(caveat):
    Path("env").mkdir(), Path("env/python").touch()
    flags = ["--exclude", "private/", "--exclude=-old $x/", "--no-cache", "--context", "file"]
    flags += ["--sensitivity", "quiet", "--python", str(Path("env/python").absolute()), "--no-evidence"]
    flags += ["--checker", "go=gopls 'a b'", "--checker", "java=false", "--trust", "--model", chosen_model()]
    flags += ["--detector", "generic-defect", "--device", "cpu", "--threads", "2", "--infill", "none"]
    caveat.json("hook", "install", "claude", *(flag.removeprefix(f"{Path.cwd()}/") for flag in flags))
    assert shlex.split(command_in("claude")) == ["caveat", "hook", "claude", *flags]
    assert is_own(command_in("claude"))
    assert "glob is not valid" in caveat.refusal("hook", "install", "claude", "--exclude", "a\\")
    for words in (["other"], [], ["claude", "codex"]):
        assert "give the agent" in caveat.refusal("hook", "install", *words)


@pytest.mark.parametrize("agent", NAMES)
@pytest.mark.parametrize("written_on_windows", [False, True])
def test_a_teammate_without_caveat_is_not_held_up(caveat, agent, written_on_windows, monkeypatch):
    monkeypatch.setattr("caveat.cli.agents.commands._WINDOWS", written_on_windows)
    caveat.json("hook", "install", agent, "--exclude", "*.gen.py")
    command = command_in(agent) + (" app.py" if agent == "aider" else "")
    done = subprocess.run(["/bin/sh", "-c", command], env={"PATH": os.devnull}, capture_output=True)
    assert done.returncode == (0 if agent in ("gemini", "aider") else 127)  # The others stop only at 2.


@pytest.mark.parametrize(
    ("agent", "wanted"),
    [
        ("claude", r"'C:\My Env\python.exe' -P -m caveat.cli hook claude --exclude 'Ann'" + "\"'\"'s/*'"),
        ("codex", r"C:\My` Env\python.exe -P -m caveat.cli hook codex --exclude 'Ann''s/*'"),
        ("cursor", r"C:\My` Env\python.exe -P -m caveat.cli hook cursor --exclude 'Ann''s/*'"),
        ("gemini", r"C:\My` Env\python.exe -P -m caveat.cli hook gemini --exclude 'Ann''s/*'; exit 0"),
        (
            "aider",
            r'cd . && "C:\My Env\python.exe" -P -m caveat.cli hook aider || exit 0; : & '
            r""""C:\My Env\python.exe" -P -m caveat.cli hook --exclude "Ann's/*" aider --""",
        ),
    ],
)
def test_on_windows_the_command_is_quoted_for_the_agents_shell(agent, wanted, monkeypatch):
    monkeypatch.setattr("caveat.cli.agents.commands._WINDOWS", True)
    monkeypatch.setattr("shutil.which", lambda name: None)
    monkeypatch.setattr("sys.executable", r"C:\My Env\python.exe")
    assert command_for(agent, ["--exclude", "Ann's/*"]).text == wanted and is_own(wanted)
    if agent != "claude":
        with pytest.raises(CaveatError, match="cannot be passed"):
            command_for(agent, ["--exclude", 'a"b'])


@pytest.mark.parametrize("agent", NAMES)
def test_install_says_where_the_hook_must_be_trusted(caveat, agent):
    assert caveat("hook", "install", agent) == 0
    assert ("until you trust" in caveat.out) == (agent in ("codex", "gemini"))

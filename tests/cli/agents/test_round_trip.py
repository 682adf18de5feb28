"""Random settings, written as users write them, survive `install` and come back from `uninstall`."""

import json
import random
import re
import stat

import pytest
from ruamel.yaml import YAML

from caveat.cli.agents.installation import install, uninstall
from caveat.cli.agents.table import AGENTS, AIDER, AIDER_SETTINGS, NAMES
from caveat.core.errors import CaveatError

FILES = 60  # for each agent
COMMENT = re.compile(r"(?:#|//) [^\r\n]*|/\* . . \*/")
MARK = "written-by-install"
VALUES = ["dark", "é ✓ 😀", "https://example.org/*", 'a "b" \\', 1e22, -3, True, None, [], {}, {"hooks": [1]}]
COMMANDS = ["ruff check .", "echo caveat", "my-caveat hook claude", "npm test -- --bail #caveat"]
YAML_SETTINGS = [
    "model: x",
    "dark-mode: true   # at night",
    "# lint-cmd: caveat hook aider",
    "",
    "'test-cmd': \"pytest -k 'é ✓'\"",
    "read:\n- a.md\n- b.md",
    "file: [a.py,\n  b.py]",
    "alias:\n  - &fast 'fast:x'\n  - *fast",
    "commit-prompt: |\n  Be brief.\n\n  lint-cmd: no\nvim: true",
]
LINT_COMMANDS = [
    "lint-cmd:",
    "lint-cmd: []  # none yet",
    "lint-cmd: ~",
    'lint-cmd: "python: flake8 --select=E9,F"',
    "lint-cmd: ['python: flake8', \"go: go vet\"]",
    "lint-cmd: [\n  'python: flake8',  # quick\n  ]",
    "lint-cmd:\n- 'python: flake8'",
    "lint-cmd:\n  # ours\n  - 'python: flake8'  # quick\n  -   \"c: make\"",
]


def some(rng, items, most):
    return rng.sample(items, rng.randint(0, most))


def json_settings(rng, agent):
    def entry():
        hook = {"command": rng.choice(COMMANDS)} | rng.choice([{}, {"timeout": 5}])
        group = {"matcher": "Bash", "hooks": [{"type": "command"} | hook] * rng.randint(0, 2)}
        return group if agent.nested else hook

    events = some(rng, [*agent.events, "SessionStart"], 3)
    hooks = {event: [entry() for _ in range(rng.randint(0, 2))] for event in events}
    pairs = [(key, rng.choice(VALUES)) for key in some(rng, ["theme", "env", "ключ"], 3)]
    pairs += [pair for pair in (("hooks", hooks), ("version", 1)) if rng.random() < 0.6]
    return dict(rng.sample(pairs, len(pairs)))


def json_text(rng, agent):
    if rng.random() < 0.08:
        return rng.choice(
            ["", "\n", " \n\n", *(["// nothing yet", "/* a */\n"] if agent.reads_comments else [])]
        )
    text = json.dumps(
        json_settings(rng, agent),
        indent=rng.choice([None, 0, 2, 2, 4, "\t"]),
        separators=rng.choice([None, (",", ":"), (" , ", " : ")]),
        ensure_ascii=rng.random() < 0.3,
    )
    fillers = [" ", "\n", *([" // a }, note\n", "/* é ] */"] if agent.reads_comments else [])]
    rate = rng.choice([0, 0.1, 0.4])
    text = re.sub(
        r'"(?:\\.|[^"\\])*"|[][{},]|^',
        lambda token: token[0] + (rng.choice(fillers) if rng.random() < rate else ""),
        text,
    )
    return text + rng.choice(["", "\n", "\n\n"])


def yaml_text(rng):
    if rng.random() < 0.2:
        pairs = some(rng, ["model: x", '"vim": true', "read: [a, b]", "lint-cmd: ['python: flake8']"], 3)
        space = rng.choice(["", " ", "\n  "])
        body = "{" + space + f",{space or ' '}".join(pairs) + space + "}"
    else:
        lines = some(rng, YAML_SETTINGS, 4)
        if rng.random() < 0.5:
            line = "lint-cmd: flake8" if rng.random() < 0.04 else rng.choice(LINT_COMMANDS)
            lines.insert(rng.randint(0, len(lines)), line)
        body = re.sub(r"(?m)^(?=.)", rng.choice(["", "", "  "]), "\n".join(lines))
    start = rng.choice(["", "", "---\n", "# Settings\n\n"])
    ends = ["", "\n", "\n\n# end", *(["\n...\n", "\n..."] if YAML(typ="safe").load(body) else [])]
    return start + body + rng.choice(ends)


def parsed(name, text):
    """By other means than those of the code under test."""
    text = text.removeprefix("\ufeff")
    if name == AIDER:
        settings = YAML(typ="safe").load(text) or {}
        commands = settings.get("lint-cmd") or []
        return settings | {"lint-cmd": [commands] if isinstance(commands, str) else commands}
    plain = re.sub(r'("(?:\\.|[^"\\])*")|//.*|/\*.*?\*/', lambda found: found[1] or "", text)
    return json.loads(plain.strip() or "{}")


def holds(new, old):
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    return [item for item in new if MARK not in str(item)] == old if isinstance(old, list) else new == old


@pytest.mark.parametrize("name", NAMES)
def test_install_keeps_all_and_uninstall_gives_back_the_same_bytes(name, tmp_path, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda file: None)  # It would take most of the time.
    rng, refused, flags = random.Random(name), [], ["--exclude", MARK]
    path = tmp_path / (AIDER_SETTINGS if name == AIDER else AGENTS[name].settings)
    path.parent.mkdir(exist_ok=True)
    for _ in range(FILES):
        text = yaml_text(rng) if name == AIDER else json_text(rng, AGENTS[name])
        mark, encoding = rng.choice(
            [("", "utf-8")] * 4 + [("\ufeff", f"utf-{n}") for n in (8, "16le", "16be")]
        )
        if rng.random() < 0.1:
            mark, encoding = "", "cp1252"
        data = (mark + text.replace("\n", rng.choice(["\n", "\r\n"]))).encode(encoding, "replace")
        text, mode = data.decode(encoding), rng.choice([0o600, 0o644, 0o664])
        path.write_bytes(data), path.chmod(mode)
        try:
            assert install(name, tmp_path, flags).changed
        except CaveatError as error:
            refused.append((text, str(error)))
        else:
            installed = path.read_bytes()
            new = installed.decode(encoding)
            settings = parsed(name, new)
            assert holds(settings, parsed(name, text)), text
            assert COMMENT.findall(text) == COMMENT.findall(new), text
            assert "\r" not in text or "\n" not in new.replace("\r\n", ""), text
            if name == AIDER:
                assert MARK in str(settings["lint-cmd"])
            else:
                assert {str(settings["hooks"][event]).count(MARK) for event in AGENTS[name].events} == {1}
            assert not install(name, tmp_path, flags).changed and path.read_bytes() == installed
            assert uninstall(name, tmp_path).changed
        assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (data, mode)
    assert len(refused) <= FILES // 20, refused

"""The docs and the VS Code manifest say what the code does."""

import json
import re
from dataclasses import fields
from pathlib import Path

import pytest

from caveat.cli.main import _COMMANDS
from caveat.lsp_server.handlers.execute_command import NAMES
from caveat.lsp_server.settings import Settings, public_name

ROOT = Path(__file__).parents[1]


def read(name):
    return (ROOT / name).read_text(encoding="utf-8")


@pytest.mark.parametrize("setting", fields(Settings), ids=public_name)
def test_each_setting_is_in_the_docs_and_the_manifest(setting):
    name, value = public_name(setting), {} if setting.name == "checkers" else setting.default
    default = json.dumps(value)
    assert f"| `{name}` | `{default}` | {setting.metadata['description']} |" in read("docs/reference.md")
    manifest = json.loads(read("vscode-client/package.json"))["contributes"]["configuration"]["properties"]
    wanted = json.loads(json.dumps({"default": value, **setting.metadata}))
    assert wanted.items() <= manifest[f"caveat.{name}"].items()


@pytest.mark.parametrize("command", [name for names in _COMMANDS.values() for name in names])
def test_each_command_and_flag_is_in_the_docs(command, caveat, capsys):
    with pytest.raises(SystemExit):
        caveat(command, "--help")
    flags = set(re.findall(r"--[a-z-]+", capsys.readouterr().out)) - {"--help"}
    assert f"`caveat {command}" in read("docs/reference.md")
    assert flags <= set(re.findall(r"--[a-z-]+", read("docs/reference.md")))


def test_each_server_command_is_in_the_docs():
    assert [name for name in NAMES if f"| `{name}` |" not in read("docs/reference.md")] == []


@pytest.mark.parametrize("page", [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", read(page)):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(target), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]

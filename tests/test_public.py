"""The command line, hooks, MCP, the server and the Python API give the same results."""

import io
import json
import sys

import pytest
from mcp import Client
from mcp.server.mcpserver import MCPServer

from caveat import core
from caveat.core.checking import run
from support.editor import SERVE, Editor
from support.repositories import git

CODE = "import os\n\nroot = os.path.joinpath('é')\nprint(root, len(root))\n"


def test_python_completes_and_labels_as_the_commands_do(caveat, tiny, tmp_path):
    (path := tmp_path / "a.py").write_text(CODE, encoding="utf-8")
    saved, models = (
        "\ufeff" + CODE.replace("\n", "\r\n"),
        {"model": str(tiny()), "large_model": str(tiny("qwen"))},
    )
    flags = "--max-lines", 1, "--model", models["model"], "--large-model", models["large_model"]
    completed = core.complete(saved, 3, 8, path=path, max_lines=1, **models)
    assert caveat.json("complete", f"{path}:3:8", *flags) == vars(completed) | {
        "lines": [line.to_json() for line in completed.lines]
    }
    assert (completed.large_model, completed.detector) == (models["large_model"], "generic-functions")
    assert caveat.json("label", path, path) == {"lines": [vars(one) for one in core.label(saved, CODE)]}
    assert [one.hallucinated for one in core.label("a = 1\nb = 2", ["a = 1\nb = 3"])] == [False, True]


async def test_all_five_front_ends_give_the_same_records(caveat, tiny, tmp_path, monkeypatch):
    (root := tmp_path / "project").mkdir()
    (root / "other.py").write_text("import os\n\nroot = os.path.join('a')\nprint(root, len(root))\n")
    for command in (["init"], ["add", "."], ["commit", "-m", "Begin"]):
        git(root, *command)
    (path := root / "a.py").write_text(CODE, encoding="utf-8")
    monkeypatch.chdir(root)
    small, large = str(tiny()), str(tiny("qwen"))
    flags = "--model", small, "--large-model", large, "--no-cache"

    assert caveat("check", "a.py", *flags, "--json") == 1
    printed = json.loads(caveat.out)
    expected = printed["files"][0]["lines"]
    assert (printed["model"], printed["large_model"], printed["detector"]) == (
        small,
        large,
        "generic-functions",
    )
    assert expected[1]["evidence"] == [
        {"kind": "unknown-attribute", "message": "os.path has no attribute 'joinpath'"}
    ]
    found = {"api": [line.to_json() for line in core.check(CODE, path=path, model=small, large_model=large)]}

    def recorded(name):  # These two answer in words, so their reports are taken on the way.
        def run_check(*given, **more):
            report = run.run_check(*given, **more)
            found[name] = report.document()["files"][0]["lines"]
            return report

        return run_check

    monkeypatch.setattr("caveat.cli.agents.checking.run_check", recorded("hook"))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b'{"hook_event_name": "Stop"}')))
    assert caveat("hook", "claude", *flags) == 0 and "joinpath" in caveat.out

    servers = []
    monkeypatch.setattr("caveat.cli.mcp.run_check", recorded("mcp"))
    monkeypatch.setattr(MCPServer, "run", lambda server, transport: servers.append(server))
    assert caveat("mcp", *flags) == 0
    async with Client(servers[0]) as client:
        assert "joinpath" in str(await client.call_tool("check", {}))

    editor = Editor()
    await editor.launch(SERVE, {"model": small, "largeModel": large}, folder=root)
    try:
        editor.open(CODE + "‸", str(path))
        found["server"] = (await editor.execute("caveat.check", {"uri": editor.uri}))["files"][0]["lines"]
    finally:
        await editor.close()
    assert found == dict.fromkeys(["api", "hook", "mcp", "server"], expected)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: core.complete(b"x"), "must be a string"),
        (lambda: core.complete("x", 3), "line 3 is past the end"),
        (lambda: core.complete("x", max_lines=0), "from 1 to 200"),
        (lambda: core.check("x\0"), "binary"),
        (lambda: core.check("x", sensitivity="gate"), "none of quiet"),
        (lambda: core.label("x", []), "at least one reference"),
    ],
)
def test_bad_arguments_are_refused_before_a_model_loads(call, cause):
    with pytest.raises(core.CaveatError, match=cause):
        call()

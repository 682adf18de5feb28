"""caveat.check, with a tiny random model and a detector that flags every line."""

import asyncio
import subprocess

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcRequestCancelled

from support.detectors import flagging_from
from support.editor import SERVE, until

LONG = "".join(f"value_{n} = compute({n})\n" for n in range(700))


@pytest.fixture
async def editor(editor, tiny, tmp_path):
    flagging_from(0.0, tmp_path / "eager")
    await editor.launch(
        SERVE,
        {
            "model": str(tiny()),
            "detector": str(tmp_path / "eager"),
            "maxLines": 1,
            "threads": 1,
            "evidence": False,
        },
    )
    return editor


async def test_marks_hovers_ranges_and_refusals(editor):
    editor.open("\ufeffa = '🙂'  # why\r\n\r\nif a:\r\n    b = 2\r\n‸")
    result = await editor.execute("caveat.check", {"uri": editor.uri})
    assert (result["detector"], [line["line"] for line in result["files"][0]["lines"]]) == (
        "eager",
        [1, 3, 4],
    )
    squiggles = await editor.squiggles()
    assert squiggles == [
        (line["line"] - 1, line["text"][slice(*line["span"])]) for line in result["files"][0]["lines"]
    ]
    assert {text for _, text in squiggles} <= {"=", "'🙂'", "if", "a", "2", "a = '🙂'", "if a:", "b = 2"}
    assert "a bug" in editor.diagnostics[2].message
    assert (await editor.hover(3)).contents.value.startswith("Chance of a bug")

    await editor.execute("caveat.clear")
    lines = {"start": {"line": 2, "character": 0}, "end": {"line": 3, "character": 0}}
    await editor.execute("caveat.check", {"uri": editor.uri, "range": lines})
    assert [row for row, _ in await editor.squiggles()] == [2]
    with pytest.raises(JsonRpcException, match="not an LSP range"):
        await editor.execute("caveat.check", {"uri": editor.uri, "range": 3})
    with pytest.raises(JsonRpcException, match="a document that is open"):
        await editor.execute("caveat.check", {"uri": __file__})
    editor.open("KEY=1‸", ".env")
    with pytest.raises(JsonRpcException, match="it may hold secrets"):
        await editor.execute("caveat.check", {"uri": editor.uri})


async def test_a_check_can_be_cancelled_gives_way_to_completions_and_follows_edits(editor):
    def under_way(token):
        return lambda: any(one.token != token and one.value.get("percentage") for one in editor.progress)

    editor.open("‸" + LONG)
    await editor.ready()
    params = types.ExecuteCommandParams("caveat.check", [{"uri": editor.uri}])
    cancelled = editor.protocol.send_request_async("workspace/executeCommand", params, "check")
    await until(under_way(None))
    editor.cancel_request(types.CancelParams("check"))
    with pytest.raises(JsonRpcRequestCancelled):
        await cancelled
    assert await editor.squiggles() == []

    lines = {"start": {"line": 0, "character": 0}, "end": {"line": 300, "character": 0}}
    checking = asyncio.ensure_future(editor.execute("caveat.check", {"uri": editor.uri, "range": lines}))
    await until(under_way(editor.progress[-1].token))
    editor.insert("new\nedited_")
    await editor.request()
    assert not checking.done()
    assert [line["line"] for line in (await checking)["files"][0]["lines"]] == list(range(1, 301))
    await editor.settle()
    assert [one.range.start.line for one in editor.diagnostics] == list(range(2, 301))


async def test_uncommitted_lines_are_those_of_the_editors_text(editor, tmp_path):
    for name in ("saved.py", "unsaved.py", "same.py"):
        (tmp_path / name).write_text("a = 1\n")
    commit = "-c user.name=Test -c user.email=test@example.org -c commit.gpgsign=false commit -qm Begin"
    for command in ("init -q", "add *.py", commit):
        subprocess.run(["git", *command.split()], cwd=tmp_path, check=True)
    (tmp_path / "saved.py").write_text("a = 2\n")
    editor.open("‸a = 1\r\n", tmp_path / "unsaved.py")
    editor.insert("b = 1\r\n")
    changes = await editor.execute("caveat.changes", {"uri": tmp_path.as_uri()})
    assert changes == {"uris": [(tmp_path / "saved.py").as_uri(), editor.uri]}
    await editor.execute("caveat.check", {"uri": editor.uri, "uncommitted": True})
    assert await editor.squiggles() in ([(0, "b = 1")], [(0, "=")], [(0, "1")])
    with pytest.raises(JsonRpcException, match="not a git repository"):
        await editor.execute("caveat.changes", {"uri": tmp_path.parent.as_uri()})

"""Completion requests, through the real server over stdio, with a scripted model."""

import asyncio

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcRequestCancelled

from caveat.core.records import Thresholds
from support.detectors import save_detector
from support.editor import until
from support.scripted import probability_detector

LONG = "[" + ", ".join(f"item_{number}" for number in range(14)) + "]\n"


async def test_crlf(scripted):
    editor = await scripted("a = ¿1\n    return a")
    items = []
    for name, end in (("lf.py", "\n"), ("crlf.py", "\r\n")):
        editor.open(f"def f():{end}    ‸{end}", name)
        items += await editor.request()
    assert [item.insert_text for item in items] == ["a = 1\n    return a"] * 2
    assert editor.events("prompt") == [["def f():\n    "]] * 2
    assert items[0].command.arguments[0]["lines"] == items[1].command.arguments[0]["lines"]
    await editor.accept(items[1])
    assert await editor.squiggles() == [(1, "1")]


@pytest.mark.parametrize(
    ("encoding", "cursor", "end"), [("utf-16", 15, 19), ("utf-8", 18, 22), ("utf-32", 14, 18)]
)
async def test_offsets(scripted, encoding, cursor, end):
    editor = await scripted("¿size(s)", encoding=encoding)
    editor.open('s = "🙂é"; n = ‸')
    (item,) = await editor.request()
    assert item.range.start == item.range.end == types.Position(0, cursor)
    await editor.accept(item)
    assert editor.text == 's = "🙂é"; n = size(s)'
    assert editor.diagnostics[0].range.end == types.Position(0, end)


async def test_an_edit_stops_the_decoding(scripted):
    editor = await scripted(LONG, {"seconds": 0.1})
    editor.open("total = ‸")
    answer = editor.request()
    await until(lambda: editor.events("pass"))
    editor.type("9")
    assert await answer == []
    await editor.ready()
    assert len(editor.events("pass")) < 20


async def test_typing_along_runs_no_model(scripted):
    editor = await scripted("price * count", options={"partial": False})
    editor.open("total = ‸")
    await editor.request(invoked=False)
    editor.type("pr")
    (item,) = await editor.request(invoked=False)
    await editor.accept(item)
    assert editor.text == "total = price * count"
    assert len(editor.events("decode")) == 1


async def test_item_shape_and_the_gate(scripted):
    editor = await scripted("a = ¿1\n    return a\n")
    editor.open("def f():\n    ‸")
    assert await editor.request(invoked=False) == []
    (item,) = await editor.request(invoked=True)
    assert item.range.start.line == item.range.end.line == 1
    assert item.command.command == "caveat.accept"
    assert set(item.command.arguments[0]) == {"id", "lines", "unfinished"}
    editor.configure(gate=False)
    assert [item.insert_text for item in await editor.request(invoked=False)] == ["a = 1\n    return a"]


async def test_asking_gives_the_whole_block_after_gated_ghost_text(scripted):
    editor = await scripted("a = 1\n    return ¿a\n")
    editor.open("def f():\n    ‸")
    assert [item.insert_text for item in await editor.request(invoked=False)] == ["a = 1\n    return"]
    assert [item.insert_text for item in await editor.request(invoked=True)] == ["a = 1\n    return a"]


async def test_cancelling(scripted):
    editor = await scripted("price * count + tax\n", {"seconds": 0.1})
    editor.open("total = ‸")
    await editor.ready()
    answers = []
    for number in range(1, 21):
        answers.append(editor.request(id=number))
        if number < 20:
            editor.cancel_request(types.CancelParams(number))
    await editor.hover(0)
    assert not answers[-1].done()
    *cancelled, last = await asyncio.gather(*answers, return_exceptions=True)
    assert all(answer == [] or isinstance(answer, JsonRpcRequestCancelled) for answer in cancelled)
    assert last[0].insert_text == "price * count + tax"
    assert len(editor.events("decode")) <= 2


async def test_the_menus_selection_is_continued(scripted):
    editor = await scripted("(¿row)")
    editor.open("names.ap‸")
    over = types.Range(types.Position(0, 6), types.Position(0, 8))
    (item,) = await editor.request(selected=types.SelectedCompletionInfo(over, "append"))
    assert editor.events("prompt") == [["names.append"]]
    assert (item.range, item.insert_text) == (over, "append(row)")
    await editor.accept(item)
    assert await editor.squiggles() == [(0, "row")]
    assert editor.capabilities.completion_provider is None


async def test_a_client_without_ghost_text_gets_a_menu_item(scripted):
    editor = await scripted("ice * count\n", inline=False, options={"gate": False})
    assert editor.capabilities.completion_provider
    editor.open("total = pr‸")
    await editor.ready()
    params = types.CompletionParams(editor.id, editor.position(editor.cursor))
    (item,) = (await editor.text_document_completion_async(params)).items
    edit = item.text_edit
    editor.replace(editor.offset(edit.range.start), editor.offset(edit.range.end), edit.new_text)
    assert (item.label, editor.text) == ("price * count", "total = price * count")
    assert "No sign of a problem" in (await editor.hover(0)).contents.value


async def test_secrets(scripted, home, tmp_path):
    editor = await scripted("1\n")
    editor.open("TOKEN=zq81demo\nNEXT=‸", ".env.local", "properties")
    assert await editor.request() == []
    editor.send_raw("textDocument/didChange", {"text": "zq81demo"}, answered=False)
    editor.open("x = ‸")
    assert len(await editor.request()) == 1
    (tmp_path / "closed.py").write_text("zq81demo = ")
    editor.id = types.TextDocumentIdentifier((tmp_path / "closed.py").as_uri())
    assert await editor.request() == []
    await editor.close()
    assert editor.events("prompt") == [["x = "]]
    assert b"could not be handled" in editor.log
    assert b"zq81demo" not in editor.log + b"".join(p.read_bytes() for p in home.rglob("*") if p.is_file())


async def test_idle_cost(scripted):
    editor = await scripted("1\n", options={"enabled": False})
    for name in ("a.py", "b.py", "c.py"):
        editor.open("x = ‸", name)
        editor.type("y")
        assert await editor.request(invoked=False) == []
    await asyncio.sleep(0.5)
    assert editor.events("load") == editor.events("decode") == editor.events("prefill") == []

    editor.configure(enabled=True)
    await editor.ready()
    answers = []
    for _ in range(30):
        editor.type("y")
        answers.append(editor.request(invoked=False))
        await asyncio.sleep(0.04)
    await asyncio.gather(*answers)
    assert 1 <= len(editor.events("decode")) <= 3

    editor.configure(enabled=True, delay=10_000)
    async with asyncio.timeout(9):
        assert len(await editor.request(invoked=True)) == 1


async def test_a_link_to_a_secret_file_is_secret(scripted, tmp_path):
    (tmp_path / ".env").touch()
    (tmp_path / "conf.py").symlink_to(".env")
    editor = await scripted("1\n")
    editor.open("TOKEN = 'zq81demo'\nNEXT = ‸", tmp_path / "conf.py")
    assert await editor.request() == []
    editor.open("x = ‸", tmp_path / "app.py")
    assert len(await editor.request()) == 1
    assert editor.events("prompt") == [["x = "]]


async def test_the_code_at_the_cursor_is_read_beforehand_but_never_a_secret(scripted):
    editor = await scripted("1\n")
    editor.open("TOKEN=zq81demo\n‸", ".env")
    await asyncio.sleep(0.5)
    editor.open("".join(f"name_{number} = {number}\n" for number in range(900)) + "‸")

    def last_read():
        return "".join(text for (text,) in editor.events("prefill")[-1:])

    await until(lambda: last_read().startswith("name_0 = 0\n"))
    place = {"line": 500, "character": 0}
    params = {"textDocument": {"uri": editor.uri}, "range": {"start": place, "end": place}}
    await editor.send_raw("textDocument/codeAction", params | {"context": {"diagnostics": []}})
    await until(lambda: last_read().endswith("name_499 = 499\n"))
    editor.insert("total = ")
    await until(lambda: last_read().endswith("name_899 = 899\ntotal = "))
    assert "zq81demo" not in editor.events_path.read_text()
    assert editor.events("decode") == []


async def test_settings_apply_without_a_restart(scripted):
    editor = await scripted("a = 1\n    b = 2\n")
    editor.configuration = {"maxLines": 1}
    editor.open("def f():\n    ‸")
    assert [item.insert_text for item in await editor.request()] == ["a = 1"]
    for settings in ({"disabledLanguages": ["python"]}, {"exclude": ["app.*"]}, {"autoTrigger": False}):
        editor.configure(**settings)
        assert await editor.request(invoked=False) == []
    editor.configure(model="another", maxLines="many")
    assert [item.insert_text for item in await editor.request()] == ["a = 1\n    b = 2"]
    assert editor.events("load")[1:] == [["another"]]
    assert (
        editor.messages[-1]
        == "Caveat: the setting maxLines is ignored: it must be a whole number from 0 to 200"
    )


async def test_the_model_unloads_when_idle_and_comes_back(scripted):
    editor = await scripted("1\n", options={"unloadAfter": 0.002})
    editor.open("x = ‸")
    await until(lambda: "idle" in editor.states)
    assert len(await editor.request()) == 1
    assert len(editor.events("load")) == 2


async def test_bad_documents_and_requests_leave_the_server_up(scripted):
    editor = await scripted("1\n")
    editor.open("x = ‸" + "9" * 10_001, "wide.py")
    assert await editor.request() == await editor.request() == []
    assert editor.messages == ["Caveat: wide.py is skipped: line 1 is over 10,000 characters"]
    editor.open("x = ‸")
    context = {"triggerKind": 1}
    past = {"textDocument": {"uri": editor.uri}, "position": {"line": 7, "character": 0}, "context": context}
    for params, cause in ((past, "line 8 is past the end"), ({"position": "here"}, "malformed")):
        with pytest.raises(JsonRpcException, match=cause):
            await editor.send_raw("textDocument/inlineCompletion", params)
    with pytest.raises(JsonRpcException, match="needs"):
        await editor.execute("caveat.dismiss", {})
    assert len(await editor.request()) == 1


async def test_accept_dismiss_and_clear(scripted):
    editor = await scripted("¿1")
    editor.open("x = ‸")
    (item,) = await editor.request()
    await editor.accept(item)
    assert await editor.squiggles() == []  # One character could have been typed.
    await editor.execute(item.command.command, *item.command.arguments)
    assert await editor.squiggles() == [(0, "1")]

    here = {"start": {"line": 0, "character": 4}, "end": {"line": 0, "character": 4}}
    params = {"textDocument": {"uri": editor.uri}, "range": here, "context": {"diagnostics": []}}
    *_, action = await editor.send_raw("textDocument/codeAction", params)
    await editor.execute(action["command"]["command"], *action["command"]["arguments"])
    assert await editor.squiggles() == []
    await editor.execute(item.command.command, *item.command.arguments)
    await editor.execute("caveat.clear")
    assert await editor.squiggles() == []
    assert await editor.hover(0) is None


async def test_the_sensitivity_decides_which_accepted_lines_are_squiggled(scripted, tmp_path):
    detector = probability_detector(role="defect", thresholds=Thresholds(quiet=1.0, balanced=0.5, strict=0.0))
    editor = await scripted(
        "a = ¿1\n    return a",
        {
            "detector": save_detector(
                detector, tmp_path / "spread", probability_detector(role="defect", author="others")
            )
        },
    )
    editor.open("def f():\n    ‸")
    await editor.accept(*await editor.request())
    for sensitivity, rows in (("balanced", [1]), ("quiet", []), ("strict", [1, 2])):
        editor.configure(sensitivity=sensitivity)
        assert [row for row, _ in await editor.squiggles()] == rows

"""How long a mark lasts, what its hover says, and why there is no suggestion."""

from lsprotocol import types

from support.editor import until


async def with_a_mark(scripted):
    editor = await scripted("total = ¿price")
    editor.open("price = 1\n‸\n")
    await editor.accept((await editor.request())[0])
    assert await editor.squiggles() == [(1, "price")]
    return editor


async def test_a_check_keeps_the_verdict_of_an_accepted_line_and_the_hover_gives_it_anywhere(scripted):
    editor = await with_a_mark(scripted)
    hover, (before,) = (await editor.hover(1, 0)).contents.value, editor.diagnostics
    assert hover.startswith("Chance of a bug") and f"{before.data['defect_risk']:.0%}" in hover
    assert before.code == "risky-line"
    await editor.execute("caveat.check", {"uri": editor.uri})
    assert (await editor.hover(1, 0)).contents.value == hover
    assert before in editor.diagnostics


async def test_a_mark_is_back_when_its_file_is_opened_again(scripted):
    editor = await with_a_mark(scripted)
    editor.text_document_did_close(types.DidCloseTextDocumentParams(editor.id))
    await until(lambda: not editor.diagnostics)
    editor.open("‸import os\n" + editor.text)
    assert await editor.squiggles() == [(2, "price")]


async def test_an_empty_answer_to_a_request_gives_its_reason(scripted):
    editor, reasons = await scripted(""), []
    editor.feature("caveat/noSuggestion")(lambda params: reasons.append(params.message))
    editor.open("x = ‸")
    assert not await editor.request(invoked=False)
    assert not await editor.request()
    editor.configure(enabled=False)
    assert not await editor.request()
    await until(lambda: len(reasons) == 2)
    assert "nothing to add" in reasons[0] and "off" in reasons[1]

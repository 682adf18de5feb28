"""The large model's verdict on an accepted block. It is scripted, and its detector doubts every function."""

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from caveat.core.detectors import store
from caveat.core.llm.identity import ModelIdentity
from support.detectors import judging_functions
from support.editor import until

BLOCK = "total = ¿price * count\n    return total\n"


@pytest.fixture
def accepted(scripted, tmp_path):
    async def accept(is_sure=False):
        detector = judging_functions(tmp_path / "doubting", bias=2.0, is_sure=is_sure)
        store.activate(detector, ModelIdentity("scripted", None, "0" * 16))
        editor = await scripted(BLOCK, options={"largeModel": "big"})
        editor.open("def other():\n    return 1\n\n\ndef f(price, count):\n    ‸")
        await until(lambda: ["big"] in editor.events("load") and editor.states.count("ready") > 1)
        (item,) = await editor.request()
        await editor.accept(item)
        assert await editor.squiggles() == []  # The guessed word alone makes no mark.
        await until(lambda: editor.diagnostics)
        return editor

    return accept


async def commands(editor):
    (diagnostic,) = editor.diagnostics
    context = {"diagnostics": [], "triggerKind": 2}
    place = {"line": diagnostic.range.start.line, "character": 4}
    params = {
        "textDocument": {"uri": editor.uri},
        "range": {"start": place, "end": place},
        "context": context,
    }
    return [action["title"] for action in await editor.send_raw(types.TEXT_DOCUMENT_CODE_ACTION, params)]


async def test_the_block_is_written_with_progress_and_judged_once_it_is_accepted(accepted):
    editor = await accepted()
    assert any(report.value.get("title") == "Writing" for report in editor.progress)
    (diagnostic,) = editor.diagnostics
    assert diagnostic.message.startswith("This function is probably wrong (88%).")
    hover = await editor.hover(diagnostic.range.start.line)
    assert "Chance of a bug in this function: 88%" in hover.contents.value

    await editor.execute("caveat.check", {"uri": editor.uri})
    assert editor.diagnostics == [diagnostic]


async def test_the_doubt_ends_with_any_change_of_the_function_s_code_and_with_no_other(accepted):
    editor = await accepted()
    editor.replace(editor.text.index("1"), editor.text.index("1") + 1, "2")
    start = editor.text.index("    total")
    editor.replace(start, start, "    # A comment.\n")
    assert len(await editor.squiggles()) == 1
    start = editor.text.index("    return total")
    editor.replace(start, start, "    total += 1\n")
    assert await editor.squiggles() == []


async def test_a_guess_can_be_written_again_and_the_new_block_is_judged(accepted):
    editor = await accepted()
    assert await commands(editor) == ["Write this block again", "Mark as correct"]

    @editor.feature(types.WORKSPACE_APPLY_EDIT)
    def apply(params):
        (edit,) = params.edit.changes[editor.uri]
        editor.replace(editor.offset(edit.range.start), editor.offset(edit.range.end), edit.new_text)
        editor.diagnostics = []
        return types.ApplyWorkspaceEditResult(True)

    old = editor.text
    await editor.execute("caveat.writeAgain", {"uri": editor.uri, "line": 6})
    assert editor.text != old
    assert editor.text.startswith(old[: old.index("price *") - 1])
    await until(lambda: editor.diagnostics)


async def test_no_other_attempt_is_offered_where_the_model_was_sure(accepted):
    editor = await accepted(is_sure=True)
    assert await commands(editor) == ["Mark as correct"]
    with pytest.raises(JsonRpcException, match="was guessing"):
        await editor.execute("caveat.writeAgain", {"uri": editor.uri, "line": 6})

"""What was shown, accepted and kept."""

from lsprotocol import types

from support.editor import until


async def test_the_counts_follow_what_stays_hold_no_code_and_can_be_deleted(scripted, caveat, home):
    editor = await scripted("first = ¿1\n    return first", {"seconds_to_keep": 3})
    editor.open("def unused():\n    ‸", "other.py")
    await editor.request()
    editor.open("def f():\n    ‸")
    await editor.accept((await editor.request())[0])
    editor.type(" + 2")
    editor.replace(0, 0, "# above\n")
    editor.replace(editor.text.index("1"), editor.text.index("1") + 1, "5")
    await until(lambda: editor.stats and editor.stats.other_lines)
    counts = caveat.json("stats")
    assert counts.pop("since") and counts == {
        "shown": 2,
        "accepted": 1,
        "kept": 1,
        "characters_accepted": len("first = 1return first"),
        "characters_saved": len("return first"),
        "squiggled_lines": 1,
        "squiggled_lines_edited": 1,
        "other_lines": 1,
        "other_lines_edited": 0,
        "edits_shown": 0,
        "edits_accepted": 0,
    }
    assert caveat("stats") == 0 and " ".join(caveat.out.splitlines()) == editor.stats.message
    assert "first" not in (home / "stats.json").read_text()
    assert caveat.json("stats", "--delete")["shown"] == 0 and not (home / "stats.json").exists()


async def test_an_undo_is_no_accept_and_a_block_that_is_thrown_away_is_not_kept(scripted, caveat):
    editor = await scripted("price * count", {"seconds_to_keep": 1})
    editor.open("total = price * count‸")
    editor.replace(8, len(editor.text), "")
    assert (await editor.request())[0].insert_text == "price * count"
    editor.insert("price * count")
    await editor.settle()

    editor.open("total = ‸", "other.py")
    await editor.accept((await editor.request())[0])
    editor.text_document_did_close(types.DidCloseTextDocumentParams(editor.id))
    editor.open("total = ‸", "other.py")
    await until(lambda: editor.stats and editor.stats.other_lines)
    counts = caveat.json("stats")
    assert (counts["shown"], counts["accepted"], counts["kept"]) == (2, 1, 0)

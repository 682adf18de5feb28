"""Suggestions that draw on the workspace, and that come in parts."""

import asyncio
import re

import pytest
from pygls.exceptions import JsonRpcException

from caveat.core.prompt.layouts import PROJECT
from support.detectors import save_detector
from support.editor import until
from support.repositories import write
from support.scripted import probability_detector

OTHER = "def export_invoices(ledger, writer):\n    writer.write_rows(ledger.on_disk())\n"
MARKED = "def export_credits(ledger, writer):\n    ‸"


@pytest.fixture
async def editor_in(scripted, tmp_path):
    (folder := tmp_path / "workspace").mkdir()
    (folder / "other.py").write_text(OTHER)
    (folder / "app.py").write_text(MARKED.replace("‸", "writer.write_rows(ledger.withheld())\n"))
    detector = save_detector(probability_detector(layout=PROJECT), tmp_path / "detector")
    editor = await scripted("pass\n", {"detector": detector}, folder=folder)
    editor.open(MARKED, str(folder / "app.py"))
    return editor, folder


async def prompt(editor):
    editor.insert("x")
    editor.replace(editor.cursor - 1, editor.cursor, "")
    await editor.request()
    return editor.events("prompt")[-1][0]


async def prompt_with(editor, text):
    async with asyncio.timeout(60):
        while text not in (found := await prompt(editor)):
            await asyncio.sleep(0.05)
    return found


async def test_other_files_reach_the_prompt_and_the_documents_own_file_does_not(editor_in):
    editor, _ = editor_in
    assert await prompt_with(editor, "on_disk") == f"# other.py\n{OTHER}\n# app.py\n{MARKED[:-1]}"


async def test_an_open_document_counts_as_edited_and_then_as_saved(editor_in):
    editor, folder = editor_in
    editor.open(OTHER.replace("on_disk", "unsaved") + "‸", str(folder / "other.py"))
    other = editor.id
    editor.open(MARKED, str(folder / "app.py"))
    assert "on_disk" not in await prompt_with(editor, "unsaved")
    (folder / "other.py").write_text(OTHER.replace("on_disk", "saved_at_last"))
    editor.send_raw("textDocument/didClose", {"textDocument": {"uri": other.uri}}, answered=False)
    await prompt_with(editor, "saved_at_last")


async def test_the_settings_narrow_what_is_drawn_on(editor_in):
    editor, folder = editor_in
    await prompt_with(editor, "on_disk")
    editor.configure(context="open")
    assert "on_disk" not in await prompt(editor)
    editor.open(OTHER + "‸", str(folder / "other.py"))
    editor.open(MARKED, str(folder / "app.py"))
    assert "on_disk" in await prompt(editor)
    for settings in ({"context": "file"}, {"exclude": ["other.py"]}):
        editor.configure(**settings)
        assert "on_disk" not in await prompt(editor)


async def test_the_next_part_is_ready_before_the_accept_and_does_not_wait_for_the_delay(scripted):
    editor = await scripted("total + price * ¿count\n", options={"delay": 0})
    editor.open("x = ‸")
    (item,) = await editor.request(invoked=False)
    assert item.insert_text == "total + price *"
    await until(lambda: ["x = total + price *"] in editor.events("prompt"))
    editor.configure(delay=10_000)
    await editor.accept(item)
    prompts = editor.events("prompt")
    await asyncio.wait_for(editor.request(invoked=False), 8)
    assert (
        editor.events("prompt").count(["x = total + price *"]) <= prompts.count(["x = total + price *"]) + 1
    )


async def test_only_typing_with_the_gate_and_the_setting_gets_parts(scripted):
    editor = await scripted("total = 1\nlimit = ¿9\n", options={"delay": 0})
    editor.open("‸")
    for settings, invoked, text in (
        ({"partial": True}, False, "total = 1\nlimit ="),
        ({"partial": True}, True, "total = 1\nlimit = 9"),
        ({"partial": False}, False, "total = 1"),
        ({"gate": False}, False, "total = 1\nlimit = 9"),
    ):
        editor.configure(**settings)
        assert [item.insert_text for item in await editor.request(invoked)] == [text]


@pytest.mark.parametrize(
    "rule",
    [
        {"caveat.toml": 'sensitivity = "Quiet"\nexclude = ["other.py"]'},
        {"caveat.toml": "context = project"},
        {".gitignore": "other.py"},
    ],
)
async def test_a_new_rule_holds_from_the_next_request_on(editor_in, rule):
    editor, folder = editor_in
    await prompt_with(editor, "on_disk")
    editor.open(OTHER.replace("on_disk", "unsaved") + "‸", str(folder / "other.py"))
    editor.open(MARKED, str(folder / "app.py"))
    await prompt_with(editor, "unsaved")
    write(folder, rule)
    count = len(editor.events("prompt"))
    editor.insert("x")
    await editor.request(invoked=False)
    assert "write_rows" not in await prompt(editor) + str(editor.events("prompt")[count:])
    assert len(editor.events("prompt")) > count


async def test_a_wrong_exclude_setting_keeps_all_other_files_out(editor_in):
    editor, _ = editor_in
    await prompt_with(editor, "on_disk")
    editor.configure(exclude="private/")
    assert "on_disk" not in await prompt(editor)
    assert "Caveat: no other file is read until the setting exclude is a list of strings" in editor.messages


async def test_a_cell_or_an_old_version_of_an_excluded_file_is_refused_too(editor_in):
    editor, folder = editor_in
    write(folder, {"caveat.toml": 'exclude = ["private/"]', ".gitignore": "local.*"})
    for scheme, name in (
        ("git", "private/a.py"),
        ("vscode-notebook-cell", "local.ipynb"),
        ("untitled", "b.py"),
    ):
        uri = f"{scheme}:{(folder / name).as_posix()}#1"
        item = {
            "uri": uri,
            "languageId": "python",
            "version": 1,
            "text": OTHER.replace("on_disk", scheme[:3] * 2),
        }
        editor.send_raw("textDocument/didOpen", {"textDocument": item}, answered=False)
    editor.configure(context="open")
    assert re.findall(r"ledger\.(\w+)", await prompt(editor)) == ["untunt"]
    with pytest.raises(JsonRpcException, match="it is excluded by"):
        await editor.execute("caveat.check", {"uri": f"git:{(folder / 'private/a.py').as_posix()}#1"})


async def test_a_snippet_has_whole_lines_and_its_heading_is_never_suggested(scripted, tmp_path):
    detector = save_detector(probability_detector(layout=PROJECT), tmp_path / "detector")
    editor = await scripted("1)\n\n# one.py\nwriter = 2\n", {"detector": detector}, folder=tmp_path)
    code = "ledger = open_ledger(path)\nrows = ledger.read_rows(limit)\nwriter.write_rows(rows, "
    editor.open(f"{code}limit)\nwriter.close_everything(now)\nunfinished_‸", tmp_path / "one.py")
    editor.open(code + "‸", tmp_path / "two.py")
    assert "unfinished_" not in await prompt_with(editor, "# one.py")
    assert (await editor.request())[0].insert_text == "1)"

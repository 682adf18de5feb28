"""Evidence and quick fixes, as an editor gets them."""

import re
from fractions import Fraction

import pytest
from lsprotocol import types

from support import SMALL_MODEL
from support.detectors import flagging_from
from support.editor import SERVE, until


def warnings(editor):
    return [one for one in editor.diagnostics if one.severity == types.DiagnosticSeverity.Warning]


def actions(editor, line, character=0, **context):
    place = {"line": line, "character": character}
    params = {"range": {"start": place, "end": place}, "context": {"diagnostics": []} | context}
    return editor.send_raw("textDocument/codeAction", params | {"textDocument": {"uri": editor.uri}})


async def test_evidence_flags_an_accepted_line_whatever_its_risk_and_goes_when_it_is_settled(scripted):
    editor = await scripted("json.dumps(__s_)", {"evidence": True})
    editor.open('s = "🙂"; n = ‸\n')
    (item,) = await editor.request(invoked=False)
    assert not item.command.arguments[0]["lines"][0]["flagged"]
    await editor.accept(item)
    (warning,) = await until(lambda: warnings(editor))
    assert await editor.squiggles() == [(0, "json")]
    assert (warning.code, warning.data["flagged"]) == ("undefined-name", True)
    assert warning.message == "`json` is not defined."
    assert warning.data["evidence"] == [{"kind": "undefined-name", "message": "'json' is not defined"}]
    assert "is not defined" not in (await editor.hover(0)).contents.value

    editor.configure(evidence=False)
    assert await editor.squiggles() == []
    editor.configure(evidence=True)
    await until(lambda: warnings(editor))
    editor.replace(0, 0, "import json\n")
    await until(lambda: not editor.diagnostics)
    assert "No sign of a problem" in (await editor.hover(1)).contents.value


async def test_ghost_text_does_not_wait_for_evidence_and_a_wrong_python_is_named(scripted, tmp_path):
    python, asked = tmp_path / "python", tmp_path / "asked"
    python.write_text(f"#!/bin/sh\ntouch {asked}\nwhile [ -e {asked} ]; do sleep 0.1; done\n")
    python.chmod(0o755)
    editor = await scripted("os.nope", {"evidence": True}, options={"pythonPath": str(python)})
    editor.open("import os\nx = ‸")
    await editor.ready()
    await until(asked.exists)
    (item,) = await editor.request(invoked=False)
    editor.configure(pythonPath=str(tmp_path / "missing"))
    asked.unlink()
    await editor.accept(item)
    await editor.execute("caveat.accept", item.command.arguments[0])
    await until(lambda: any("cannot run the Python" in message for message in editor.messages))


@pytest.mark.real
async def test_prevention_and_quick_fixes(editor):
    await editor.launch(SERVE, {"model": SMALL_MODEL, "maxLines": 1, "partial": False})
    code = "def fill(names: list):\n" + "".join(f"    names.push({n})\n" for n in range(5, 8))
    editor.open(code + "    names.‸")
    await editor.execute("caveat.check", {"uri": editor.uri})
    assert (1, "push") in await editor.squiggles()
    assert [one["title"] for one in await actions(editor, 1, triggerKind=2)] == ["Mark as correct"]
    first, *others, last = await actions(editor, 1)
    assert (first["title"], first["isPreferred"], last["title"]) == (
        "Change to append",
        True,
        "Mark as correct",
    )
    assert any(
        one["title"].startswith("Replace with ") and one["title"].endswith("% risk)") for one in others
    )
    assert await actions(editor, 1, only=["source.organizeImports"]) == []

    code = code.replace("list", "Stack").replace("names", "stack")
    text = f"from fractions import Fraction as Stack\n\n{code}    stack.‸"
    editor.configure(evidence=False)
    editor.open(text, "other.py")
    (ghost,) = await editor.request(invoked=False)
    assert ghost.insert_text == "push(8)"
    editor.configure(evidence=True)
    for invoked in (True, False):
        for _ in range(30):  # On a busy machine the evidence can come too late.
            editor.open(text, "other.py")
            written = "".join(item.insert_text for item in await editor.request(invoked) or ())
            if written != ghost.insert_text:
                break
        assert re.match(r"\w*", written)[0] in (*dir(Fraction), *[""] * (not invoked))

    editor.open("import os\n\nprint(json.dumps(os.sep))\n‸", "third.py")
    await editor.execute("caveat.check", {"uri": editor.uri})
    first, *_ = await actions(editor, 2)
    ((edit,),) = first["edit"]["changes"].values()
    assert (first["title"], edit["newText"], edit["range"]["end"]["line"]) == (
        "Add import json",
        "import json\n",
        1,
    )


async def test_a_cell_sees_the_cells_above_it_in_their_order(scripted):
    editor = await scripted("json.dumps(nope)", {"evidence": True})
    notebook, uris = (
        "file:///project/a.ipynb",
        [f"vscode-notebook-cell:/project/a.ipynb#{n}" for n in range(2)],
    )
    cells = [types.NotebookCell(types.NotebookCellKind.Code, uri) for uri in uris]
    items = [
        types.TextDocumentItem(uri, "python", 0, text)
        for uri, text in zip(uris, ("import json", "a = "), strict=True)
    ]
    document = types.NotebookDocument(notebook, "jupyter-notebook", 0, cells)
    editor.notebook_document_did_open(types.DidOpenNotebookDocumentParams(document, items))
    editor.uri, editor.id, editor.text, editor.cursor = (
        uris[1],
        types.TextDocumentIdentifier(uris[1]),
        "a = ",
        4,
    )
    (item,) = await editor.request(invoked=False)
    await editor.accept(item)
    await until(lambda: warnings(editor))
    assert await editor.squiggles() == [(0, "nope")]
    swapped = types.NotebookDocumentCellChangeStructure(types.NotebookCellArrayChange(0, 2, cells[::-1]))
    change = types.NotebookDocumentChangeEvent(cells=types.NotebookDocumentCellChanges(swapped))
    editor.notebook_document_did_change(
        types.DidChangeNotebookDocumentParams(types.VersionedNotebookDocumentIdentifier(1, notebook), change)
    )
    await until(lambda: len(warnings(editor)) == 2)


async def test_a_missing_checker_is_told_once_and_a_project_has_its_own_settings(scripted, tmp_path):
    (tmp_path / "caveat.toml").write_text('exclude = ["made.py"]\n')
    editor = await scripted(
        "a.nope()", {"evidence": True}, options={"checkers": {"typescript": "no-such --lsp"}}
    )
    editor.open("x = ‸", tmp_path / "made.py")
    assert not await editor.request()
    told = "Caveat: names were not checked: no-such was not found"
    for name in ("a.ts", "b.ts"):
        editor.open("x = ‸", tmp_path / name, "typescript")
        await editor.accept((await editor.request())[0])
        await until(lambda: told in editor.messages)
    assert editor.messages.count(told) == 1


@pytest.fixture
async def checking(editor, tiny, tmp_path):
    """With a detector that flags nothing, so that every squiggle is a finding."""
    never = flagging_from(1.0, tmp_path / "never")
    await editor.launch(SERVE, {"model": str(tiny()), "detector": str(never), "threads": 1})
    return editor


def apply(editor, action):
    (edits,) = action["edit"]["changes"].values()
    for edit in reversed(edits):
        start, end = (editor.offset(types.Position(**edit["range"][side])) for side in ("start", "end"))
        editor.replace(start, end, edit["newText"])


async def test_each_finding_has_its_own_fixes_and_outlives_those_of_another(checking):
    line = "print(os.path.basenam(os.sep) + os.path.dirnam(os.sep))"
    checking.open(f"import os\n{line}\n‸")
    await checking.execute("caveat.check", {"uri": checking.uri})
    assert await checking.squiggles() == [(1, "basenam"), (1, "dirnam")]
    offered = await actions(checking, 1, line.index("dirnam") + 1)
    apply(checking, next(one for one in offered if one["title"] == "Change to dirname"))
    assert checking.text == f"import os\n{line.replace('dirnam', 'dirname')}\n"
    assert await checking.squiggles() == [(1, "basenam")]


async def test_mark_as_correct_outlasts_a_check(checking):
    checking.open("print(first)\nprint(second)\n‸")
    await checking.execute("caveat.check", {"uri": checking.uri})
    await checking.execute("caveat.dismiss", {"uri": checking.uri, "line": 1})
    await checking.execute("caveat.check", {"uri": checking.uri})
    assert await checking.squiggles() == [(1, "second")]


async def test_a_missing_import_joins_one_from_its_module(checking):
    checking.open("from collections import Counter\n\nprint(Counter(), defaultdict(int))\n‸")
    await checking.execute("caveat.check", {"uri": checking.uri})
    apply(checking, (await actions(checking, 2))[0])
    assert checking.text.startswith("from collections import Counter, defaultdict\n\nprint(")


async def test_a_warning_goes_when_the_file_that_now_has_the_name_is_saved(checking, tmp_path):
    (shelf := tmp_path / "shelf.py").write_text("class Shelf:\n    pass\n")
    (user := tmp_path / "user.py").write_text("from shelf import Shelf\n\nShelf().count()\n")
    checking.open("‸" + user.read_text(), user)
    await checking.execute("caveat.check", {"uri": checking.uri})
    assert await checking.squiggles() == [(2, "count")]
    shelf.write_text("class Shelf:\n    def count(self):\n        return 0\n")
    checking.text_document_did_save(
        types.DidSaveTextDocumentParams(types.TextDocumentIdentifier(shelf.as_uri()))
    )
    await until(lambda: not checking.diagnostics, 30)


async def test_a_model_that_does_not_exist_is_an_error_with_no_file_open(checking):
    for _ in range(2):  # By then the server has asked for its settings, and has them.
        await checking.execute("caveat.clear")
    checking.configure(model="/no/such/model")
    await until(lambda: checking.states[-1:] == ["failed"], 30)
    await until(lambda: any("/no/such/model" in message for message in checking.messages), 30)

"""caveat.changes, with the real checker."""

import asyncio

from support.changes import committed
from support.editor import SERVE, until


async def test_an_unsaved_edit_breaks_another_file(editor, tiny, tmp_path):
    await editor.launch(SERVE, {"model": str(tiny()), "maxLines": 1, "threads": 1})
    committed(tmp_path / "project", {"lib.py": "def old(): ...\n", "app.py": "import lib\nlib.old()\n"})
    editor.open("def old‸(): ...\n", tmp_path / "project/lib.py")
    library = editor.uri
    editor.insert("er")
    changes = await editor.execute("caveat.changes", {"uri": (tmp_path / "project").as_uri()})
    editor.open("import lib\nlib.old()\n‸", tmp_path / "project/app.py")
    assert set(changes["uris"]) == {library, editor.uri}
    await editor.execute("caveat.check", {"uri": editor.uri, "uncommitted": True})
    assert await editor.squiggles() == [(1, "old")]
    assert editor.diagnostics[0].message.endswith("since the edit at lib.py:1. Did you mean `older`?")
    editor.insert("# A comment has the checker look again.")
    await asyncio.sleep(1.5)
    assert await editor.squiggles() == [(1, "old")]
    editor.replace(len("import lib\nlib."), len("import lib\nlib.old"), "__dir__")
    await until(lambda: not editor.diagnostics)

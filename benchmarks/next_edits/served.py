"""Make a replay's edits in the real server, as an editor would."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from lsprotocol import types

from benchmarks.changes.projects import Project
from benchmarks.next_edits.replay import Replay, Step
from benchmarks.typist.play import until_idle
from caveat.core.edits.rules import Proposal
from caveat.core.evidence.project import text_at
from caveat.core.syntax.languages import of_file
from caveat.lsp_server.document import file_of
from support.editor import SERVE, Editor


class Served:
    def __init__(self, editor: Editor, settings: dict[str, Any], pause: float) -> None:
        self.editor, self._settings, self._pause = editor, settings, pause
        self._texts: dict[str, str] = {}  # the replay's
        self._open: dict[str, str] = {}
        self.seconds: list[float] = []

    @classmethod
    @asynccontextmanager
    async def of(
        cls, project: Project, settings: dict[str, Any], pause: float = 0
    ) -> AsyncIterator["Served"]:
        await (editor := Editor()).launch(SERVE, settings, "utf-32", folder=project.root)
        try:
            yield cls(editor, settings, pause)
        finally:
            await editor.close()

    def show(self, path: str, text: str) -> None:
        """Open a file, or send its whole new text."""
        editor, uri = self.editor, Path(path).as_uri()
        editor.version, editor.uri, editor.id = editor.version + 1, uri, types.TextDocumentIdentifier(uri)
        if path not in self._open:
            item = types.TextDocumentItem(uri, of_file(Path(path)).name, editor.version, text)
            editor.text_document_did_open(types.DidOpenTextDocumentParams(item))
        elif text != self._open[path]:
            document = types.VersionedTextDocumentIdentifier(editor.version, uri)
            changes = [types.TextDocumentContentChangeWholeDocument(text)]
            editor.text_document_did_change(types.DidChangeTextDocumentParams(document, changes))
        self._open[path] = editor.text = text

    async def begin(self, replay: Replay) -> None:
        """With the commit's parent on disk. Any change of a setting empties the history."""
        for path in self._open:
            identifier = types.TextDocumentIdentifier(Path(path).as_uri())
            self.editor.text_document_did_close(types.DidCloseTextDocumentParams(identifier))
        self.editor.configure(**self._settings, timeLimit=self.editor.version)
        self._texts, self._before, self._open, self.seconds = replay.texts, dict(replay.texts), {}, []
        self.show(path := replay.steps[0].path, replay.texts[path])
        await self.editor.ready()
        await self._ask(0, 0)
        await until_idle(self.editor)

    async def _ask(self, row: int, column: int) -> Any:
        place = {"textDocument": {"uri": self.editor.uri}, "position": {"line": row, "character": column}}
        return (await self.editor.send_raw("caveat/nextEdit", place)).edits

    def _proposal(self, edit: Any) -> Proposal:
        path, start, end = str(file_of(edit.uri)), edit.range.start, edit.range.end
        old = (self._texts.get(path) or text_at(Path(path))).split("\n")[start.line : end.line + 1]
        new = old[0][: start.character] + edit.newText.replace("\r", "") + old[-1][end.character :]
        return Proposal(path, start.line, tuple(old), tuple(new.split("\n")))

    def make(self, step: Step) -> None:
        """The replay has made it already."""
        if step.path not in self._open:
            self.show(step.path, self._before[step.path])
        self.show(step.path, self._texts[step.path])

    async def after(self, step: Step) -> list[Proposal]:
        self.make(step)
        await asyncio.sleep(self._pause)
        began = time.perf_counter()
        edits = await self._ask(step.cursor, len("".join(step.new[-1:])))
        self.seconds.append(time.perf_counter() - began)
        return list(map(self._proposal, edits))

    async def at(self, step: Step) -> list[Proposal]:
        """With the cursor moved to a step that is still to be made. Clients then show only a near offer."""
        self.show(step.path, self._texts[step.path])
        best = map(self._proposal, (await self._ask(step.row, 0))[:1])
        return [one for one in best if one.path == step.path and abs(one.row - step.row) <= 2]

    async def refuse(self) -> None:
        await self.editor.execute("caveat.refuseEdit")

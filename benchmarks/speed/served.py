"""Play a trace to the real server, over LSP."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lsprotocol import types

from benchmarks.speed.trace import Visit
from caveat.core.syntax.languages import of_file
from support.editor import SERVE, Editor

SECONDS_AFTER_A_MOVE = 2.0
SECONDS_A_KEY = 0.02  # much faster than people type, so that the server has less time to prepare


@dataclass(frozen=True)
class Answer:
    seconds: float  # from the last key
    ran_the_model: bool
    shown: bool


class Typist(Editor):
    async def go_to(self, visit: Visit, opened: set[Path]) -> None:
        if visit.path in opened:
            self.uri, self.text, self.cursor = visit.path.as_uri(), visit.text, visit.offset
            self.id = types.TextDocumentIdentifier(self.uri)
        else:
            opened.add(visit.path)
            marked = visit.text[: visit.offset] + "‸" + visit.text[visit.offset :]
            folder = types.WorkspaceFolder(visit.project.as_uri(), visit.project.name)
            change = types.WorkspaceFoldersChangeEvent([folder], [])
            self.workspace_did_change_workspace_folders(types.DidChangeWorkspaceFoldersParams(change))
            self.open(marked, str(visit.path), of_file(visit.path).name)
        place = self.position(self.cursor)
        point = {"line": place.line, "character": place.character}
        params = {"textDocument": {"uri": self.uri}, "range": {"start": point, "end": point}}
        await self.send_raw("textDocument/codeAction", params | {"context": {"diagnostics": []}})

    async def ask_after(self, key: str) -> Answer:
        thoughts, began = self.states.count("thinking"), time.perf_counter()
        self.insert(key)
        items = await self.request(invoked=False)
        return Answer(time.perf_counter() - began, self.states.count("thinking") > thoughts, bool(items))

    async def play(self, visits: Sequence[Visit]) -> list[Answer]:
        answers, opened = [], set()
        for visit in visits:
            await self.go_to(visit, opened)
            await asyncio.sleep(SECONDS_AFTER_A_MOVE)
            for burst in visit.bursts:
                if burst.accepted:
                    self.insert(burst.accepted)
                # An editor indents a new line in the same edit.
                *keys, last = [burst.typed] if burst.typed.startswith("\n") else burst.typed
                for key in keys:
                    self.insert(key)
                    await asyncio.sleep(SECONDS_A_KEY)
                answers.append(await self.ask_after(last))
            self.insert(visit.rest)
        return answers


def peak_memory(process: int | str = "self") -> float:
    """In MB. Linux only."""
    return int(Path(f"/proc/{process}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


@asynccontextmanager
async def server(**settings: Any) -> AsyncIterator[Typist]:
    """Loaded, and with no typing delay."""
    editor = Typist()
    await editor.launch(SERVE, {"delay": 0, "device": "cpu"} | settings)
    try:
        editor.open("‸", "empty.py")
        await editor.ready()
        yield editor
    finally:
        await editor.close()

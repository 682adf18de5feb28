"""An editor for tests: pygls's client on the server's stdio, with its own copy of the document."""

import asyncio
import json
import os
import re
import sys
from pathlib import Path

import psutil
from lsprotocol import types
from pygls.lsp.client import LanguageClient

from support import split_at_cursor

_UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
SERVE = [sys.executable, "-m", "caveat.cli", "serve"]


def scripted_command(**behaviour):
    return [sys.executable, "-m", "support.scripted_server", json.dumps(behaviour, default=str)]


def environment(**more):
    return os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])} | {k: str(v) for k, v in more.items()}


async def until(condition, seconds=120):
    async with asyncio.timeout(seconds):
        while not (value := condition()):
            await asyncio.sleep(0.01)
    return value


def gone(processes):
    def ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(ended, processes))


class Editor(LanguageClient):
    def __init__(self):
        super().__init__("test", "1")
        self.diagnostics, self.messages, self.states, self.progress, self.log = [], [], [], [], b""
        self.configuration, self.version, self.events_path = None, 0, None
        self.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(
            lambda p: setattr(self, "diagnostics", list(p.diagnostics))
        )
        self.feature(types.WINDOW_SHOW_MESSAGE)(lambda p: self.messages.append(p.message))
        self.feature("caveat/status")(lambda p: self.states.append(p.state))
        self.stats = None
        self.feature("caveat/stats")(lambda p: setattr(self, "stats", p))
        self.feature("caveat/noLargeModel")(lambda p: None)
        self.feature(types.PROGRESS)(lambda p: self.progress.append(p))
        self.feature(types.WINDOW_WORK_DONE_PROGRESS_CREATE)(lambda p: None)
        self.feature(types.WORKSPACE_CONFIGURATION)(lambda p: [self.configuration])

    async def launch(
        self, command, options=None, encoding="utf-16", inline=True, process_id=None, folder=None, **env
    ):
        await self.start_io(*command, env=environment(**env))
        self.process = psutil.Process(self._server.pid)
        self._draining = asyncio.ensure_future(self._drain())
        self.encoding = encoding
        capabilities = types.ClientCapabilities(
            general=types.GeneralClientCapabilities(position_encodings=[encoding]),
            window=types.WindowClientCapabilities(work_done_progress=True),
            workspace=types.WorkspaceClientCapabilities(configuration=True),
            text_document=types.TextDocumentClientCapabilities(
                inline_completion=types.InlineCompletionClientCapabilities() if inline else None,
                hover=types.HoverClientCapabilities(content_format=[types.MarkupKind.Markdown]),
            ),
            experimental={"caveatStatus": True},
        )
        params = types.InitializeParams(capabilities, process_id=process_id, initialization_options=options)
        params.workspace_folders = folder and [types.WorkspaceFolder(folder.as_uri(), folder.name)]
        self.capabilities = (await self.initialize_async(params)).capabilities
        self.initialized(types.InitializedParams())

    async def _drain(self):
        while data := await self._server.stderr.read(4096):
            self.log += data

    def hang_up(self):
        self._server.stdin.close()

    async def close(self):
        if self._server.returncode is None:
            self._server.terminate()
        await self.stop()
        await self._draining

    def events(self, kind):
        lines = self.events_path.read_text().splitlines() if self.events_path.exists() else []
        return [event[1:] for event in map(json.loads, lines) if event[0] == kind]

    async def ready(self):
        await until(lambda: self.states[-1:] == ["ready"])

    async def settle(self):
        """Returns once the server has handled, and we have heard about, all that was sent."""
        return await self.hover(0)

    def position(self, offset):
        lines = re.split(r"\r\n|\r|\n", self.text[:offset])
        codec, size = _UNITS[self.encoding]
        return types.Position(len(lines) - 1, len(lines[-1].encode(codec)) // size)

    def offset(self, position):
        return max(offset for offset in range(len(self.text) + 1) if self.position(offset) == position)

    def open(self, marked, name="app.py", language="python"):
        before, after = split_at_cursor(marked)
        self.uri, self.text, self.cursor = Path("/project", name).as_uri(), before + after, len(before)
        self.id = types.TextDocumentIdentifier(self.uri)
        item = types.TextDocumentItem(self.uri, language, self.version, self.text)
        self.text_document_did_open(types.DidOpenTextDocumentParams(item))

    def replace(self, start, end, text, whole=False):
        change = types.TextDocumentContentChangePartial(
            types.Range(self.position(start), self.position(end)), text
        )
        self.text, self.cursor = self.text[:start] + text + self.text[end:], start + len(text)
        self.version += 1
        changes = [types.TextDocumentContentChangeWholeDocument(self.text) if whole else change]
        document = types.VersionedTextDocumentIdentifier(self.version, self.uri)
        self.text_document_did_change(types.DidChangeTextDocumentParams(document, changes))

    def insert(self, text):
        self.replace(self.cursor, self.cursor, text)

    def type(self, text):
        for key in text:
            self.insert(key)

    def request(self, invoked=True, selected=None, id=None):
        context = types.InlineCompletionContext(
            types.InlineCompletionTriggerKind(1 if invoked else 2), selected
        )
        params = types.InlineCompletionParams(context, self.id, self.position(self.cursor))
        return self.protocol.send_request_async(types.TEXT_DOCUMENT_INLINE_COMPLETION, params, id)

    def send_raw(self, method, params, answered=True):
        """Past the client's own types, which refuse what is malformed and misread a code action."""
        message, answer = {"jsonrpc": "2.0", "method": method, "params": params}, asyncio.Future()
        if answered:
            message["id"] = f"raw-{id(answer)}"
            self.protocol._request_futures[message["id"]] = answer
        self.protocol._send_data(message)
        return answer

    async def accept(self, item, whole=False):
        text = item.insert_text.replace("\n", "\r\n") if "\r\n" in self.text else item.insert_text
        self.replace(self.offset(item.range.start), self.offset(item.range.end), text, whole)
        await self.settle()

    async def hover(self, line, character=0):
        return await self.text_document_hover_async(
            types.HoverParams(self.id, types.Position(line, character))
        )

    async def execute(self, command, *arguments):
        return await self.workspace_execute_command_async(
            types.ExecuteCommandParams(command, list(arguments))
        )

    def configure(self, **settings):
        self.workspace_did_change_configuration(types.DidChangeConfigurationParams({"caveat": settings}))

    async def squiggles(self):
        """Each as its line, from 0, and the text under it."""
        await self.settle()
        ranges = [diagnostic.range for diagnostic in self.diagnostics]
        return [(one.start.line, self.text[self.offset(one.start) : self.offset(one.end)]) for one in ranges]

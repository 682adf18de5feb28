"""The server's state, and what it does when a document or the settings change."""

import asyncio
import itertools
import logging
import traceback
from collections import deque
from collections.abc import Callable
from importlib.metadata import version
from pathlib import PurePosixPath
from typing import Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from caveat.core.engine import Engine, Loader
from caveat.core.evidence.examiner import Examiner
from caveat.core.files.source import refusal
from caveat.lsp_server.diagnostics import as_it_stands, diagnostics_of
from caveat.lsp_server.document import Document
from caveat.lsp_server.protocol import Protocol
from caveat.lsp_server.reporter import Reporter
from caveat.lsp_server.session import Session
from caveat.lsp_server.settings import Settings, updated

log = logging.getLogger(__name__)

_MESSAGES_REMEMBERED = 200


class Server(LanguageServer):
    reporter: Reporter
    session: Session

    def __init__(self, flags: Settings, loader: Loader | None = None) -> None:
        super().__init__("caveat", version("caveat"), protocol_cls=Protocol)
        self.settings = self._start_settings = flags
        self.documents: dict[str, Document] = {}
        self.suggestion_ids = itertools.count(1)
        self.supersede: Callable[[], None] = lambda: None  # ends the completion request under way
        self.prefetching: asyncio.Future[None] | None = None
        self.fixing: tuple[object, asyncio.Future[None]] | None = None  # for what, and the search
        self.child_job: str | None = None  # such as "retraining"
        self.engine = Engine(lambda message: self.reporter.advise(message), Examiner(log.info), loader)
        self.settled = asyncio.Event()
        self._warnings: deque[str] = deque(maxlen=_MESSAGES_REMEMBERED)

    def begin(self, options: Any) -> None:
        """On `initialize`. Its options are what later configuration falls back to."""
        self.reporter = Reporter(self, lambda: self.session.stop_loading())
        self.session = Session(self.engine, self.settings, self.reporter)
        self.configure(options)
        self._start_settings = self.settings

    def configure(self, given: Any) -> None:
        settings, complaints = updated(self._start_settings, given)
        for complaint in complaints:
            self.warn_once(complaint)
        if settings == self.settings:
            self.session.refresh()
            return
        self.settings = settings
        self.session.configure(settings)
        self.supersede()
        for document in self.documents.values():
            document.withdraw_suggestions()
            for tracked in () if settings.evidence else document.tracked_lines.live:
                tracked.scored, tracked.examined = tracked.scored.examined(()), False
            self.publish(document)
            self.warm_for(document)

    async def pull_settings(self) -> None:
        workspace = self.client_capabilities.workspace
        if workspace and workspace.configuration:
            ask = types.ConfigurationParams([types.ConfigurationItem(section="caveat")])
            self.configure(next(iter(await self.workspace_configuration_async(ask)), None))

    def settle(self) -> None:
        """The client's configuration is in. Before that, the wrong model might be downloaded."""
        self.settled.set()
        for document in self.documents.values():
            self.warm_for(document)

    def warn_once(self, message: str) -> None:
        if message not in self._warnings:
            self._warnings.append(message)
            self.reporter.show(message, types.MessageType.Warning)

    def readable_text(self, document: Document) -> str | None:
        """The text, if the model may read it."""
        if not document.allowed_by(self.settings):
            return None
        text = document.text.whole()
        if reason := refusal(text):
            self.warn_once(f"{PurePosixPath(document.path).name} is skipped: {reason}")
            return None
        return text

    def warm_for(self, document: Document) -> None:
        text = self.readable_text(document) if self.settled.is_set() else None
        if text is None:
            return
        self.session.warm()
        self.engine.warm_evidence(text, document.language, document.origin(self.settings))

    def publish(self, document: Document, moved: bool = False) -> None:
        """`moved`: the text changed, and the client may have shifted or dropped what it was shown."""
        tracked_lines = sorted(document.tracked_lines.live, key=lambda tracked: tracked.row)
        lines = (as_it_stands(tracked, self.settings.sensitivity) for tracked in tracked_lines)
        diagnostics = [diagnostic for line in lines for diagnostic in diagnostics_of(line, document.text)]
        if diagnostics != document.published or (moved and diagnostics):
            document.published = diagnostics
            params = types.PublishDiagnosticsParams(document.uri, diagnostics, document.version)
            self.text_document_publish_diagnostics(params)

    def report_server_error(self, error: Exception, source: Any) -> None:
        """To the log only, and by its kind: an exception's text can quote a message, and so a secret."""
        cause = error.__context__ or error
        log.error(
            "a message could not be handled: %s\n%s",
            type(cause).__name__,
            "".join(traceback.format_tb(cause.__traceback__)),
        )

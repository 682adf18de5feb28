"""The server's state, and what it does when a document or the settings change."""

import asyncio
import itertools
import logging
import traceback
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future
from importlib.metadata import version
from pathlib import PurePosixPath
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams
from pygls.lsp.server import LanguageServer
from pygls.protocol import LanguageServerProtocol, lsp_method

from caveat.core.evidence.examiner import SECONDS, Examiner
from caveat.core.files.source import refusal
from caveat.core.requests import EvidenceRequest
from caveat.lsp_server import presenting
from caveat.lsp_server.document import Document
from caveat.lsp_server.reporting import Reporter
from caveat.lsp_server.settings import Settings, updated
from caveat.lsp_server.worker import Loader, Worker

log = logging.getLogger(__name__)

_ROWS_OF_IMPORTS = 40
_MESSAGES_REMEMBERED = 200


class _Protocol(LanguageServerProtocol):
    def _register_builtin_features(self) -> None:
        super()._register_builtin_features()
        # pygls would keep a second copy of each text, split at characters that are no line ends in LSP.
        # And cancelling a command would cancel its answer but not its work.
        for method in (
            types.TEXT_DOCUMENT_DID_OPEN,
            types.TEXT_DOCUMENT_DID_CHANGE,
            types.TEXT_DOCUMENT_DID_CLOSE,
            types.WORKSPACE_EXECUTE_COMMAND,
        ):
            del self.fm.builtin_features[method]

    def structure_message(self, data: dict[str, Any]) -> Any:
        """pygls calls this for every object of a message, the innermost first."""
        try:
            if data.get("jsonrpc", self.VERSION) != self.VERSION:
                raise JsonRpcInvalidParams
            return super().structure_message(data)
        except JsonRpcException:
            if "id" in data and "method" in data:  # pygls would leave the client waiting.
                error = JsonRpcInvalidParams(f"malformed {data['method']} request")
                self._send_response(data["id"], error=error.to_response_error())
            raise

    def _check_handler_result(self, future: Future[Any]) -> None:
        """pygls would keep the task of every notification whose handler waits."""
        for key in [key for key, kept in self._request_futures.items() if kept is future]:
            del self._request_futures[key]
        super()._check_handler_result(future)

    @lsp_method(types.EXIT)
    def lsp_exit(self, *args: Any) -> Generator[Any, Any, None]:
        yield self.fm.features[types.EXIT], (self._shutdown,), None


class Server(LanguageServer):
    reporter: Reporter
    worker: Worker

    def __init__(self, flags: Settings, loader: Loader) -> None:
        super().__init__("caveat", version("caveat"), protocol_cls=_Protocol)
        self.settings = self._start_settings = flags
        self.documents: dict[str, Document] = {}
        self.offer_ids = itertools.count(1)
        self.supersede: Callable[[], None] = lambda: None  # ends the completion request under way
        self.anticipating: asyncio.Future[None] | None = None
        self.retraining = False
        self.examiner = Examiner(log.info)
        self._loader = loader
        self.settled = asyncio.Event()
        self._told: deque[str] = deque(maxlen=_MESSAGES_REMEMBERED)

    def begin(self, options: Any) -> None:
        """On `initialize`. Its options are what later configuration falls back to."""
        self.reporter = Reporter(self, lambda: self.worker.stop_loading())
        self.worker = Worker(self.settings, self.reporter, self._loader, self.examiner)
        self.configure(options)
        self._start_settings = self.settings

    def configure(self, given: Any) -> None:
        settings, complaints = updated(self._start_settings, given)
        for complaint in complaints:
            self.tell_once(complaint)
        self.worker.configure(settings)
        if settings == self.settings:
            return
        self.settings = settings
        self.supersede()
        for document in self.documents.values():
            document.withdraw_offers()
            for mark in () if settings.evidence else document.marks.live:
                mark.scored, mark.examined = mark.scored.examined(()), False
            self.publish(document)
            self.warm_for(document)

    def settle(self) -> None:
        """The client's configuration is in. Before that, the wrong model might be downloaded."""
        self.settled.set()
        for document in self.documents.values():
            self.warm_for(document)

    def tell_once(self, message: str) -> None:
        if message not in self._told:
            self._told.append(message)
            self.reporter.show(message, types.MessageType.Warning)

    def readable_text(self, document: Document) -> str | None:
        """The text, if the model may read it."""
        if not document.allowed_by(self.settings):
            return None
        text = document.text.whole()
        if reason := refusal(text):
            self.tell_once(f"{PurePosixPath(document.path).name} is skipped: {reason}")
            return None
        return text

    def warm_for(self, document: Document) -> None:
        text = self.readable_text(document) if self.settled.is_set() else None
        if text is None:
            return
        self.worker.warm()
        if (origin := document.origin(self.settings)) and document.language.name == "python":
            self.examiner.warm(
                EvidenceRequest(text, "python", origin, tuple(range(_ROWS_OF_IMPORTS)), SECONDS)
            )

    def publish(self, document: Document, moved: bool = False) -> None:
        """`moved`: the text changed, and the client may have shifted or dropped what it was shown."""
        marks = sorted(document.marks.live, key=lambda mark: mark.row)
        records = [(mark, presenting.record_of(mark, self.settings.sensitivity)) for mark in marks]
        diagnostics = [
            diagnostic
            for mark, record in records
            if record.flagged
            for diagnostic in presenting.diagnostics(mark, record, document.text)
        ]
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

"""The server's state, and what it does when a document or the settings change."""

import asyncio
import itertools
import logging
import os
import traceback
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from caveat.core.engine import Engine, Loader
from caveat.core.errors import CaveatError
from caveat.core.evidence.examiner import Examiner
from caveat.core.files.git import repository_of
from caveat.core.files.notebooks import script_of
from caveat.core.files.source import refusal
from caveat.core.project_settings import ProjectSettings, project_settings
from caveat.core.records import Unchecked
from caveat.core.requests import Origin
from caveat.lsp_server.diagnostics import as_it_stands, diagnostics_of
from caveat.lsp_server.document import Document, file_of
from caveat.lsp_server.protocol import Protocol
from caveat.lsp_server.reporter import Reporter
from caveat.lsp_server.session import Session
from caveat.lsp_server.settings import Settings, updated
from caveat.lsp_server.tally import Tally

log = logging.getLogger(__name__)

_MESSAGES_REMEMBERED = 200


class Server(LanguageServer):
    reporter: Reporter
    session: Session
    tally: Tally

    def __init__(self, flags: Settings, loader: Loader | None = None) -> None:
        cells = types.NotebookDocumentFilterWithCells([types.NotebookCellLanguage("python")])
        super().__init__(
            "caveat",
            version("caveat"),
            protocol_cls=Protocol,
            notebook_document_sync=types.NotebookDocumentSyncOptions([cells]),
        )
        self.trusted = False  # A checker may be started from inside the project.
        self.notebooks: dict[str, list[str]] = {}  # the URIs of each one's cells, in order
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
        self.tally = Tally(self.reporter.stats, self.warn_once)
        self.trusted = isinstance(options, dict) and options.get("trusted") is True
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
        self.tally.save()
        for document in self.documents.values():
            self.warm_for(document)

    def warn_once(self, message: str) -> None:
        if message not in self._warnings:
            self._warnings.append(message)
            self.reporter.show(message, types.MessageType.Warning)

    def settings_for(self, document: Document) -> Settings:
        """With its project's own. The editor's go first where they are not the defaults."""
        try:
            shared = project_settings(document.file) if document.file else ProjectSettings()
        except CaveatError as error:
            self.warn_once(f"the project's settings are ignored: {error}")
            return self.settings
        own = self.settings
        chosen = {
            name: getattr(shared, name)
            for name in ("sensitivity", "context", "evidence")
            if getattr(own, name) == getattr(Settings, name)
        }
        return replace(
            own, exclude=shared.exclude + own.exclude, checkers=shared.checkers + own.checkers, **chosen
        )

    def root_of(self, document: Document) -> Path | None:
        """The innermost workspace folder around its file; or else its repository."""
        uris = list(self.workspace.folders) or filter(None, [self.workspace.root_uri])
        folders = [Path(os.path.realpath(folder)) for uri in uris if (folder := file_of(uri))]
        if document.file is None:
            return next(iter(folders), None)
        file = Path(os.path.realpath(document.file))
        around = [folder for folder in folders if file.is_relative_to(folder)]
        return max(around, key=lambda folder: len(folder.parts), default=None) or repository_of(file)

    def allows(self, document: Document) -> bool:
        return document.allowed_by(self.settings_for(document), self.root_of(document))

    def readable_text(self, document: Document) -> str | None:
        """The text, if the model may read it."""
        if not self.allows(document):
            return None
        text = document.text.whole()
        if reason := refusal(text):
            self.warn_once(f"{PurePosixPath(document.path).name} is skipped: {reason}")
            return None
        return text

    def origin(self, document: Document) -> Origin | None:
        """None where no evidence is wanted."""
        settings = self.settings_for(document)
        if not settings.evidence:
            return None
        edited = (
            (str(other.file), text)
            for other in self.documents.values()
            if other.edits and other.file and other is not document and (text := self.readable_text(other))
        )
        origin = Origin(
            str(document.file or ""),
            settings.python_path,
            fragment="cell" in urlsplit(document.uri).scheme,
            checkers=settings.checkers,
            trusted=self.trusted,
            documents=tuple(edited),
        )
        for uri, cells in self.notebooks.items():
            if document.uri in cells:
                above = (self.documents.get(cell) for cell in cells[: cells.index(document.uri)])
                texts = [cell.text.whole() for cell in above if cell and cell.language == document.language]
                path = str(file_of(uri) or "")
                return replace(
                    origin, path=path, fragment=False, notebook=True, above=script_of([*texts, ""])
                )
        return origin

    def tell_unchecked(self, unchecked: Unchecked) -> None:
        """Once. That a language has no checker at all is no news, and goes to the log."""
        if unchecked.reason.startswith("there is no checker") or unchecked.reason.endswith("turned off"):
            log.info(unchecked.sentence)
        else:
            self.warn_once(unchecked.sentence)

    def warm_for(self, document: Document) -> None:
        text = self.readable_text(document) if self.settled.is_set() else None
        if text is None:
            return
        self.session.warm()
        self.engine.warm_evidence(text, document.language, self.origin(document))

    def publish(self, document: Document, moved: bool = False) -> None:
        """`moved`: the text changed, and the client may have shifted or dropped what it was shown."""
        tracked_lines = sorted(document.tracked_lines.live, key=lambda tracked: tracked.row)
        sensitivity = self.settings_for(document).sensitivity
        lines = (as_it_stands(tracked, sensitivity) for tracked in tracked_lines)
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

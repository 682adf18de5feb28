"""The server's state, and what it does when a document or the settings change."""

import asyncio
import itertools
import logging
import traceback
from collections import deque
from collections.abc import Callable
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from caveat.core.checking.findings import Reviews
from caveat.core.edits.history import History
from caveat.core.engine import Engine
from caveat.core.evidence.checker_pool import CheckerPool
from caveat.core.files.copies import forget_excluded
from caveat.core.files.folders import project_of
from caveat.core.files.globs import excludes
from caveat.core.files.notebooks import script_of
from caveat.core.files.policy import Policy, UnreadableSettings, real_path
from caveat.core.files.secrets import is_secret
from caveat.core.files.source import refusal
from caveat.core.model_pool import Loader
from caveat.core.project_settings import resolve_settings
from caveat.core.records import NO_CHECKER, Unchecked
from caveat.core.requests import Origin
from caveat.lsp_server.diagnostics import as_it_stands, diagnostics_of
from caveat.lsp_server.document import Document, file_of
from caveat.lsp_server.offers import Offers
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
        self.closed: dict[str, Document] = {}  # the last few, whose marks come back when they are reopened
        self.history, self.offers = History(), Offers()
        self.suggestion_ids = itertools.count(1)
        self.supersede: Callable[[], None] = lambda: None  # ends the completion request under way
        self.prefetching: asyncio.Future[None] | None = None
        self.fixing: tuple[object, asyncio.Future[None]] | None = None  # for what, and the search
        self.review: tuple[object, float, Reviews] | None = None  # of what, its last use, and the result
        self.child_job: str | None = None  # such as "retraining"
        self.engine = Engine(lambda message: self.reporter.advise(message), CheckerPool(log.info), loader)
        self.settled = asyncio.Event()
        self._warnings: deque[str] = deque(maxlen=_MESSAGES_REMEMBERED)

    def begin(self, options: Any) -> None:
        """On `initialize`. Its options are what later configuration falls back to."""
        self.reporter = Reporter(self, lambda: self.session.stop_loading())
        self.session = Session(self.engine, self.settings, self.reporter)
        self.tally = Tally(self.reporter.stats, self.warn_once, self.documents, self.policy_for)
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
        switched, self.settings = settings.model_options != self.settings.model_options, settings
        self.session.configure(settings)
        self.supersede()
        if self.settled.is_set():
            self.forget_excluded()
            if switched:  # A wrong name must show at once, even with no document open.
                self.session.warm()
        self.history, self.offers = History(), Offers()  # Other files may be excluded now.
        for document in self.documents.values():
            document.withdraw_suggestions()
            for tracked in () if settings.evidence else document.tracked_lines.live:
                tracked.scored, tracked.examined = tracked.scored.with_findings(()), False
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
        self.forget_excluded()
        for document in self.documents.values():
            self.warm_for(document)

    def warn_once(self, message: str) -> None:
        if message not in self._warnings:
            self._warnings.append(message)
            self.reporter.show(message, types.MessageType.Warning)

    def settings_for(self, document: Document) -> Settings:
        """With its project's own."""
        resolved = resolve_settings(document.place, self.settings.overrides, self.warn_once)
        return replace(self.settings, **asdict(resolved))

    @property
    def folders(self) -> list[Path]:
        uris = list(self.workspace.folders) or filter(None, [self.workspace.root_uri])
        return [real_path(folder) for uri in uris if (folder := file_of(uri))]

    def _folder_around(self, place: Path) -> Path | None:
        around = filter(real_path(place).is_relative_to, self.folders)
        return max(around, key=lambda folder: len(folder.parts), default=None)

    def root_of(self, document: Document) -> Path | None:
        """Its project's. An untitled document belongs to the first workspace folder."""
        if document.place is None:
            return next(iter(self.folders), None)
        return project_of(real_path(document.place), self._folder_around(document.place))

    def policy_for(self, place: Path) -> Policy:
        return Policy(self.settings.exclude, self._folder_around(place))

    def refusal(self, document: Document) -> str | None:
        """Why the model may not read it."""
        if not document.enabled_by(self.settings):
            return "Caveat is off for it"
        if document.place is None:  # An untitled document has only a name.
            name = PurePosixPath(document.path)
            chosen = excludes(self.settings.exclude, name, None)
            return "Caveat is off for it" if (is_secret(name) if chosen is None else chosen) else None
        try:
            return self.policy_for(document.place).refusal(document.place)
        except UnreadableSettings as error:
            self.settings_for(document)  # This tells the user, and keeps every other file from it.
            return str(error) if error.mentions_file else None

    def forget_excluded(self, globs_changed: bool = True) -> None:
        """Delete the copies of files that are excluded now, beside the other work."""
        loop = asyncio.get_running_loop()
        policies = [Policy(self.settings.exclude, folder) for folder in self.folders if globs_changed] or [
            Policy()
        ]

        def forget() -> None:
            for policy in policies:
                forget_excluded(lambda message: loop.call_soon_threadsafe(self.warn_once, message), policy)

        loop.run_in_executor(None, forget)

    def readable_text(self, document: Document) -> str | None:
        """The text, if the model may read it."""
        if self.refusal(document):
            return None
        text = document.text.whole()
        if reason := refusal(text):
            self.warn_once(f"{PurePosixPath(document.path).name} is skipped: {reason}")
            return None
        return text

    def edited_texts(self, but: Document | None = None) -> dict[Path, str]:
        """Of the open files that were edited, and that the model may read."""
        return {
            document.file: text
            for document in self.documents.values()
            if document.edits and document.file and document is not but
            if (text := self.readable_text(document)) is not None
        }

    def origin(self, document: Document) -> Origin | None:
        """None where no evidence is wanted."""
        settings = self.settings_for(document)
        if not settings.evidence:
            return None
        edited = ((str(path), text) for path, text in self.edited_texts(but=document).items() if text)
        origin = Origin(
            str(document.file or ""),
            settings.python_path,
            fragment="cell" in urlsplit(document.uri).scheme,
            checkers=settings.checkers,
            trusted=self.trusted,
            documents=tuple(edited),
            exclude=settings.exclude,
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

    def origin_at(self, path: Path) -> Origin | None:
        """For a file that need not be open. Any thread may call this."""
        # A wrong setting is told when a document below it is opened.
        settings = resolve_settings(path, self.settings.overrides, lambda complaint: None)
        return settings.origin(path, self.settings.python_path, self.trusted)

    def tell_unchecked(self, unchecked: Unchecked) -> None:
        """Once. That a language has no checker at all is no news, and goes to the log."""
        if unchecked.cause == NO_CHECKER:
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
        lines = (
            as_it_stands(tracked, sensitivity) for tracked in tracked_lines if document.uri in self.documents
        )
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

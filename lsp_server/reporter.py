"""Tell the editor what the server is doing: messages, progress, and the state for a status bar."""

import asyncio
import logging
import time
import uuid
from collections.abc import Callable
from dataclasses import asdict

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from caveat.core.stats import Stats
from caveat.core.text import printable

log = logging.getLogger(__name__)

STATUS, STATS = "caveat/status", "caveat/stats"
_SECONDS_BETWEEN_REPORTS = 0.2


class Bar:
    """One piece of work, shown through `$/progress` where the client can."""

    def __init__(self, server: LanguageServer, title: str, on_cancel: Callable[[], object]) -> None:
        self._progress, self._token = server.work_done_progress, uuid.uuid4().hex
        self._title, self._on_cancel = title, on_cancel
        self._begun = self._ended = False
        self._stage, self._reported = "", 0.0
        self._loop = asyncio.get_running_loop()
        window = server.client_capabilities.window
        if window and window.work_done_progress:
            self._task = asyncio.ensure_future(self._begin())

    async def _begin(self) -> None:
        try:
            await self._progress.create_async(self._token)
        except Exception:  # The client refused, and the work goes on unseen.
            return
        self._progress.tokens[self._token].add_done_callback(lambda _: self._on_cancel())
        self._progress.begin(
            self._token, types.WorkDoneProgressBegin(self._title, cancellable=True, message=self._stage)
        )
        self._begun = True
        if self._ended:
            self.end()

    def report(self, stage: str, done: float, total: float) -> bool:
        """Returns whether this was news enough to pass on."""
        if stage == self._stage and time.monotonic() - self._reported < _SECONDS_BETWEEN_REPORTS:
            return False
        self._stage, self._reported = stage, time.monotonic()
        if self._begun:
            percentage = int(100 * done / total) if total else None
            self._progress.report(
                self._token, types.WorkDoneProgressReport(message=stage, percentage=percentage)
            )
        return True

    def from_any_thread(self, stage: str, done: float, total: float) -> None:
        self._loop.call_soon_threadsafe(lambda: self._ended or self.report(stage, done, total))

    def end(self) -> None:
        self._ended = True
        if self._begun:
            self._progress.end(self._token, types.WorkDoneProgressEnd())


class Reporter:
    """The session's calls are handed to the message loop, which alone writes to the client."""

    def __init__(self, server: LanguageServer, stop_loading: Callable[[], None]) -> None:
        self._server, self._stop_loading = server, stop_loading
        self._loop = asyncio.get_running_loop()
        self._bar: Bar | None = None
        self._failure = ""
        experimental = server.client_capabilities.experimental
        self.own_client = isinstance(experimental, dict) and bool(experimental.get("caveatStatus"))

    def show(self, message: str, kind: types.MessageType = types.MessageType.Info) -> None:
        log.info("%s", printable(message))
        # Some editors turn `[label](target)` in a message into a link, and a file's name can spell one.
        plain = printable(message).replace("](", "]\u200b(")
        self._server.window_show_message(types.ShowMessageParams(kind, f"Caveat: {plain}"))

    def state(self, state: str, message: str) -> None:
        self._loop.call_soon_threadsafe(self._state, state, message)

    def loading(self, stage: str, done: float, total: float) -> None:
        self._loop.call_soon_threadsafe(self._loading, stage, done, total)

    def advise(self, message: str) -> None:
        self._loop.call_soon_threadsafe(self.show, message)

    def stats(self, stats: Stats) -> None:
        if self.own_client and (stats.shown or stats.edits_shown):
            self._server.protocol.notify(STATS, asdict(stats) | {"message": " ".join(stats.sentences)})

    def no_suggestion(self, reason: str) -> None:
        if self.own_client:
            self._server.protocol.notify("caveat/noSuggestion", {"message": f"Caveat: {printable(reason)}"})

    def no_large_model(self) -> None:
        if self.own_client:
            self._loop.call_soon_threadsafe(self._server.protocol.notify, "caveat/noLargeModel", {})

    def _status(self, state: str, message: str, percentage: int | None = None) -> None:
        if self.own_client:
            self._server.protocol.notify(
                STATUS, {"state": state, "message": message, "percentage": percentage}
            )

    def _state(self, state: str, message: str) -> None:
        if self._bar:
            self._bar.end()
            self._bar = None
            if state != "failed":
                log.info("%s: %s", state, message)
        if state == "failed" and message != self._failure:
            self.show(message, types.MessageType.Error)
        if state != "thinking":
            self._failure = message if state == "failed" else ""
        self._status(state, message)

    def _loading(self, stage: str, done: float, total: float) -> None:
        self._bar = self._bar or Bar(self._server, "Caveat", self._stop_loading)
        if self._bar.report(stage, done, total):
            self._status(
                "downloading" if total else "loading", stage, int(100 * done / total) if total else None
            )

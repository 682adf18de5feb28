"""Check a document, or a range of it, and mark its lines."""

import asyncio
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from caveat.core.checking.changes import in_git
from caveat.core.checking.findings import Reviews, reviews_of
from caveat.core.checking.report import CheckedFile, Report
from caveat.core.checking.run import CheckOptions, run_check
from caveat.core.checking.targets import Selection, Surroundings, Target, target_of
from caveat.core.errors import CaveatError, first_line
from caveat.core.files import notebooks
from caveat.core.files.git import root_of
from caveat.core.files.policy import Policy
from caveat.core.files.repository import Repository, added_rows
from caveat.core.files.source import refusal
from caveat.core.requests import Check
from caveat.core.syntax.languages import of_file
from caveat.lsp_server.diagnostics import as_it_stands
from caveat.lsp_server.document import Document, file_of
from caveat.lsp_server.reporter import Bar
from caveat.lsp_server.scheduler import Priority
from caveat.lsp_server.server import Server
from caveat.lsp_server.tracked_lines import TrackedLine, TrackedLines
from caveat.lsp_server.workspace import scope_of

CHECK, CHANGES = "caveat.check", "caveat.changes"
_SECONDS_KEPT = 120  # of a review, between the checks of its files. Packages may be installed meanwhile.


def _rows(given: Any) -> Sequence[int]:
    try:
        start, end = given["start"], given["end"]
        if not all(
            isinstance(end[key], int) and isinstance(start[key], int) for key in ("line", "character")
        ):
            raise TypeError
        # A selection of whole lines ends at the start of the next.
        return Check.rows[
            max(start["line"], 0) : max(end["line"] + bool(end["character"]), start["line"] + 1, 0)
        ]
    except (KeyError, TypeError) as error:
        raise CaveatError(f"the range of {CHECK} is not an LSP range") from error


def _path_of(uri: object) -> Path:
    path = file_of(uri) if isinstance(uri, str) else None
    if path is None:
        raise CaveatError("uncommitted changes need {uri}, of a file or folder in a git repository")
    return path


def _committed(document: Document, policy: Policy) -> str:
    """For a notebook's cell, all the cells that were committed."""
    path = document.place or _path_of(document.uri)
    earlier = Repository(path).earlier(path.resolve(), policy)
    is_cell = path.suffix == notebooks.SUFFIX and not document.file
    return notebooks.notebook_in(earlier, path).script if is_cell and earlier else earlier


async def _target(server: Server, document: Document, argument: dict[str, Any]) -> Target:
    text, name = document.text.whole(), Path(document.file or document.path)
    if reason := server.refusal(document) or refusal(text):
        raise CaveatError(f"this file is not checked: {reason}")
    wanted = Check.rows if argument.get("range") is None else _rows(argument["range"])
    origin, earlier = server.origin(document), None
    if argument.get("uncommitted"):
        earlier = await asyncio.to_thread(_committed, document, server.policy_for(document.place or name))
    if document.file and name.suffix == notebooks.SUFFIX:  # The editor shows its JSON.
        target = await asyncio.to_thread(target_of, name, name, text, earlier)
        origin = origin and replace(origin, notebook=True)
    else:
        rows = (
            wanted
            if earlier is None
            else [row for row in await asyncio.to_thread(added_rows, earlier, text) if row in wanted]
        )
        target = Target(name, name, text, document.language, rows, earlier or "" if document.file else "")
    scope = scope_of(server, document)
    # The engine's thread waits for no index, and the verdict must not depend on how far that has come.
    await asyncio.to_thread(server.engine.projects.project, scope, target.language, wait=True)
    return replace(
        target, surroundings=Surroundings(server.settings_for(document).sensitivity, scope, origin, True)
    )


async def _reviews(server: Server, inside: Path) -> Reviews:
    """Of all that is not committed, with the open documents as they stand. The latest are kept."""
    root, exclude = await asyncio.to_thread(root_of, inside), server.settings.exclude
    edited = {path.resolve(): text for path, text in server.edited_texts().items()}
    selection = await asyncio.to_thread(in_git, [root], exclude, later=edited)
    key, now = (selection.changes, server.settings), time.monotonic()
    if server.review and server.review[0] == key and now - server.review[1] < _SECONDS_KEPT:
        reviews = server.review[2]
    else:
        cancelled = threading.Event()
        try:
            reviews = await asyncio.to_thread(
                reviews_of, selection, server.origin_at, cancelled=cancelled.is_set
            )
        finally:
            cancelled.set()
    server.review = key, time.monotonic(), reviews
    return reviews


def _track(document: Document, checked: str, file: CheckedFile, sensitivity: str) -> CheckedFile:
    """Mark the lines that were not edited meanwhile. Returns them with the verdicts that they now show."""
    new = {
        line: TrackedLine(line.record.line - 1, line.record.text, line.end, line, examined=True)
        for line in file.lines
    }
    moved = TrackedLines()
    moved.live = [*new.values()]
    moved.follow(document.text.change_since(checked), document.language)
    document.tracked_lines.add_checked(moved.live)
    shown, live = {tracked.row: tracked for tracked in document.tracked_lines.live}, {*moved.live}
    lines = (
        as_it_stands(replace(shown[own.row], row=line.record.line - 1), sensitivity)
        if own in live and own.row in shown
        else line
        for line, own in new.items()
    )
    return replace(file, lines=list(lines))


async def check(server: Server, argument: dict[str, Any]) -> dict[str, Any] | None:
    """What `caveat check --json` prints, or None when the user cancels or closes the document."""
    uri = argument.get("uri")
    document = server.documents.get(uri) if isinstance(uri, str) else None
    if document is None:
        raise CaveatError(f"{CHECK} needs {{uri}}, of a document that is open")
    await server.settled.wait()
    target, share, reviews = await _target(server, document, argument), 0.0, None
    if argument.get("uncommitted") and document.file and target.surroundings and not argument.get("range"):
        place = document.file.resolve()
        reviews = {path: one for path, one in (await _reviews(server, place)).items() if path == place}
        # The document may have been edited while the checkers ran.
        reviews = {path: one for path, one in reviews.items() if one.text == target.text}
        target = replace(target, surroundings=replace(target.surroundings, origin=None))

    def progress(stage: str, done: float, total: float) -> None:
        nonlocal share
        share = total and done / total

    def work(should_stop: Callable[[], bool]) -> Report:
        options = CheckOptions(server.session.models, time_limit=server.settings.time_limit)
        return run_check(
            server.engine, Selection([lambda: target]), options, progress, should_stop, reviews=reviews
        )

    task = server.session.submit(Priority.BACKGROUND, work)
    bar, result = Bar(server, "Checking", task.cancelled.set), asyncio.wrap_future(task.result)
    try:
        while not result.done():
            await asyncio.wait([result], timeout=0.25)
            bar.report("", share, 1)
            if server.documents.get(document.uri) is not document or server.refusal(document):
                task.cancelled.set()
            if task.cancelled.is_set():
                return None
    finally:
        task.cancelled.set()  # The client may have cancelled, and the work must stop too.
        bar.end()
    if error := result.exception():
        raise CaveatError(first_line(error)) from error
    report = result.result()
    assert report is not None  # It was not cancelled.
    if not target.notebook:
        sensitivity = server.settings_for(document).sensitivity
        report = replace(report, files=[_track(document, target.text, report.files[0], sensitivity)])
        server.publish(document)
    for gap in () if server.reporter.own_client else report.unchecked:  # Caveat's own clients tell of them.
        server.tell_unchecked(gap)
    return report.document()


async def changes(server: Server, argument: dict[str, Any]) -> dict[str, Any]:
    """The source files that may have uncommitted lines, and those that these break, to be checked."""
    repository = await asyncio.to_thread(Repository, _path_of(argument.get("uri")))
    server.review = None
    broken = [path for path, review in (await _reviews(server, repository.root)).items() if review.findings]
    edited = {
        document.file: document.uri
        for document in server.documents.values()
        if document.edits and document.file
    }
    uris = {path: path.as_uri() for path in (*repository.changed(), *broken)}
    uris |= {
        path.resolve(): uri for path, uri in edited.items() if path.resolve().is_relative_to(repository.root)
    }
    policy = server.policy_for(repository.root)
    wanted = (
        path
        for path in uris
        if (of_file(path).is_code or path.suffix == notebooks.SUFFIX or path in broken)
        and not policy.refusal(path)
    )
    return {
        "uris": [
            uris[path] for path in wanted if of_file(path).name not in server.settings.disabled_languages
        ]
    }

"""Keep the history of edits, and find the next one."""

import asyncio
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os.path import commonprefix
from pathlib import Path

from lsprotocol import types

from caveat.core.edits.guesses import Guess, worth_showing
from caveat.core.edits.history import LONGEST_TEXT, Revision
from caveat.core.edits.rules import Proposal
from caveat.core.errors import CaveatError, first_line
from caveat.core.files.source import read_source
from caveat.core.requests import NextEditRequest
from caveat.lsp_server.document import Document
from caveat.lsp_server.offers import Offer
from caveat.lsp_server.scheduler import Priority
from caveat.lsp_server.server import Server
from caveat.lsp_server.text import Text
from caveat.lsp_server.workspace import real_name, scope_of

log = logging.getLogger(__name__)

_SECONDS_FOR_THE_MODEL = 0.4  # It may be busy with a completion. The rules and the checker then decide alone.
_NEAR = 2  # rows


@contextmanager
def recording(server: Server, document: Document) -> Iterator[None]:
    """Around the changes of one message."""
    is_kept = len(document.text) * 10 < LONGEST_TEXT and not server.refusal(document)
    before = document.text.whole() if is_kept else ""
    yield
    if is_kept:
        revision = Revision(real_name(document), document.language, before, document.text.whole())
        is_taken = server.offers.follow(revision)
        server.history.record(replace(revision, made_at=0) if is_taken else revision)
        if is_taken:
            server.tally.edit_accepted()
    else:
        server.history.forget(real_name(document))


def _replacement(text: Text, proposal: Proposal) -> tuple[types.Range, str]:
    """Of whole words, and no more than it takes."""
    is_last = proposal.row + len(proposal.old) == len(text)
    old, new = ("\n".join([*lines, *([] if is_last else [""])]) for lines in (proposal.old, proposal.new))
    start = len(commonprefix([old, new]))  # noqa: RUF071
    end = len(commonprefix([old[start:][::-1], new[start:][::-1]]))  # noqa: RUF071
    if re.match(r"\w", old[start:]) or re.match(r"\w", new[start:]):
        start = len(re.sub(r"\w+\Z", "", old[:start]))
    if re.search(r"\w\Z", old[: len(old) - end]) or re.search(r"\w\Z", new[: len(new) - end]):
        end = len(re.sub(r"\A\w+", "", old[len(old) - end :]))
    first, last = (
        text.position(proposal.row + head.count("\n"), len(head.rpartition("\n")[2]))
        for head in (old[:start], old[: len(old) - end])
    )
    return types.Range(first, last), new[start : len(new) - end].replace("\n", text.line_end)


def _text_of(server: Server, path: str) -> tuple[str, Text] | None:
    """With its URI. The index may be some seconds behind a file that is not open."""
    for document in server.documents.values():
        if real_name(document) == path:
            return None if server.refusal(document) else (document.uri, document.text)
    try:
        text, line_end = read_source(Path(path)), "\r\n" if b"\r\n" in Path(path).read_bytes() else "\n"
    except (CaveatError, OSError):  # It has been deleted since.
        return None
    return Path(path).as_uri(), Text(
        text.replace("\n", line_end), server.workspace.position_encoding or "utf-16"
    )


def _offers(server: Server, guesses: Sequence[Guess], request: NextEditRequest) -> Iterator[Offer]:
    """One that was passed over comes back when its rule is used again, or when the cursor comes near."""
    for guess, chance in worth_showing(guesses, request.scope.path, request.row):
        code, proposal = guess.site.code, guess.site.proposal
        uri, text = _text_of(server, code.path) or ("", None)
        if text is None or text.whole() != code.text:
            continue
        replaced, new = _replacement(text, proposal)
        is_near = code.path == request.scope.path and abs(proposal.row - request.row) <= _NEAR
        if is_near or guess.is_fresh or guess.site.key not in server.offers.passed_over:
            yield Offer(guess.site, guess.rules, uri, types.TextEdit(replaced, new), chance)


async def _judged(server: Server, guesses: Sequence[Guess]) -> Sequence[Guess]:
    if not (server.session.ready and any(guess.is_open for guess in guesses)):
        return guesses
    task = server.session.submit(
        Priority.NEXT_EDIT,
        lambda should_stop: server.engine.judge_edits(guesses, server.session.models, should_stop),
    )
    try:
        done, _ = await asyncio.wait([asyncio.wrap_future(task.result)], timeout=_SECONDS_FOR_THE_MODEL)
    finally:
        task.cancelled.set()
    if done and (error := done.pop().exception()):
        server.warn_once(f"the model has no say in next edits: {first_line(error)}")
        return guesses
    return (task.result.done() and task.result.result()) or guesses


async def next_edits(server: Server, document: Document, position: types.Position) -> Sequence[Offer]:
    """Those that are worth showing, the best first. None once any text has changed meanwhile."""
    await server.settled.wait()
    text = server.readable_text(document) if server.settings.next_edits else None
    edits = server.history.edits
    if text is None or len(text) > LONGEST_TEXT:
        return ()
    row, _ = document.text.place(position)
    request = NextEditRequest(
        text, row, document.language, scope_of(server, document), server.origin(document)
    )
    guesses = await asyncio.to_thread(server.engine.guess_edits, request, server.offers.refusals, log.info)
    judged = await _judged(server, guesses)
    if server.history.edits is not edits:
        return ()
    shown = [one.site.key for one in server.offers.standing]
    offers = server.offers.standing = list(_offers(server, judged, request))
    if offers and offers[0].site.key not in (*shown, *server.offers.passed_over):
        server.tally.edit_shown()
    return offers

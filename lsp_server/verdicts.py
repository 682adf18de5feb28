"""Have the large model judge accepted blocks, in the background, once the user pauses."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from caveat.core.errors import first_line
from caveat.core.records import ScoredLine
from caveat.core.requests import Check
from caveat.lsp_server.document import Document
from caveat.lsp_server.scheduler import Priority
from caveat.lsp_server.server import Server
from caveat.lsp_server.tracked_lines import Block
from caveat.lsp_server.workspace import scope_of

_SECONDS_OF_REST = 0.5


async def _judge(server: Server, document: Document, block: Block) -> None:
    live, text = {*document.tracked_lines.live}, server.readable_text(document)
    lines = {tracked.row: tracked for tracked in block.lines if tracked in live}
    if text is None or not lines:
        return
    check = Check(
        text,
        document.language,
        rows=sorted(lines),
        scope=scope_of(server, document),
        interactive=True,
        cached=True,
        generated=block.is_whole,
    )

    def work(should_stop: Callable[[], bool]) -> list[ScoredLine]:
        wanted = replace(check, models=server.session.models)
        parts = (
            server.engine.check(wanted, lambda gap: None, should_stop)
            if server.session.has_large_model
            else ()
        )
        return [line for part in parts for line in part]

    task = server.session.submit(Priority.BACKGROUND, work)
    try:
        judged = await asyncio.wrap_future(task.result)
    except Exception as error:
        server.warn_once(f"the large model could not judge the block: {first_line(error)}")
        return
    finally:
        task.cancelled.set()  # An edit may have cancelled this, and the work must stop too.
    for line in judged or ():
        tracked = lines[line.record.line - 1]
        tracked.scored = tracked.scored.with_verdict(line)
    server.publish(document)


async def _judge_all(server: Server, document: Document) -> None:
    await asyncio.sleep(_SECONDS_OF_REST)
    while document.unjudged:
        await _judge(server, document, document.unjudged[-1])
        document.unjudged.pop()


def judge_soon(server: Server, document: Document) -> None:
    """It takes the place of any verdict that is under way, whose text may have changed."""
    if document.judging:
        document.judging.cancel()
    if not server.session.has_large_model:
        document.unjudged.clear()
    document.judging = asyncio.ensure_future(_judge_all(server, document)) if document.unjudged else None

"""Print results, messages and progress, with users' text kept as text."""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from caveat.core.progress import Progress
from caveat.core.text import printable

if TYPE_CHECKING:  # Each function imports what it needs of rich, since a hook needs none of it.
    from rich.console import RenderableType


def show(renderable: "RenderableType") -> None:
    """A string is printed as it is, on one line however long."""
    from rich.console import Console
    from rich.table import Table

    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")
    width = None if sys.stdout.isatty() else 200
    console = Console(markup=False, emoji=False, highlight=False, width=width)
    with console.capture() as captured:  # By itself, rich would end with status 1 at a closed pipe.
        console.print(renderable, soft_wrap=not isinstance(renderable, Table))
    sys.stdout.write(captured.get())


def drop_output() -> None:
    """After a failure to write. Python would complain again when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def reader_may_leave() -> Iterator[None]:
    """A closed pipe means that the reader has all that it wants."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        drop_output()


def show_table(header: list[str], rows: list[list[str]]) -> None:
    from rich.table import Table

    table = Table(*header, box=None, pad_edge=False, show_header=any(header))
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*map(printable, row))
    show(table)


def underline(text: str, start: int, end: int) -> str:
    """Carets to print below `printable(text)`."""
    return re.sub(r"[^\t]", " ", printable(text[:start])) + "^" * max(len(printable(text[start:end])), 1)


def show_json(document: Any) -> None:
    print(json.dumps(document, indent=1))


def warn(message: str) -> None:
    print(f"caveat: {printable(message)}", file=sys.stderr, flush=True)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on a terminal, and nothing elsewhere."""
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
    )
    display = bars.Progress(
        *columns,
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=False,
        speed_estimate_period=300,
    )

    def report(stage: str, done: float, total: float) -> None:
        if not display.tasks or display.tasks[0].description != printable(stage):
            for task in display.task_ids:
                display.remove_task(task)
            display.add_task(printable(stage), total=total or None, completed=int(done))
        display.update(display.task_ids[0], completed=done, total=total or None)

    with display:
        yield report

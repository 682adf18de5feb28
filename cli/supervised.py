"""Run as the language server's child: report progress as JSON lines, and end when the server does."""

import json
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from caveat.core.progress import Progress


def _end_with_parent() -> None:
    # The server never writes to this pipe, and the system closes it however the server ends.
    while os.read(0, 1024):
        pass
    os._exit(1)


@contextmanager
def supervised() -> Iterator[Progress]:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(10)  # Completion comes first.

    def report(stage: str, done: float, total: float) -> None:
        print(json.dumps({"stage": stage, "done": done, "total": total}), file=sys.stderr, flush=True)

    yield report

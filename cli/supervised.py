"""Run as the language server's child: report progress as JSON lines, and end when the server does."""

import json
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from caveat.core.progress import Progress
from caveat.core.threads import lower_priority


def _end_with_parent(pipe: int) -> None:
    # The server never writes to this pipe, and the system closes it however the server ends.
    while os.read(pipe, 1024):
        pass
    os._exit(2)  # Status 1 means a finding.


@contextmanager
def supervised() -> Iterator[Progress]:
    # On Windows, a library that loads asks about standard input, and would wait for our read to end.
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_end_with_parent, args=(pipe,), daemon=True).start()
    lower_priority(10)

    def report(stage: str, done: float, total: float) -> None:
        print(json.dumps({"stage": stage, "done": done, "total": total}), file=sys.stderr, flush=True)

    yield report

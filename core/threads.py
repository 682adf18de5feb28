"""Share the processor's cores: between the kernel and numpy, and between completing and background work."""

import os
import sys
from contextlib import AbstractContextManager
from functools import cache

import psutil
from threadpoolctl import ThreadpoolController

_MOST_THREADS = 8  # by default: a few already use up the memory's bandwidth


def pick_threads(threads: int) -> int:
    """0 means one for each core that this process may use."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else _MOST_THREADS
    return threads or min(psutil.cpu_count(logical=False) or 1, allowed, _MOST_THREADS)


@cache
def _controller() -> ThreadpoolController:
    import numpy  # noqa: F401  The controller knows only the libraries that are loaded.

    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[object]:
    """After a matrix product numpy's other threads spin, and would take the cores from the kernel's."""
    return _controller().limit(limits=1, user_api="blas")


def lower_priority(steps: int) -> None:
    """Let completion come before this process. `steps` are those of POSIX's `nice`."""
    if sys.platform == "win32":
        psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
    else:
        os.nice(steps)

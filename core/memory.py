"""Give freed memory back to the system."""

import ctypes
import sys


def release() -> None:
    """glibc keeps what lies between blocks that are still in use: 130 MB after loading a model."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)

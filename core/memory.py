"""Give freed memory back to the system."""

import ctypes
import sys


def release() -> None:
    """glibc keeps what lies between blocks that are still in use: 130 MB after loading a model.

    torch keeps all that it ever took of a GPU's memory.
    """
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
        if torch.backends.mps.is_available():
            torch.mps.empty_cache()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)

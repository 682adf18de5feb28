"""What is true of code and of the model. Knows no editor, no command line and no training loop.

The names below are the Python API. The modules beside this one are not part of it.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from caveat.core.api import Completed, check, complete, label
    from caveat.core.errors import CaveatError
    from caveat.core.labels.diff import Label
    from caveat.core.records import Evidence, LineRecord

__all__ = ["CaveatError", "Completed", "Evidence", "Label", "LineRecord", "check", "complete", "label"]


def __getattr__(name: str) -> Any:
    """The API is imported on first use, so that a hook need not wait for it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("caveat.core.records" if name == "Evidence" else "caveat.core.api"), name)

"""What is true of code and of the model. Knows no editor, no command line and no training loop.

The names below are the Python API. The modules beside this one are not part of it.
"""

from caveat.core.api import Completed, check, complete, label
from caveat.core.errors import CaveatError
from caveat.core.labels.diff import Label
from caveat.core.records import Evidence, LineRecord

__all__ = ["CaveatError", "Completed", "Evidence", "Label", "LineRecord", "check", "complete", "label"]

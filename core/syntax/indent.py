"""Write indentation the way that the file does."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from caveat.core.syntax.languages import Language
from caveat.core.syntax.scan import Line
from caveat.core.text import indentation


@dataclass(frozen=True)
class IndentStyle:
    tabs: bool | None  # None where the file gives no example
    size: int

    def width(self, line: str) -> int:
        return len(indentation(line).expandtabs(self.size))

    def apply(self, line: str) -> str:
        indent = indentation(line)
        if self.tabs and indent.startswith(" "):
            return "\t" * -(-self.width(line) // self.size) + line[len(indent) :]
        if self.tabs is False:
            return indent.expandtabs(self.size) + line[len(indent) :]
        return line


def indent_style(lines: Sequence[Line], language: Language) -> IndentStyle:
    indents = [indentation(line.text) for line in lines if line.text and not line.quoted]
    leads = Counter(indent[0] for indent in indents if indent)
    if not leads:
        return IndentStyle(True if language.name in ("go", "makefile") else None, 4)
    if leads["\t"] >= leads[" "]:
        return IndentStyle(True, 4)
    steps = Counter(len(below) - len(above) for above, below in pairwise(["", *indents]))
    # A recipe line of a makefile needs its tab whatever the other lines have.
    return IndentStyle(
        None if language.name == "makefile" else False, max((4, 2, 3, 8), key=steps.__getitem__)
    )

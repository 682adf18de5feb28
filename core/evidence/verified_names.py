"""The dotted names in a text that its checker has let pass. A suggestion that repeats one need not wait."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from caveat.core.syntax.languages import named
from caveat.core.syntax.scan import scan_lines

DOTTED = re.compile(r"(?<![\w$.])[\w$]+(?:\.[\w$]+)+")


@dataclass(frozen=True)
class VerifiedNames:
    text: str
    language: str
    faulted: Collection[int]  # the rows of which the checker said anything

    @cached_property
    def names(self) -> frozenset[str]:
        """`a.b.c` vouches for `a.b` too."""
        passed, doubted = set[str](), set[str]()
        for row, line in enumerate(scan_lines(self.text, named(self.language))):
            for name in DOTTED.findall(line.code):
                while "." in name:
                    (doubted if row in self.faulted else passed).add(name)
                    name = name.rpartition(".")[0]
        return frozenset(passed - doubted)

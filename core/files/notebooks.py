"""Read a Jupyter notebook as one script, with a marker above each cell of code."""

import bisect
import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from caveat.core.errors import FileSkipped
from caveat.core.text import with_lf

SUFFIX = ".ipynb"
MAX_BYTES = 100_000_000  # Most of a notebook is pictures.


def script_of(cells: Sequence[str]) -> str:
    return "\n".join(f"# %%\n{cell}" for cell in cells)


@dataclass(frozen=True)
class Notebook:
    language: str
    cells: tuple[str, ...]  # those of code
    numbers: tuple[int, ...]  # of each among all cells, from 1

    @property
    def script(self) -> str:
        return script_of(self.cells) + "\n"

    def place(self, row: int) -> tuple[int, int]:
        """For a row of the script, its cell and its line there, both from 1."""
        markers = [0, *accumulate(cell.count("\n") + 2 for cell in self.cells)][:-1]
        index = bisect.bisect_right(markers, row) - 1
        return self.numbers[index], row - markers[index]


def notebook_in(text: str, name: object) -> Notebook:
    try:
        document = json.loads(text)
        code = {
            number: with_lf("".join(cell["source"]))
            for number, cell in enumerate(document["cells"], 1)
            if cell["cell_type"] == "code"
        }
        about = document.get("metadata", {})
        language = about.get("language_info", {}).get("name") or about.get("kernelspec", {}).get("language")
        return Notebook(str(language or "python"), tuple(code.values()), tuple(code))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise FileSkipped(name, "it is not a notebook of format 4") from error

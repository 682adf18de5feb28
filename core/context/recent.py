"""What a completion takes from the last edits: the lines just written, and those that are being rewritten."""

from collections.abc import Sequence

from caveat.core.requests import Edit
from caveat.core.text import squeezed

_WRITTEN, _REPLACED = 400, 400  # characters
_NEAR = 2  # rows from the cursor


def _above(edit: Edit) -> list[str]:
    return edit.earlier.split("\n", edit.earlier_row)[:-1][-1:]


def _within(parts: Sequence[Sequence[str]], size: int) -> str:
    """The last parts that fit, and the beginning of one that does not. Each line stands once."""
    kept: list[str] = []
    for part in reversed(parts):
        own = []
        for line in (f"{line}\n" for line in part if line.strip()):
            if line not in kept and (size := size - len(line.strip())) >= 0:
                own.append(line)
        kept = own + kept
    return "".join(kept)


def replaced_text(edits: Sequence[Edit], path: str, row: int) -> str:
    """What has just been deleted at the cursor, below the line that stood above it."""
    here = [
        edit
        for edit in edits[-8:]
        if edit.path == path and edit.row - _NEAR <= row <= edit.row + len(edit.new) + _NEAR
        if not squeezed("".join(edit.new)).startswith(squeezed("".join(edit.old)))
    ]
    return (
        _within([[*_above(here[0]), *(line for edit in here for line in edit.old)]], _REPLACED)
        if here
        else ""
    )


def written_text(edits: Sequence[Edit], path: str, visible: range) -> str:
    """The last lines that were written, but for these rows of the file at hand."""
    unseen = [
        edit
        for edit in edits
        if edit.new and not (edit.path == path and edit.row + len(edit.new) - 1 in visible)
    ]
    return _within([edit.new for edit in unseen], _WRITTEN)

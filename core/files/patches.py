"""Read a unified diff, and put each file's added lines into as much of their context as can be had."""

import codecs
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from unidiff import PatchedFile, PatchSet, UnidiffParseError
from unidiff.patch import Line

from caveat.core.errors import CaveatError, first_line
from caveat.core.files.source import MAX_BYTES, decoded
from caveat.core.text import with_lf

MAX_PATCH_BYTES = 4 * MAX_BYTES
# The lines with --- and +++ say all that is needed, and unlike these cannot be misread for a space in a name.
_GIT_HEADERS = re.compile(r"^(?:diff --git |(?:new|deleted) file mode |GIT binary patch$)", re.MULTILINE)

_COMMIT = re.compile(r"(?:commit |From )?[0-9a-f]{7,64}\b")  # `git show` of a clean merge has no more.
_HEADINGS = (b"diff ", b"--- ", b"+++ ", b"commit ", b"From ")
# git follows a hunk's numbers with the start of a line of code, which it may cut inside a character.
_HUNK = re.compile(rb"\A(@@ [-+\d, ]+ @@).*")


@dataclass(frozen=True)
class Patched:
    """A file as it is after the patch."""

    text: str
    rows: tuple[int, ...]  # the added ones, from 0
    numbers: tuple[int, ...] = ()  # where the text is the hunks alone: each line's number in the file
    earlier: str = ""  # the whole text before the patch, where that is known


def _text(data: bytes, name: str) -> str:
    """Unless the whole patch was saved as UTF-16 or UTF-32, each side of each file keeps its own encoding."""
    data = decoded(data, name).encode() if b"\0" in data[:8] else data.removeprefix(codecs.BOM_UTF8)
    if re.search(rb"(?m)^\x1b\[[\d;]*m(?:diff|---|commit) ", data):  # git was told to use colours.
        data = re.sub(rb"\x1b\[[\d;]*m", b"", data)
    lines = [_HUNK.sub(rb"\1", line.rstrip(b"\r")) for line in data.split(b"\n" if b"\n" in data else b"\r")]
    sides, section = defaultdict[tuple[int, str], list[int]](list), 0
    for row, line in enumerate(lines):
        if line.startswith(_HEADINGS):
            section += 1
            sides[section, "heading"].append(row)
        else:
            sides[section, "old" if line.startswith(b"-") else "new"].append(row)
    texts: dict[int, str] = {}
    for rows in sides.values():
        texts.update(
            zip(rows, decoded(b"\n".join(lines[row] for row in rows), name).split("\n"), strict=True)
        )
    return "\n".join(texts[row] for row in range(len(lines)))


def files_of(data: bytes, name: str) -> list[PatchedFile]:
    """Those with a hunk, and the binary ones."""
    if len(data) > MAX_PATCH_BYTES:
        raise CaveatError(f"{name} is over {MAX_PATCH_BYTES // 10**6} MB")
    text = _text(data, name)
    if re.search(r"^@@@ ", text, re.MULTILINE):
        raise CaveatError(f"{name} is the combined diff of a merge: give a diff against one parent")
    try:
        files = PatchSet(_GIT_HEADERS.sub("header ", text))
    except (UnidiffParseError, ValueError) as error:
        raise CaveatError(f"{name} is not a valid patch: {first_line(error)}") from error
    if text.strip() and not files and not _GIT_HEADERS.search(text) and not _COMMIT.match(text):
        raise CaveatError(f"{name} is not a patch: it has no lines with --- and +++")
    return [file for file in files if len(file) or (file.is_binary_file and not file.is_removed_file)]


def moves_in(data: bytes) -> list[tuple[str, str]]:
    """The two names of each file that git's patch moves and leaves as it is. Such a file has no hunk."""
    return re.findall(
        r"(?m)^similarity index 100%\nrename from (.+)\nrename to (.+)$", _text(data, "the patch")
    )


def names_of(file: PatchedFile) -> tuple[str, str]:
    """Before and after the patch."""

    def unquoted(name: str) -> str:
        if len(name) > 1 and name[0] == name[-1] == '"':  # git writes other bytes than ASCII's as C does.
            name = os.fsdecode(codecs.escape_decode(os.fsencode(name[1:-1]), "replace")[0])
        return name

    old, new = unquoted(file.source_file.rstrip()), unquoted(file.target_file.rstrip())
    prefixes = [re.match(r"[abciow12]/|/dev/null", name) for name in (old, new)]
    return (old[2:], new[2:]) if all(prefixes) and old[:2] != new[:2] else (old, new)


def _plain(line: Line) -> str:
    return line.value.removesuffix("\n").removeprefix("\ufeff")


def _stands_in(lines: list[str], expected: Iterator[tuple[int | None, Line]]) -> bool:
    return all(number and lines[number - 1 : number] == [_plain(line)] for number, line in expected)


def patched(file: PatchedFile, before: str | None, after: str | None) -> Patched:
    """`before` and `after` are the texts that stand under the file's two names now, if any do."""
    new = [line for hunk in file for line in hunk.target_lines()]
    rows = tuple((line.target_line_no or 1) - 1 for line in new if line.is_added)
    if after is not None and _stands_in(after.split("\n"), ((line.target_line_no, line) for line in new)):
        lines = after.split("\n")
        for hunk in reversed(file):
            start = hunk.target_start - bool(hunk.target_length)
            lines[start : start + hunk.target_length] = map(_plain, hunk.source_lines())
        return Patched(after, rows, earlier="\n".join(lines))
    whole = [] if names_of(file)[0] == "/dev/null" else None if before is None else before.split("\n")
    old = ((line.source_line_no, line) for hunk in file for line in hunk.source_lines())
    if whole is not None and _stands_in(lines := whole, old):
        for hunk in reversed(file):
            start = hunk.source_start - bool(hunk.source_length)
            lines[start : start + hunk.source_length] = map(_plain, hunk.target_lines())
        if _stands_in(lines, ((line.target_line_no, line) for line in new)) and "\r" not in "".join(lines):
            return Patched("\n".join(lines), rows, earlier=before or "")
    parts = [(line, part) for line in new for part in with_lf(_plain(line)).split("\n")]
    return Patched(
        "\n".join(part for _, part in parts),
        tuple(row for row, (line, _) in enumerate(parts) if line.is_added),
        tuple(line.target_line_no or 1 for line, _ in parts),
    )


def under(root: Path, name: str) -> Path | None:
    """A patch may come from anyone, so it cannot have a file outside the root read."""
    path = root / name
    inside = "\0" not in name and Path(os.path.realpath(path)).is_relative_to(root.resolve())
    return path if inside and os.path.isfile(path) else None  # noqa: PTH113

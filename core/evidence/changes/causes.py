"""Relate a finding to the change: the edit that caused it, and the name that took the place of its own."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from caveat.core.evidence.changes.change import WORD, Change, FileChange
from caveat.core.records import Finding

_DEFINITION = re.compile(
    r"\b(?:def|class|function|func(?: \([^)]*\))?|interface|type|enum|const|let|var|record) +([\w$]+)"
    r"|^\s*(?:(?:public|private|protected|static|final|async|readonly"
    r"|[A-Z][\w<>\[\]]*|void|int|long|boolean) )*"
    r"(?:self\.)?([\w$]+)\??(?: *[:=] |\(.*\{$)"
)
_BLAMED, _REMOVED, _ADDED, _AROUND, _FILE = 4.0, 3.0, 2.0, 2.0, 0.5  # weights of a word


def _defined(lines: list[str]) -> list[str]:
    return [found[1] or found[2] for found in filter(None, map(_DEFINITION.search, lines))]


def _headings_above(lines: list[str], row: int) -> Iterator[str]:
    """The lines that open the blocks around a row."""
    level = min(
        (len(line) - len(line.lstrip()) for line in lines[row : row + 1] if line.strip()), default=1000
    )
    for line in reversed(lines[: row + 1]):
        if WORD.search(line) and (depth := len(line) - len(line.lstrip())) < level:
            level = depth
            yield line


@dataclass(frozen=True)
class _Edit:
    path: Path
    description: str
    weights: dict[str, float]  # of the words by which a finding points to it


class Causes:
    def __init__(self, change: Change) -> None:
        self._change = change

    def _name(self, path: Path) -> str:
        return path.relative_to(self._change.root).as_posix()

    def _edits_of(self, file: FileChange) -> Iterator[_Edit]:
        own = dict.fromkeys((file.place.stem, file.place.parent.name), _FILE)
        if file.old_path and file.path != file.old_path:
            names = dict.fromkeys(_defined(file.old_lines) if not file.path else (), _ADDED)
            names |= {file.old_path.parent.name: _ADDED, file.old_path.stem: _REMOVED}
            old = self._name(file.old_path)
            yield _Edit(
                file.place,
                f"the move of {old} to {self._name(file.path)}" if file.path else f"the removal of {old}",
                names,
            )
        for hunk in file.hunks if file.path else ():
            old_lines, lines = (
                file.old_lines[hunk.old.start : hunk.old.stop],
                file.lines[hunk.new.start : hunk.new.stop],
            )
            before, after = ({*WORD.findall("\n".join(side))} for side in (old_lines, lines))
            around = _defined(
                list(
                    _headings_above(
                        file.lines if lines else file.old_lines, (hunk.new if lines else hunk.old).start
                    )
                )
            )
            weights = own | dict.fromkeys(before | after, _FILE) | dict.fromkeys(after - before, _ADDED / 2)
            weights |= dict.fromkeys((*around, *_defined(lines)), _AROUND) | dict.fromkeys(
                before - after, _ADDED
            )
            weights |= dict.fromkeys({*_defined(old_lines)} - after, _REMOVED)
            row = min(hunk.new.start, max(len(file.lines) - 2, 0))
            place = self._name(file.place) + ("" if file.is_notebook else f":{row + 1}")
            yield _Edit(file.place, f"the edit at {place}", weights)

    @cached_property
    def _edits(self) -> list[_Edit]:
        return [
            edit
            for file in self._change.files
            if file.language.is_code or file.place.suffix == ".json"
            for edit in self._edits_of(file)
        ]

    @cached_property
    def _counts(self) -> Counter[str]:
        return Counter(word for edit in self._edits for word in edit.weights)

    @cached_property
    def renamed(self) -> dict[str, str]:
        """Where one edit takes away as many definitions as it adds, each old name with its new one."""
        found = {}
        for file in self._change.files:
            if file.old_path and file.path and file.old_path.stem != file.path.stem:
                found[file.old_path.stem] = file.path.stem
            for hunk in file.hunks if file.language.is_code else ():
                old = _defined(file.old_lines[hunk.old.start : hunk.old.stop])
                new = _defined(file.lines[hunk.new.start : hunk.new.stop])
                gone, come = (
                    [name for name in old if name not in new],
                    [name for name in new if name not in old],
                )
                if len(gone) == len(come) and (len(gone) == 1 or len(hunk.old) == len(hunk.new)):
                    found |= dict(zip(gone, come, strict=True))
        return found

    def _cause(self, finding: Finding, path: Path, line: str) -> str:
        blamed = {*WORD.findall(line[finding.start : finding.end])}
        quoted = " ".join(re.findall(r"^\S+|['`][^'`]*['`]", finding.message))
        words = {*WORD.findall(f"{line} {quoted}")}

        def score(edit: _Edit) -> float:
            shared = words & edit.weights.keys()
            return sum(
                edit.weights[word] * (_BLAMED if word in blamed else 1) / self._counts[word] ** 0.5
                for word in shared
            )

        best = max(self._edits, key=lambda edit: (score(edit), edit.path == path), default=None)
        return best.description if best and (score(best) or len(self._edits) == 1) else "this change"

    def related(self, finding: Finding, path: Path, line: str, is_touched: bool) -> Finding:
        new_name = self.renamed.get(line[finding.start : finding.end], "")
        return replace(
            finding,
            meant=new_name if new_name in finding.names else "",
            cause="" if is_touched else self._cause(finding, path, line),
        )

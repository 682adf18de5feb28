"""Put a question about an excerpt, and bring the answer back to the whole text.

A checker that sees an excerpt misses whatever the rest defines. So a finding is withheld if the rest could
explain it. That is mostly decided by searching the text, and so holds even where the outline is wrong.
"""

import bisect
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from caveat.core.alignment import shared_ends
from caveat.core.evidence.check_context import Skipped
from caveat.core.evidence.excerpt import WORD, Excerpt, occurrences
from caveat.core.records import BAD_ARGUMENTS, NAMES, UNDEFINED_NAME, UNKNOWN_ATTRIBUTE, Finding
from caveat.core.requests import EvidenceRequest
from caveat.core.syntax.line_table import Trait
from caveat.core.syntax.outline import Statement

# Code that may define names without spelling them.
_MAKES_GLOBALS = {"python": ("globals()", "exec(", "sys.modules[__name__]", "import *")}
_MAKES_MEMBERS = (
    *("setattr(self", "setattr(cls", "__setattr__", "__getattr", "__dict__", "vars(self)"),
    *(": string]:", "Object.assign(this"),
)
_MAY_BE_DEFINED = Skipped(
    NAMES, "this file is too long to be read whole, and the rest of it may define a name"
)
_TOO_LONG = Skipped(
    NAMES, "this file is too long to be read whole, and so is the statement around these lines"
)
_STORE = re.compile(r"\s*(?::[^=\n]+)?=(?!=)")
_NAMESPACE = re.compile(r"\b(?:namespace|mod|enum(?: class)?) +([\w$]+)")
_CALLEE = re.compile(r"([\w$]+)(?:<[^()]*>)?\(")
_MOST_MEMBERS = 1000  # to offer; of more, those nearest in the alphabet to the invented one
_BODY = re.compile(r"\{|:\s*$", re.MULTILINE)  # where the head of a class ends
_HEAD_ROWS = 12
_CALL_ROWS = 3  # above a finding, in which the call that it is about may begin


class Omissions:
    """What an excerpt leaves out."""

    def __init__(self, excerpt: Excerpt) -> None:
        self._excerpt, self._outline = excerpt, excerpt.outline

    def question(self, whole: EvidenceRequest) -> EvidenceRequest:
        """The same question about the excerpt."""
        kept, lost = self._excerpt.rows, set(self._excerpt.lost)
        rows = (bisect.bisect_left(kept, row) for row in whole.rows if row not in lost)
        return replace(whole, text=self._excerpt.text, rows=tuple(rows))

    def finding(self, whole: Finding) -> Finding:
        """The same finding in the excerpt."""
        return replace(whole, row=bisect.bisect_left(self._excerpt.rows, whole.row))

    def _row(self, row: int) -> int:
        return self._excerpt.rows[min(row, len(self._excerpt.rows) - 1)]

    def answer(self, found: Iterable[Finding | Skipped]) -> Iterator[Finding | Skipped]:
        """From the excerpt's rows to the whole text's."""
        if self._excerpt.lost:
            yield _TOO_LONG
        for each in found:
            if isinstance(each, Skipped):
                reason = re.sub(
                    r"(?<=\bline )\d+", lambda at: str(self._row(int(at[0]) - 1) + 1), each.reason
                )
                yield replace(each, reason=reason)
            elif self._may_explain(finding := replace(each, row=self._row(each.row))):
                yield _MAY_BE_DEFINED
            else:
                yield self._with_more_members(finding)

    def edited(self, new: str) -> str | None:
        """The whole text with an edit that was made to the excerpt; None if that spans an omission."""
        old_lines, new_lines = self._excerpt.text.split("\n"), new.split("\n")
        start, end = shared_ends(old_lines, new_lines)
        first, count = self._row(start - 1) + 1 if start else 0, len(old_lines) - end - start
        if count:
            first = self._row(start)
            if self._row(start + count - 1) != first + count - 1:
                return None
        text, offsets = self._outline.text, self._outline.offsets
        inserted = "".join(f"{line}\n" for line in new_lines[start : len(new_lines) - end])
        return text[: offsets[first]] + inserted + text[offsets[first + count] :]

    def _is_omitted(self, offset: int) -> bool:
        return not self._excerpt.kept[self._outline.row_at(offset)]

    def _omits(self, piece: str, start: int = 0, stop: int | None = None) -> bool:
        """Whether the piece of code stands in what is left out of these rows."""
        offsets = self._outline.offsets
        found = re.compile(re.escape(piece)).finditer(
            self._outline.text, offsets[start], offsets[-1 if stop is None else stop]
        )
        return any(self._is_omitted(each.start()) for each in found)

    def _omits_a_definition(self, name: str) -> bool:
        return not all(self._excerpt.kept[row] for row in self._excerpt.definitions(name))

    @cached_property
    def _type_rows(self) -> np.ndarray:
        return np.flatnonzero(self._outline.having(Trait.TYPE))

    @cached_property
    def _types(self) -> set[str]:
        """The names of the file's classes and the like. In C, a name may follow the closing brace."""
        rows = [*self._type_rows.tolist(), *(cut.stop - 1 for cut in self._cut_types)]
        names = {self._outline.names[row] for row in rows} | {*_NAMESPACE.findall(self._excerpt.text)}
        return names - {""}

    @cached_property
    def _cut_types(self) -> list[Statement]:
        return [cut for cut in self._excerpt.cut if self._outline.opens(cut, Trait.TYPE)]

    @cached_property
    def _imported(self) -> set[str]:
        """The words of the imports that are kept."""
        rows = np.flatnonzero(self._outline.having(Trait.IMPORT) & self._excerpt.kept).tolist()
        texts = (self._outline.text_of(each.start, each.stop) for each in map(self._outline.statement, rows))
        return {word for text in texts for word in WORD.findall(text)}

    def _hides_members(self, types: Iterable[str]) -> bool:
        """Whether one of these classes lost a base, or code that makes members by computed names."""
        outline, lineage = self._outline, list(self._types.intersection(types))
        for name in lineage:
            for row in np.intersect1d(outline.defining(name), self._type_rows).tolist():
                statement = outline.statement(row)
                if not self._excerpt.kept[row] or any(
                    self._omits(piece, statement.start, statement.stop) for piece in _MAKES_MEMBERS
                ):
                    return True
                head = outline.text_of(row, min(row + _HEAD_ROWS, statement.stop))
                lineage += self._types.intersection(WORD.findall(_BODY.split(head)[0])) - {*lineage}
        return False

    def _types_around(self, row: int) -> list[str]:
        """Their names."""
        outline = self._outline
        above = outline.code_rows(0, row + 1)[-1:].tolist()
        around = (outer for code in above for outer in outline.around(outline.statement(code)))
        return [outline.names[head] for outer in around for head in outline.frame(outer)[:_HEAD_ROWS]]

    def _may_have_member(self, finding: Finding, before: str, name: str) -> bool:
        outline, text = self._outline, self._outline.text
        receiver = re.split(r"\.|->|::", re.findall(r"(?:[\w$.:]|->)*$", before)[0])[:-1]
        own_row = range(outline.offsets[finding.row], outline.offsets[finding.row + 1])
        places = [found for found in occurrences(text, name) if found.start() not in own_row]
        if receiver and receiver[0] in self._imported:
            owner = f"{receiver[-1]}."
            return any(text.endswith(owner, 0, at.start()) and _STORE.match(text, at.end()) for at in places)
        if receiver and self._omits_a_definition(receiver[-1]):  # It may be given a value of another type.
            return True
        # A message names the receiver's type, unless that has no name or the checker did not give it.
        owners = self._types.intersection(WORD.findall(finding.message))
        is_local = bool(owners or re.match(r"it |.*\{", finding.message))
        # Reading the member defines nothing. Setting it may, and for a local class the bare word may.
        for place in places:
            dotted, quoted = (text.endswith(marks, 0, place.start()) for marks in ((".", "->"), ("'", '"')))
            if _STORE.match(text, place.end()) if dotted else is_local or (quoted and "attr(" in text):
                return True
        return is_local and self._hides_members(owners or self._types_around(finding.row))

    def _may_define(self, name: str, row: int) -> bool:
        text, language = self._outline.text, self._outline.language.name
        places = (found.start() for found in occurrences(text, name))
        return (
            any(not text.endswith(".", 0, place) and self._is_omitted(place) for place in places)
            or any(map(self._omits, _MAKES_GLOBALS.get(language, ())))
            # In these, a member of the class or of its bases needs no receiver.
            or (language in ("java", "cpp") and self._hides_members(self._types_around(row)))
        )

    def _may_take_arguments(self, finding: Finding, line: str) -> bool:
        """An overload may be missing, or a field that a constructor takes."""
        first = finding.row if "(" in line else max(finding.row - _CALL_ROWS, 0)
        callees = {*_CALLEE.findall(f"{self._outline.text_of(first, finding.row + 1)} {finding.message}")}
        return any(map(self._omits_a_definition, callees)) or bool(callees & self._types and self._cut_types)

    def _may_explain(self, finding: Finding) -> bool:
        line = self._outline.text_of(finding.row, finding.row + 1)
        name = line[finding.start : finding.end]
        if finding.kind == UNDEFINED_NAME:
            return self._may_define(name, finding.row)
        if finding.kind == UNKNOWN_ATTRIBUTE:
            return self._may_have_member(finding, line[: finding.start], name)
        return finding.kind == BAD_ARGUMENTS and self._may_take_arguments(finding, line)

    def _with_more_members(self, finding: Finding) -> Finding:
        """The checker offers only the members that the excerpt has."""
        outline, names = self._outline, set[str]()
        line = outline.text_of(finding.row, finding.row + 1)
        for cut in self._cut_types if finding.kind == UNKNOWN_ATTRIBUTE else ():
            named = {outline.names[row] for row in outline.frame(cut)} & {*WORD.findall(finding.message)}
            if named or (cut.start <= finding.row < cut.stop and line[: finding.start].endswith("this.")):
                levels = outline.levels[cut.start : cut.stop]
                members = cut.start + np.flatnonzero(
                    levels == levels[levels > cut.level].min(initial=levels.max())
                )
                names |= {outline.names[row] for row in members.tolist()}
                names |= {name[1:] for name in {*outline.names[cut.start : cut.stop]} if name.startswith(".")}
        more = sorted(name for name in names - {*finding.names} if name and not name.startswith("__"))
        start = max(bisect.bisect(more, line[finding.start : finding.end]) - _MOST_MEMBERS // 2, 0)
        start = min(start, max(len(more) - _MOST_MEMBERS, 0))
        return replace(finding, names=(*finding.names, *more[start : start + _MOST_MEMBERS]))

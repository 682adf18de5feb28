"""Keep each accepted or checked line's record on its line while the document changes."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from caveat.core.alignment import shared_ends, unchanged
from caveat.core.records import SILENCING, Finding, Fix, ScoredLine
from caveat.core.syntax.languages import Language
from caveat.core.syntax.scan import scan_lines
from caveat.lsp_server.text import LineChange

_MOST_LIVE = 2000
_MOST_DORMANT = 200


@dataclass(eq=False)
class TrackedLine:
    row: int
    text: str  # of the line. Its code is as when it was accepted.
    end: int  # the column where the accepted code ends
    scored: ScoredLine
    # Once dormant: the last edit of this line deleted one character, so adding one can be its undoing.
    one_short: bool = False
    examined: bool = False  # for evidence
    dismissed: bool = False  # by "Mark as correct"
    findings_only: bool = (
        False  # The line was edited, so no score is left, but the edit spared these findings.
    )
    fixes: dict[Finding, list[Fix]] = field(
        default_factory=dict
    )  # for each problem, once they were asked for
    block: "Block | None" = None


@dataclass(eq=False)
class Block:
    """The lines of a suggestion that was accepted whole."""

    lines: list[TrackedLine]
    is_whole: bool  # as its completion says
    attempt: int = 0


def _worth(tracked: TrackedLine) -> tuple[bool, float]:
    return tracked.scored.record.flagged or tracked.dismissed, tracked.scored.score


def _code(line: str, language: Language) -> str:
    """Without a comment that does not silence it, or the first half of one's opening."""
    if SILENCING.search(line) or not line:
        return line
    return scan_lines(line, language)[0].code.rstrip(" \t/" if language.line_comment == "//" else " \t")


def _code_in(lines: Iterable[str], language: Language) -> list[str]:
    return [code for line in lines if (code := _code(line, language).rstrip())]


def _spared(tracked: TrackedLine, line: str) -> TrackedLine | None:
    """What is left of its findings in the edited line."""
    same_start, same_end = shared_ends(tracked.text, line)
    growth, findings = len(line) - len(tracked.text), []
    for finding in () if SILENCING.search(line) else tracked.scored.findings:
        if finding.end < same_start:
            findings.append(finding)
        elif finding.start > len(tracked.text) - same_end:
            findings.append(replace(finding, start=finding.start + growth, end=finding.end + growth))
    scored = replace(tracked.scored, start=0, end=len(line), defect_risk=0.0, findings=tuple(findings))
    kept = findings and not tracked.dismissed
    return TrackedLine(tracked.row, line, len(line), scored, findings_only=True) if kept else None


class TrackedLines:
    """A line is live while its code is as it was accepted, and dormant after an edit, in case of an undo."""

    def __init__(self) -> None:
        self.live: list[TrackedLine] = []
        self._dormant: list[TrackedLine] = []

    def at(self, row: int) -> TrackedLine | None:
        return next((tracked for tracked in self.live if tracked.row == row), None)

    def add(self, tracked: TrackedLine) -> None:
        self.remove(tracked.row)
        self.live = [*self.live, tracked][-_MOST_LIVE:]

    def add_checked(self, checked: Iterable[TrackedLine]) -> None:
        """A line keeps its verdict: a check never lowers the score that the model gave it as its writer.

        Where there are too many to keep, the least risky of those that are not flagged go.
        """
        by_row = {tracked.row: tracked for tracked in self.live}
        for new in checked:
            if old := by_row.get(new.row):
                new.dismissed = old.dismissed
                flags_more = new.scored.record.flagged and not old.scored.record.flagged
                higher = old.scored.defect_risk >= new.scored.defect_risk or old.scored.record.flagged
                knows_more = (
                    flags_more
                    or new.scored.findings
                    or (new.scored.extent and (old.scored.lacks_verdict or not old.scored.extent))
                )
                if higher and not (old.scored.reviewed or old.findings_only or knows_more):
                    old.scored, old.examined = old.scored.with_findings(()), True
                    continue
            by_row[new.row] = new
        self.live = sorted(by_row.values(), key=_worth)[-_MOST_LIVE:]

    def remove(self, row: int) -> None:
        self.live = [tracked for tracked in self.live if tracked.row != row]

    def clear(self) -> None:
        self.live, self._dormant = [], []

    def follow(self, change: LineChange, language: Language) -> None:
        top, bottom, shift = change.row, change.row + len(change.old), len(change.new) - len(change.old)
        if not (change.old or change.new) or not (self.live or self._dormant):
            return
        self._forget_verdicts(change, language)
        inside = any(top <= tracked.row <= bottom for tracked in (*self.live, *self._dormant))
        kept = unchanged(change.old, change.new) if inside else {}

        def moved(row: int) -> int:
            if not top <= row < bottom:
                return row + shift if row >= bottom else row
            above = max((old for old in kept if old <= row - top), default=-1)
            below = min((new for old, new in kept.items() if old >= row - top), default=len(change.new))
            guess = kept.get(above, -1) + row - top - above
            return top + (
                guess if above == row - top else max(min(guess, below - 1), kept.get(above, -1) + 1)
            )

        edited = [
            tracked for tracked in self.live if top <= tracked.row < bottom and tracked.row - top not in kept
        ]
        self.live = [tracked for tracked in self.live if tracked not in edited]
        for tracked in (*self.live, *self._dormant, *edited):
            tracked.row = moved(tracked.row)
        had, staying = {*change.old}, {*kept.values()}
        fresh = {
            top + n: line
            for n, line in enumerate(change.new)
            if n not in staying and (inside or line not in had)
        }
        edited = [tracked for tracked in edited if not self._carry(tracked, fresh, language)]
        self._revive(fresh, change)
        for tracked in edited:
            tracked.one_short = change.growth == -1
            if tracked.row in fresh and (spared := _spared(tracked, fresh[tracked.row])):
                self._place(spared, [tracked.row], fresh)
        self._dormant = [*self._dormant, *(one for one in edited if not one.findings_only)][-_MOST_DORMANT:]

    def _forget_verdicts(self, change: LineChange, language: Language) -> None:
        """A verdict is on a whole function, so a change of any of its code ends the doubt."""
        top, bottom = change.row, change.row + len(change.old)
        doubted = [
            tracked
            for tracked in self.live
            if (extent := tracked.scored.extent)
            and not tracked.scored.outranked
            and tracked.row - extent.above < bottom
            and top <= tracked.row + extent.below
        ]
        if doubted and _code_in(change.old, language) != _code_in(change.new, language):
            for tracked in doubted:
                # An edit of its own line makes it dormant, which an undo can take back.
                if not (top <= tracked.row < bottom and tracked.text not in change.new):
                    tracked.scored = replace(tracked.scored, outranked=True, lacks_verdict=True)

    def _place(self, tracked: TrackedLine, rows: list[int], fresh: dict[int, str]) -> bool:
        """On the nearest of these rows, which is then taken."""
        if rows:
            tracked.row = min(rows, key=lambda row: abs(row - tracked.row))
            tracked.text, tracked.fixes = fresh.pop(tracked.row), {}
            self.live.append(tracked)
        return bool(rows)

    def _carry(self, tracked: TrackedLine, fresh: dict[int, str], language: Language) -> bool:
        """A line stays live if the change only moved it, or changed its comment or the space at its end."""
        code = _code(tracked.text, language)
        rows = [row for row, line in fresh.items() if line.startswith(code) and _code(line, language) == code]
        return bool(code) and self._place(tracked, rows, fresh)

    def _revive(self, fresh: dict[int, str], change: LineChange) -> None:
        """After an undo, or the second half of a move."""
        # One character at a time is typing, and typing the same text by hand is not accepting it.
        typed = change.growth == 1 and len(change.old) == len(change.new) == 1
        texts = {*fresh.values()}
        for tracked in reversed([*self._dormant]):
            near = change.row <= tracked.row <= change.row + len(change.new)
            if tracked.text in texts and ((tracked.one_short and near) or not typed):
                rows = [row for row, line in fresh.items() if line == tracked.text]
                if self._place(tracked, rows, fresh):
                    self._dormant.remove(tracked)
            tracked.one_short &= not near

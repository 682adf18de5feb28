"""What a completion or a check is made of, as the command line and the server get it."""

import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

Belief = Literal["confident", "uncertain"]
Verdict = Literal["ok", "overconfident", "unaware"]
SENSITIVITIES = ("quiet", "balanced", "strict")
SYNTAX, UNDEFINED_NAME, UNKNOWN_ATTRIBUTE, UNKNOWN_MODULE, BAD_ARGUMENTS = (
    "syntax",
    "undefined-name",
    "unknown-attribute",
    "unknown-module",
    "bad-arguments",
)
NAME_KINDS = (UNDEFINED_NAME, UNKNOWN_ATTRIBUTE, UNKNOWN_MODULE, BAD_ARGUMENTS)
TYPE_ERROR, MISSING_AWAIT, DUPLICATE, COMPILE_ERROR = (
    "type-error",
    "missing-await",
    "duplicate",
    "compile-error",
)
# No checker sees these. They follow from the change itself.
DROPPED_CODE, NEW_DEPENDENCY, WEAKENED_TEST, MISSED_EDIT = CHANGE_KINDS = (
    "dropped-code",
    "new-dependency",
    "weakened-test",
    "missed-edit",
)
SILENCING = re.compile(r"caveat:\s*ignore\b", re.IGNORECASE)  # in a comment
RISKY_LINE = "risky-line"  # the rule of a detector's mark

# What can go unchecked: a whole file, its names, the names that come from some of its imports, or a function.
FILE, NAMES, IMPORTS, FUNCTION = "file", "names", "imports", "function"
DEPENDENTS = "dependents"  # or the files that a change to it may break
# Causes of that which a program acts on: time ran out; the language has no checker, or that is turned off.
LATE, NO_CHECKER = "late", "no-checker"


def is_silenced(line: str, code: str) -> bool:
    """`code` lacks the line's comments."""
    return any(not code[found.start() : found.start() + 1].strip() for found in SILENCING.finditer(line))


def verdict_of(flagged: bool, belief: Belief) -> Verdict:
    if not flagged:
        return "ok"
    return "overconfident" if belief == "confident" else "unaware"


@dataclass(frozen=True)
class Thresholds:
    """The risks from which a line is flagged. One that only `strict` would flag is a suspect."""

    quiet: float = 0.7
    balanced: float = 0.5
    strict: float = 0.3
    gate: float = 0.7

    def flags(self, risk: float, sensitivity: str) -> bool:
        return bool(risk >= getattr(self, sensitivity))


@dataclass(frozen=True)
class Finding:
    kind: str  # its rule
    message: str
    row: int
    start: int  # the columns of the name or token at fault
    end: int
    names: tuple[str, ...] = ()  # the real ones that could stand there
    meant: str = ""  # that one of them which the change or the model shows to be the one
    cause: str = ""  # in words, the edit that broke a line which the change does not touch
    certain: bool = True  # Otherwise its rule is too often wrong, and it only makes its line a suspect.

    @property
    def with_cause(self) -> str:
        return f"{self.message}, since {self.cause}" if self.cause else self.message


@dataclass(frozen=True)
class Unchecked:
    path: str
    what: str
    reason: str
    cause: str = ""
    line: int | None = None  # of a function

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path

    @property
    def sentence(self) -> str:
        """Without the path."""
        if self.what == FUNCTION:
            return f"not read: {self.reason}"
        what = {
            FILE: "it was",
            NAMES: "names were",
            IMPORTS: "some imports were",
            DEPENDENTS: "the files that use it were",
        }[self.what]
        return f"{what} not checked: {self.reason}"


@dataclass(frozen=True)
class Evidence:
    kind: str
    message: str


@dataclass(frozen=True)
class LineRecord:
    line: int  # from 1, in the file with the completion inserted
    text: str  # the whole line
    risk: float
    flagged: bool
    probability: float
    belief: Belief
    verdict: Verdict
    evidence: tuple[Evidence, ...] = ()
    defect_risk: float = 0.0
    span: tuple[int, int] | None = None  # In a flagged line, `text[start:end]` is what to look at.
    suspect: bool = False  # It is not flagged, but worth a look.

    def to_json(self) -> dict[str, Any]:
        evidence = [asdict(evidence) for evidence in self.evidence]
        return asdict(self) | {"evidence": evidence, "span": self.span and list(self.span)}


@dataclass(frozen=True)
class Focus:
    """The word or expression at which a line most likely goes wrong; all its code where that is unclear."""

    start: int  # its columns
    end: int
    alternatives: tuple[str, ...] = ()  # whole words that the model considered there


@dataclass(frozen=True)
class Extent:
    """The code that was judged together with a line."""

    above: int  # rows
    below: int
    is_function: bool


@dataclass(frozen=True)
class ScoredLine:
    record: LineRecord
    start: int  # the columns of the code that the model wrote on this line, from 0
    end: int
    focus: Focus
    defect_risk: float  # before any evidence
    thresholds: Thresholds
    reviewed: bool = False  # the model read this line, and did not write it
    sensitivity: str = "balanced"
    written_at: int = 0  # where its code starts in the model's own text
    findings: tuple[Finding, ...] = ()
    complaints: tuple[Finding, ...] = ()  # those of a checker that are not certain
    silenced: bool = False  # by a comment, or by "Mark as correct"
    outranked: bool = False  # It carries no doubt, mostly since riskier lines beside it do.
    may_be_suspect: bool = True  # A report names only a few.
    extent: Extent | None = None  # where the large model has judged it
    lacks_verdict: bool = False  # Its block is yet to be judged, or its function has been edited since.

    @classmethod
    def unread(cls, row: int, text: str, code: str) -> "ScoredLine":
        """A line that no model has read, to carry findings. `code` lacks its comments."""
        start, end = len(text) - len(text.lstrip()), len(text.rstrip())
        record = LineRecord(row + 1, text, 1.0, False, 0.0, "uncertain", "ok")
        silenced = is_silenced(text, code)
        return cls(
            record, start, end, Focus(start, end), 0.0, Thresholds(), True, silenced=silenced, outranked=True
        )

    @property
    def score(self) -> float:
        """The number that the flag follows."""
        return 1.0 if self.findings else self.defect_risk

    @property
    def problems(self) -> tuple[Finding, ...]:
        """Its findings; without any, the detector's mark on the focus, as far as the code goes."""
        start, end = self.focus.start, min(self.focus.end, self.end)
        start, end = (start, end) if start < end else (self.start, self.end)
        return (
            self.findings or self.complaints or (Finding(RISKY_LINE, "", self.record.line - 1, start, end),)
        )

    def with_threshold(self, sensitivity: str) -> "ScoredLine":
        """With the rest of the record as it follows from the scores and the findings."""
        risky, doubted = (
            not self.outranked and self.thresholds.flags(self.score, level)
            for level in (sensitivity, "strict")
        )
        flagged = not self.silenced and (bool(self.findings) or risky)
        record = replace(
            self.record,
            flagged=flagged,
            verdict=verdict_of(flagged, self.record.belief),
            evidence=tuple(Evidence(finding.kind, finding.with_cause) for finding in self.findings),
            defect_risk=1.0 if self.findings else self.defect_risk,
            span=(self.problems[0].start, self.problems[0].end) if flagged else None,
            suspect=(doubted or bool(self.complaints))
            and self.may_be_suspect
            and not (flagged or self.silenced),
        )
        return replace(self, record=record, sensitivity=sensitivity)

    def with_verdict(self, judged: "ScoredLine") -> "ScoredLine":
        """A completion's line, with what the large model made of it as a part of its function."""
        inside = self.start <= judged.focus.start and judged.focus.end <= self.end
        return replace(
            self,
            record=replace(
                self.record, belief=self.record.belief if judged.reviewed else judged.record.belief
            ),
            focus=judged.focus if inside else Focus(self.start, self.end),
            defect_risk=judged.defect_risk,
            thresholds=judged.thresholds,
            outranked=judged.outranked,
            extent=judged.extent,
            lacks_verdict=False,
        ).with_threshold(self.sensitivity)

    def with_findings(self, findings: Iterable[Finding]) -> "ScoredLine":
        """With those of the findings that its own code is to blame for, and not the text beside it."""
        own = [
            finding
            for finding in findings
            if finding.row == self.record.line - 1
            and self.start < finding.end
            and (finding.start < self.end or finding.kind in (SYNTAX, COMPILE_ERROR, DROPPED_CODE))
        ]
        certain, others = (tuple(one for one in own if one.certain == side) for side in (True, False))
        return replace(self, findings=certain, complaints=others).with_threshold(self.sensitivity)


@dataclass(frozen=True)
class TextEdit:
    """An insertion, a deletion or a replacement."""

    start: tuple[int, int]  # a row and a column, from 0
    end: tuple[int, int]
    text: str

    def applied_to(self, text: str) -> str:
        """Of a whole document, with LF line ends."""
        lines = text.split("\n")
        start, end = (sum(map(len, lines[:row])) + row + column for row, column in (self.start, self.end))
        return text[:start] + self.text + text[end:]


@dataclass(frozen=True)
class Fix:
    edit: TextEdit
    risk: float | None = None  # the new line's, where it is written anew
    imported: str = ""  # the name, where it adds an import


@dataclass(frozen=True)
class ServedBy:
    """The names of what gave a result. They are its first keys in JSON."""

    model: str
    large_model: str | None  # where that did the work
    detector: str  # that decided the flags

    @property
    def reader(self) -> str:
        return self.large_model or self.model


@dataclass(frozen=True)
class Completion:
    text: str  # to insert at the cursor, with LF line ends
    lines: tuple[ScoredLine, ...]
    unfinished: bool = False  # It was cut at a loop or at its limit of lines.
    served_by: ServedBy | None = None
    # It was not cut off, nor gated. A function that ends early seems wrong whatever its lines are.
    is_whole: bool = False


NOTHING = Completion("", ())

"""What a completion or a check is made of, as the command line and the server get it."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from caveat.core.detectors.card import Thresholds
from caveat.core.source import printable

Belief = Literal["confident", "uncertain"]
Verdict = Literal["ok", "overconfident", "unaware"]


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

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"evidence": [asdict(evidence) for evidence in self.evidence]}


@dataclass(frozen=True)
class Choice:
    """A token that the model weighed."""

    text: str
    probability: float

    @property
    def label(self) -> str:
        if not self.text:
            return "end of text"
        if self.text.isspace():
            return "new line" if "\n" in self.text else "space"
        return f"`{printable(self.text.strip())}`"


@dataclass(frozen=True)
class ScoredLine:
    record: LineRecord
    start: int  # the columns of the code that the model wrote on this line, from 0
    end: int
    weakest: Choice  # the token where the line most likely goes wrong
    alternatives: tuple[Choice, ...]
    inherited: bool  # the model was sure of it, given a riskier line that it wrote above
    thresholds: Thresholds  # of the detector that scored it
    reviewed: bool = False  # the model read this line, and did not write it


@dataclass(frozen=True)
class Completion:
    text: str  # to insert at the cursor, with LF line ends
    lines: tuple[ScoredLine, ...]


NOTHING = Completion("", ())

"""What a completion is made of, as the command line and the server get it."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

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


@dataclass(frozen=True)
class ScoredLine:
    record: LineRecord
    start: int  # the columns of the code that the model wrote on this line, from 0
    end: int
    weakest: Choice  # the token where the line most likely goes wrong
    alternatives: tuple[Choice, ...]


@dataclass(frozen=True)
class Completion:
    text: str  # to insert at the cursor, with LF line ends
    lines: tuple[ScoredLine, ...]


NOTHING = Completion("", ())

"""A detector's card: what it reads, what it was fitted on, and how well it does."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from caveat.core.belief.sampling import BeliefSpec
from caveat.core.llm.identity import ModelIdentity
from caveat.core.records import Thresholds

FORMAT = 5
CARD, WEIGHTS = "card.json", "weights.safetensors"
COMPLETION, DEFECT = ROLES = ("completion", "defect")
# Whether a line that others wrote differs from a correct one. No command trains this role, but users have
# stored such detectors, and one that is chosen gives a check its `risk`.
REVIEW = "review"
# A defect detector that judges whole functions is the large model's, and is chosen apart from one of lines.
FUNCTIONS = "functions"
# Whose code a detector scores. In others' code, a token that surprises the model means far more.
MODEL, OTHERS = "model", "others"


@dataclass(frozen=True)
class Features:
    tokens: tuple[str, ...]
    lines: tuple[str, ...]
    layers: tuple[int, ...]  # whose hidden states it reads
    state_size: int  # of its inner features together
    components: int  # that those are reduced to
    inner: tuple[str, ...]


@dataclass(frozen=True)
class Estimator:
    kind: str
    width: int
    members: int  # networks whose scores are averaged
    depth: int

    @property
    def scores_tokens(self) -> bool:
        return self.kind not in ("published-linear", "published-mlp", "published-transformer")


@dataclass(frozen=True)
class Calibration:
    """Risk is the sigmoid of slope * score + intercept."""

    slope: float = 1.0
    intercept: float = 0.0


@dataclass(frozen=True)
class FunctionSpec:
    """The probes that judge whole functions. The card's thresholds are then for their risk."""

    values: tuple[str, ...]  # the features of a function
    lines: tuple[str, ...]  # and of each of its lines
    layers: tuple[int, ...]
    width: int
    calibration: Calibration
    marks_in_context: bool = True  # Otherwise a function that relies on its project is at most a suspect.


@dataclass(frozen=True)
class Card:
    model: ModelIdentity | None  # None in a generic detector
    role: str
    author: str
    features: Features
    estimator: Estimator
    calibration: Calibration
    thresholds: Thresholds
    layout: str
    fixed_windows: bool  # A check reads from the layout's fixed strides, and not from just above each chunk.
    number_format: str | None  # of the model's weights when it was fitted, where that is known
    belief: BeliefSpec | None
    function: FunctionSpec | None
    data: dict[str, Any]
    metrics: dict[str, Any]
    weights_sha256: str  # empty until it is stored

    @property
    def layers(self) -> tuple[int, ...]:
        """Whose states it needs, for risks and for beliefs."""
        return self.features.layers or ((self.belief.layer,) if self.belief else ())

    @property
    def purpose(self) -> str:
        """What it can be chosen for: its role, or FUNCTIONS."""
        return FUNCTIONS if self.function else self.role

    def suits(self, model: ModelIdentity) -> bool:
        return self.model is None or self.model.fingerprint == model.fingerprint

    def to_json(self) -> bytes:
        return (json.dumps({"format": FORMAT, **asdict(self)}, indent=1) + "\n").encode()

"""A detector's card: what it reads, what it was fitted on, and how well it does."""

import hashlib
import json
import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from caveat.core.belief.sampling import BeliefSpec
from caveat.core.errors import CaveatError, first_line
from caveat.core.features.names import PREDICTING_STATES
from caveat.core.llm.identity import ModelIdentity
from caveat.core.prompt.layouts import ANCHORED, LAYOUTS
from caveat.core.records import Thresholds
from caveat.core.storage import check_format, structured

FORMAT = 4  # Every field that an older format lacks has a default.
CARD = "card.json"
WEIGHTS = "weights.safetensors"
COMPLETION, REVIEW, DEFECT = ROLES = ("completion", "review", "defect")


@dataclass(frozen=True)
class Features:
    tokens: tuple[str, ...]
    lines: tuple[str, ...]
    layers: tuple[int, ...]  # whose hidden states it reads
    state_size: int  # of its inner features together
    components: int  # that those are reduced to
    inner: tuple[str, ...] = ()

    @property
    def inner_names(self) -> tuple[str, ...]:
        """A card that names layers and no inner feature reads the states that predicted each token."""
        return self.inner or (PREDICTING_STATES,) * bool(self.layers)


@dataclass(frozen=True)
class Estimator:
    kind: str
    width: int
    members: int  # networks whose scores are averaged
    depth: int = 1

    @property
    def scores_tokens(self) -> bool:
        return self.kind not in ("published-linear", "published-mlp", "published-transformer")


@dataclass(frozen=True)
class Calibration:
    """Risk is the sigmoid of slope * score + intercept."""

    slope: float = 1.0
    intercept: float = 0.0


@dataclass(frozen=True)
class Serving:
    calibration: Calibration
    thresholds: Thresholds


@dataclass(frozen=True)
class Card:
    model: ModelIdentity | None  # None in a generic detector
    features: Features
    estimator: Estimator
    calibration: Calibration = Calibration()
    thresholds: Thresholds = field(default_factory=Thresholds)
    role: str = COMPLETION
    layout: str = ANCHORED
    data: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, Any] = field(default_factory=dict)
    weights_sha256: str = ""
    belief: BeliefSpec | None = None
    own: Serving | None = None  # a defect detector's, for the model's own completions
    # A completion or review detector that was stored without this field flags lines by its own thresholds.
    decides_flags: bool = True

    def members_for(self, own: bool) -> range:
        """A defect detector's first half reads others' code, where a surprise means far more."""
        count = self.estimator.members
        return range(count) if self.role != DEFECT else range(count // 2, count) if own else range(count // 2)

    def serving(self, own: bool) -> Serving:
        return self.own if own and self.own else Serving(self.calibration, self.thresholds)

    @property
    def layers(self) -> tuple[int, ...]:
        """Whose states it needs, for risks and for beliefs."""
        return self.features.layers or ((self.belief.layer,) if self.belief else ())

    def suits(self, model: ModelIdentity) -> bool:
        return self.model is None or self.model.fingerprint == model.fingerprint

    def to_json(self) -> bytes:
        """In the oldest format that holds it."""
        needed = 3 if self.belief else 2 if self.features.inner or self.role == REVIEW else 1
        needed = FORMAT if self.role == DEFECT or not self.decides_flags else needed
        return (json.dumps({"format": needed, **asdict(self)}, indent=1) + "\n").encode()


def damaged(folder: Path, cause: str) -> CaveatError:
    return CaveatError(f"the detector {folder} is damaged: {cause}; pick another with `caveat detectors use`")


def read_card(folder: Path) -> Card:
    """The card, once it and the weights beside it have been found whole."""
    try:
        fields = json.loads((folder / CARD).read_bytes())
        check_format(fields, FORMAT, f"the detector {folder}")
        card = structured(fields, Card)
        with (folder / WEIGHTS).open("rb") as weights:
            digest = hashlib.file_digest(weights, "sha256").hexdigest()
    except OSError as error:
        raise damaged(
            folder, f"cannot read {Path(error.filename or CARD).name} ({error.strerror})"
        ) from error
    except KeyError as error:
        raise damaged(folder, f"{CARD} lacks {error}") from error
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise damaged(folder, f"{CARD} is not a valid card ({first_line(error)})") from error
    if digest != card.weights_sha256:
        raise damaged(folder, f"{WEIGHTS} does not match its checksum")
    for serving in map(card.serving, (False, True)):
        if not all(0 <= threshold <= 1 for threshold in asdict(serving.thresholds).values()):
            raise damaged(folder, "a threshold is not between 0 and 1")
        if not math.isfinite(serving.calibration.slope + serving.calibration.intercept):
            raise damaged(folder, "its calibration is not a number")
    if not (card.members_for(False) and card.members_for(True)):
        raise damaged(folder, "it has too few networks")
    if card.role not in ROLES:
        raise damaged(folder, f"its role is {card.role!r}")
    if card.layout not in LAYOUTS:
        raise CaveatError(
            f"the detector {folder} was fitted on the prompt layout {card.layout}, which needs a newer Caveat"
        )
    return card

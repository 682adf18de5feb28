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

FORMAT = 3  # Every field that an older format lacks has a default.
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

    @property
    def layers(self) -> tuple[int, ...]:
        """Whose states it needs, for risks and for beliefs."""
        return self.features.layers or ((self.belief.layer,) if self.belief else ())

    def suits(self, model: ModelIdentity) -> bool:
        return self.model is None or self.model.fingerprint == model.fingerprint

    def to_json(self) -> bytes:
        """In the oldest format that holds it."""
        needed = FORMAT if self.belief else 2 if self.features.inner or self.role == REVIEW else 1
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
    if not all(0 <= threshold <= 1 for threshold in asdict(card.thresholds).values()):
        raise damaged(folder, "a threshold is not between 0 and 1")
    if not math.isfinite(card.calibration.slope + card.calibration.intercept):
        raise damaged(folder, "its calibration is not a number")
    if card.role not in ROLES:
        raise damaged(folder, f"its role is {card.role!r}")
    if card.layout not in LAYOUTS:
        raise CaveatError(
            f"the detector {folder} was fitted on the prompt layout {card.layout}, which needs a newer Caveat"
        )
    return card

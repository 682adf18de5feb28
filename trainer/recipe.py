"""The settings of a fit, and those that each kind of detector gets by default."""

from dataclasses import asdict, dataclass, replace

from caveat.core.detectors.card import COMPLETION, REVIEW, Estimator
from caveat.core.features.names import FEATURES, PREDICTING_STATES, PUBLISHED, RIVALS, STATISTICS, TEXT

ESTIMATORS = ("linear", "mlp", "transformer")
SLIPS = "slips"  # for review alone, and not among those that are compared


@dataclass(frozen=True)
class Hyperparameters:
    width: int = 64
    depth: int = 1
    members: int = 2
    components: int = 64  # of each inner feature
    epochs: int = 10
    batch: int = 64
    learning_rate: float = 2e-3
    weight_decay: float = 0.05
    state_decay: float = 10.0  # Hidden states are many, and easily fitted to noise.
    dropout: float = 0.1
    token_weight: float = 0.5
    positive_weight: float = 1.0

    def __repr__(self) -> str:
        """The names of a data set's cached searches and scores are digests of this very text."""
        return f"Recipe({', '.join(f'{name}={value!r}' for name, value in asdict(self).items())})"

    def estimator(self, kind: str) -> Estimator:
        return Estimator(kind, self.width, 1 if kind.endswith("linear") else self.members, self.depth)


_PUBLISHED = Hyperparameters(
    members=1,
    components=48,
    epochs=8,
    batch=16,
    learning_rate=1e-3,
    weight_decay=0.1,
    dropout=0.3,
    token_weight=0,
)
RECIPES = {
    **dict.fromkeys(ESTIMATORS, Hyperparameters()),
    "published-linear": replace(_PUBLISHED, epochs=20),
    "published-mlp": _PUBLISHED,
    "published-transformer": replace(_PUBLISHED, width=32, members=2),
    SLIPS: Hyperparameters(
        members=3, components=32, epochs=6, batch=16, learning_rate=3e-3, state_decay=0.05, token_weight=1
    ),
}
DEFAULT_FEATURES = {
    COMPLETION: (PREDICTING_STATES, STATISTICS, TEXT),
    REVIEW: ("lookback", STATISTICS, TEXT, RIVALS),
}
# The comparison's default sets: each feature alone, the published best, the published six, and all.
COLUMNS = (
    *((name,) for name in (*PUBLISHED, PREDICTING_STATES)),
    PUBLISHED[:3],
    PUBLISHED,
    FEATURES,
)


def kind_of(estimator: str, role: str) -> str:
    """A completion's lines are scored as they end, and from their probability on. Others need not be."""
    return estimator if role == COMPLETION or estimator == SLIPS else f"published-{estimator}"


def refining(kind: str) -> Hyperparameters:
    hyperparameters = RECIPES[kind]
    return replace(
        hyperparameters,
        epochs=4,
        batch=min(hyperparameters.batch, 32),
        learning_rate=3e-4,
        weight_decay=0.0,
        state_decay=0.0,
    )


@dataclass(frozen=True)
class DetectorSpec:
    """What the user asks for. With none of it, the current detector is refined, which takes far less data."""

    estimator: str | None = None
    features: tuple[str, ...] = ()
    trials: int = 0

    @property
    def is_new(self) -> bool:
        return self != DetectorSpec()

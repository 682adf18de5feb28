"""The hyperparameters of a fit, and the table of estimators. The command line imports it, so no torch."""

from dataclasses import dataclass, replace

from caveat.core.detectors.card import COMPLETION, DEFECT, Estimator
from caveat.core.features.names import DEFECT_FEATURES, PREDICTING_STATES, STATISTICS, TEXT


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


@dataclass(frozen=True)
class EstimatorKind:
    """All that the trainer knows of one of the networks in core/detectors."""

    name: str  # in a card
    option: str  # as --estimator spells it
    role: str  # A completion detector scores each line as it ends, and a defect detector may look further.
    defaults: Hyperparameters
    searched: tuple[str, ...]  # the hyperparameters that --search varies
    ensemble: bool = True  # several members are averaged
    starts_at_base_rate: bool = False

    def estimator(self, hyperparameters: Hyperparameters) -> Estimator:
        members = hyperparameters.members if self.ensemble else 1
        return Estimator(self.name, hyperparameters.width, members, hyperparameters.depth)


SLIPS = "slips"  # the estimator for mutations: for defects alone, and not among those that are compared
ESTIMATORS = ("linear", "mlp", "transformer")  # the other options

_OPTIMISER = ("learning_rate", "weight_decay", "positive_weight", "epochs")
_NETWORK = (*_OPTIMISER, "width", "dropout")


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
_MUTATIONS = Hyperparameters(
    members=3, components=32, epochs=6, batch=16, learning_rate=3e-3, state_decay=0.05, token_weight=1
)
_DEFECTS = replace(
    _MUTATIONS, components=96, learning_rate=1.5e-3, state_decay=1.0, dropout=0.2, token_weight=0.7
)
KINDS = {
    kind.name: kind
    for kind in (
        EstimatorKind("linear", "linear", COMPLETION, Hyperparameters(), _OPTIMISER, ensemble=False),
        EstimatorKind("mlp", "mlp", COMPLETION, Hyperparameters(), _NETWORK),
        EstimatorKind("transformer", "transformer", COMPLETION, Hyperparameters(), _NETWORK),
        EstimatorKind(
            "published-linear",
            "linear",
            DEFECT,
            replace(_PUBLISHED, epochs=20),
            _OPTIMISER,
            ensemble=False,
            starts_at_base_rate=True,
        ),
        EstimatorKind("published-mlp", "mlp", DEFECT, _PUBLISHED, _NETWORK, starts_at_base_rate=True),
        EstimatorKind(
            "published-transformer",
            "transformer",
            DEFECT,
            replace(_PUBLISHED, width=32, members=2),
            (*_NETWORK, "depth"),
            starts_at_base_rate=True,
        ),
        EstimatorKind(SLIPS, SLIPS, DEFECT, _MUTATIONS, _NETWORK),
        EstimatorKind("defects", "defects", DEFECT, _DEFECTS, _NETWORK),
    )
}
DEFAULT_FEATURES = {
    COMPLETION: (PREDICTING_STATES, STATISTICS, TEXT),
    DEFECT: DEFECT_FEATURES,
}


def kind_for(option: str | None, role: str) -> EstimatorKind:
    """Without an option, the role's default."""
    wanted = (option or "transformer", role) if role == COMPLETION else (option or "defects", DEFECT)
    return next(kind for kind in KINDS.values() if (kind.option, kind.role) == wanted)


def refinement_of(name: str) -> Hyperparameters:
    """For going on from a detector of the kind that a card names."""
    defaults = KINDS[name].defaults
    return replace(
        defaults,
        epochs=4,
        batch=min(defaults.batch, 32),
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

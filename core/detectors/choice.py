"""Load a stored detector, and give a loaded model its detector for a role."""

from pathlib import Path

from safetensors import SafetensorError

from caveat.core.detectors import store
from caveat.core.detectors.card import COMPLETION, MODEL, OTHERS
from caveat.core.detectors.detector import Detector, numpy_scorer
from caveat.core.detectors.files import damaged, read_card, read_weights
from caveat.core.detectors.scorers import SCORERS
from caveat.core.errors import CaveatError, first_line
from caveat.core.features.names import PREDICTING_STATES, RIVALS
from caveat.core.llm.model import Model


def load_detector(folder: Path, author: str = OTHERS) -> Detector:
    """`author` chooses between the two of a defect detector."""
    card = read_card(folder, author)
    try:
        weights = read_weights(folder, author)
        if card.estimator.kind in SCORERS:
            scorer = numpy_scorer(card, weights)
        else:  # torch takes seconds to import.
            from caveat.core.detectors.networks.trainable import TrainableDetector

            scorer = TrainableDetector.with_weights(card, weights).score
        detector = Detector(card, weights, scorer, folder.name)
        detector.check_shapes()
    except (SafetensorError, RuntimeError, LookupError, AssertionError, ValueError, TypeError) as error:
        raise damaged(folder, f"its card does not describe its weights ({first_line(error)})") from error
    return detector


def detector_for(
    model: Model,
    name: str | None,
    role: str = COMPLETION,
    path: str | Path | None = None,
    author: str = OTHERS,
) -> Detector:
    """The named detector, or the one that is active at the path. One for another model or role is refused."""
    folder = store.find(name) if name else store.active(model.identity, role, path)
    if folder is None:
        raise CaveatError(f"no detector of the role {role} is chosen")
    card = store.checked(folder, model.identity, author)
    if card.purpose != role:
        raise CaveatError(f"the detector {folder.name} has the role {card.purpose}, and this needs {role}")
    layers, size = card.features.layers, card.features.state_size
    in_range = len(set(layers) & set(range(1, model.backend.depth + 1))) == len(layers)
    states_alone = set(card.features.inner) <= {PREDICTING_STATES}
    if (role, card.author) == (COMPLETION, MODEL) and RIVALS in card.features.inner:
        raise damaged(folder, f"it reads {RIVALS}, which a completion does not have")
    if card.belief:
        in_range &= (card.layers[-1], card.belief.width) == (model.backend.depth, model.backend.width)
    if (spec := card.function) and spec.layers:
        in_range &= (spec.layers, spec.width) == (model.function_layers, model.backend.width)
    if not in_range or (states_alone and size != len(layers) * model.backend.width):
        raise damaged(folder, f"it reads hidden states that {model.identity.name} does not have")
    return load_detector(folder, author)

"""Give a loaded model its detector for a role."""

from pathlib import Path

from caveat.core.detectors import store
from caveat.core.detectors.card import COMPLETION, DEFECT, damaged
from caveat.core.detectors.detector import Detector, load_detector
from caveat.core.errors import CaveatError
from caveat.core.features.names import DEFECT_FEATURES, PREDICTING_STATES, RIVALS
from caveat.core.llm.model import Model


def detector_for(
    model: Model, name: str | None, role: str = COMPLETION, path: str | Path | None = None
) -> Detector:
    """The named detector, or the one that is active at the path. One for another model or role is refused."""
    folder = store.find(name) if name else store.active(model.identity, role, path)
    card = store.checked(folder, model.identity)
    if card.role != role:
        raise CaveatError(f"the detector {folder.name} has the role {card.role}, and this needs {role}")
    layers, size = card.features.layers, card.features.state_size
    in_range = len(set(layers) & set(range(1, model.backend.depth + 1))) == len(layers)
    states_alone = set(card.features.inner_names) <= {PREDICTING_STATES}
    if role == DEFECT and (other := set(card.features.inner_names) - set(DEFECT_FEATURES)):
        raise damaged(folder, f"it reads {min(other)}, which a defect detector cannot")
    if role == COMPLETION and RIVALS in card.features.inner_names:
        raise damaged(folder, f"it reads {RIVALS}, which a completion does not have")
    if card.belief:
        in_range &= (card.layers[-1], card.belief.width) == (model.backend.depth, model.backend.width)
    if not in_range or (states_alone and size != len(layers) * model.backend.width):
        raise damaged(folder, f"it reads hidden states that {model.identity.name} does not have")
    return load_detector(folder)

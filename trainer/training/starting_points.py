"""Stored detectors as torch modules, to train on from."""

from pathlib import Path

from caveat.core.detectors.card import COMPLETION, OTHERS
from caveat.core.detectors.choice import detector_for, load_detector
from caveat.core.detectors.networks.trainable import TrainableDetector
from caveat.core.llm.model import Model

# Fitted on planted slips by recipes/fit_shipped.py. A new defect detector for others' code starts from it.
PRETRAINED = Path(__file__).with_name("pretrained")


def load_trainable(folder: Path, author: str = OTHERS) -> TrainableDetector:
    return TrainableDetector.of(load_detector(folder, author))


def trainable_for(
    model: Model, name: str | None, role: str = COMPLETION, path: Path | None = None, author: str = OTHERS
) -> TrainableDetector:
    return TrainableDetector.of(detector_for(model, name, role, path, author))

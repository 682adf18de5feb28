"""Stored detectors as a test wants them."""

from dataclasses import replace

from caveat.core.detectors.card import DEFECT, MODEL, OTHERS
from caveat.core.detectors.choice import detector_for, load_detector
from caveat.core.detectors.store import SHIPPED
from caveat.core.pipelines.scored_lines import Detectors
from caveat.core.records import Thresholds


def save_detector(detector, folder, companion=None):
    from caveat.core.detectors.networks.trainable import TrainableDetector

    TrainableDetector.of(detector).save(folder, companion and TrainableDetector.of(companion))
    return folder


def shipped_detectors(model, author=MODEL):
    return Detectors(detector_for(model, None), detector_for(model, None, DEFECT, author=author))


def flagging_from(threshold, folder):
    """The generic defect detector, with one threshold for every sensitivity."""
    both = (load_detector(SHIPPED / "generic-defect", author) for author in (OTHERS, MODEL))
    thresholds = Thresholds(threshold, threshold, threshold)
    others, own = (replace(one, card=replace(one.card, thresholds=thresholds)) for one in both)
    return save_detector(others, folder, own)

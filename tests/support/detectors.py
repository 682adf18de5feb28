"""Stored detectors as a test wants them."""

from dataclasses import replace

from caveat.core.detectors.detector import load_detector
from caveat.core.detectors.store import SHIPPED
from caveat.core.records import Thresholds


def save_detector(detector, folder):
    from caveat.core.detectors.networks.trainable import TrainableDetector

    TrainableDetector.of(detector).save(folder)
    return folder


def flagging_from(threshold, folder):
    """A review detector that decides the flags, as those of the first release do."""
    detector = load_detector(SHIPPED / "generic-review")
    card = replace(detector.card, thresholds=Thresholds(threshold, threshold, threshold), decides_flags=True)
    return save_detector(replace(detector, card=card), folder)

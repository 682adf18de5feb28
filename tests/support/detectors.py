"""A review detector with the threshold that a test wants."""

from dataclasses import replace

from caveat.core.detectors.detector import load_detector
from caveat.core.detectors.store import SHIPPED
from caveat.core.records import Thresholds


def flagging_from(threshold, folder):
    detector = load_detector(SHIPPED / "generic-review")
    detector.card = replace(detector.card, thresholds=Thresholds(threshold, threshold, threshold))
    detector.save(folder)
    return folder

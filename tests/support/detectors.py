"""Stored detectors as a test wants them."""

from dataclasses import replace

import numpy as np

from caveat.core.detectors.card import DEFECT, MODEL, OTHERS, Calibration
from caveat.core.detectors.choice import detector_for, load_detector
from caveat.core.detectors.files import write_detector
from caveat.core.detectors.probes import Probe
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


def judging_functions(folder, weights=(), bias=0.0, thresholds=(0.9, 0.8, 0.6), is_sure=False):
    """The generic detector of functions, with these weights for a function's features, and no others."""
    parts = []
    for author in (OTHERS, MODEL):
        detector = load_detector(SHIPPED / "generic-functions", author)
        probes, none = detector.probes, np.zeros(0)
        values = np.array([dict(weights).get(name, 0.0) for name in probes.spec.values])
        probes = replace(
            probes,
            failure=Probe(values, none, np.array([bias])),
            agreement=Probe(0 * values, none, np.array([1.0 if is_sure else -1.0])),
        )
        marks = thresholds if author == MODEL else (1.0, 1.0, thresholds[-1])
        spec = replace(probes.spec, calibration=Calibration())
        parts.append(
            (
                replace(detector.card, function=spec, thresholds=Thresholds(*marks)),
                detector.weights | probes.weights,
            )
        )
    write_detector(folder, parts)
    return folder

"""Check that a new detector has not been spoilt for everyday code: Python's standard library."""

import sysconfig
from dataclasses import replace
from itertools import islice
from pathlib import Path

from caveat.core.detectors.card import DEFECT
from caveat.core.detectors.networks.trainable import TrainableDetector
from caveat.trainer.data.dataset import read_manifest
from caveat.trainer.data.splits import shuffled
from caveat.trainer.evaluation.measurement import measure
from caveat.trainer.features.examples import examples
from caveat.trainer.features.lines import lines_of
from caveat.trainer.features.shards import spec_for
from caveat.trainer.runtime.budget import UNLIMITED, Budget
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.code.build import build_dataset
from caveat.trainer.sources.code.cuts import passages
from caveat.trainer.sources.code.folder import SourceFile
from caveat.trainer.sources.dispatch import workspace_for
from caveat.trainer.sources.mutations.build import build_with_mutations

_SOURCE = "standard library"
_PASSAGES, _LINES_A_PASSAGE = 6, 50
_NOISE = 0.02  # of Brier skill: two equal detectors differ by about this much on so few lines


def holds_on_ordinary_code(
    new: TrainableDetector, current: TrainableDetector, runner: Runner, budget: Budget = UNLIMITED
) -> bool:
    """On the model's completions there; for defects, on mutations. Each model reads them once."""
    library, model, role = Path(sysconfig.get_path("stdlib")), runner.model, new.card.role
    names = shuffled([path.name for path in library.glob("[a-z]*.py")])
    files = [SourceFile(library / name, name, name, "test") for name in names]
    folder = workspace_for(library, model.identity.fingerprint + role)
    quietly = replace(
        runner,
        load=lambda name: model,
        progress=lambda stage, done, total: runner.progress("Checking on ordinary code", done, total),
        warn=lambda message: None,
    )
    if role == DEFECT:
        build_with_mutations(files, {"test": _PASSAGES * _LINES_A_PASSAGE}, _SOURCE, folder, quietly.warn)
    else:
        chosen = islice(passages(files, quietly.warn), _PASSAGES)
        build_dataset(list(chosen), _SOURCE, quietly, folder, budget.share(0.75))
    counts = read_manifest(folder).splits["test"]
    if not 0 < counts.get("hallucinated", 0) < counts.get("lines", 0):
        return True
    ordinary = examples(folder, spec_for((), model, new, current), quietly, budget.share(0.85))["test"]
    lines = lines_of(ordinary)
    after, before = (measure(detector, ordinary, lines)["brier_skill"] for detector in (new, current))
    return bool(after >= before - _NOISE)

"""Check that a new completion detector has not been spoilt for everyday code: Python's standard library."""

import sysconfig
from itertools import islice
from pathlib import Path

from caveat.core.detectors.detector import Detector
from caveat.trainer.build import build_dataset
from caveat.trainer.cuts import passages
from caveat.trainer.dataset import read_manifest
from caveat.trainer.examples import examples
from caveat.trainer.fitting import wanted_for
from caveat.trainer.folder import SourceFile, shuffled
from caveat.trainer.lines import lines_of
from caveat.trainer.metrics import measure
from caveat.trainer.preparing import workspace_for
from caveat.trainer.runner import Runner

_PASSAGES = 6
_NOISE = 0.02  # of Brier skill: two equal detectors differ by about this much on so few lines


def holds_on_ordinary_code(new: Detector, current: Detector, runner: Runner) -> bool:
    """The completions are generated once for each model."""
    library, model = Path(sysconfig.get_path("stdlib")), runner.model
    names = shuffled([path.name for path in library.glob("[a-z]*.py")])
    files = [SourceFile(library / name, name, name, "test") for name in names]
    folder = workspace_for(library, model.identity.fingerprint)
    quietly = Runner(
        runner.name,
        lambda name: model,
        lambda stage, done, total: runner.progress("Checking on ordinary code", done, total),
        cluster=runner.cluster,
    )
    build_dataset(
        list(islice(passages(files, lambda reason: None), _PASSAGES)), "standard library", quietly, folder
    )
    counts = read_manifest(folder).splits["test"]
    if not 0 < counts.get("hallucinated", 0) < counts.get("lines", 0):
        return True
    ordinary = examples(folder, wanted_for((), model, new, current), quietly)["test"]
    lines = lines_of(ordinary)
    after, before = (measure(detector, ordinary, lines)["brier_skill"] for detector in (new, current))
    return bool(after >= before - _NOISE)

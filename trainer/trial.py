"""Try a model beside the one in use, on the user's own project and machine, and recommend one."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from caveat.core.context.projects import Projects
from caveat.core.detectors import store
from caveat.core.detectors.card import COMPLETION, DEFECT, MODEL
from caveat.core.detectors.choice import detector_for, load_detector
from caveat.core.detectors.detector import Detector
from caveat.core.detectors.networks.trainable import TrainableDetector
from caveat.core.errors import CaveatError
from caveat.core.features.names import PREDICTING_STATES
from caveat.core.files.policy import Policy
from caveat.core.pipelines.completion import Completer
from caveat.core.pipelines.scored_lines import Detectors
from caveat.core.pipelines.windows import Windows
from caveat.core.progress import ignore_warning, never, silent
from caveat.core.prompt.layouts import LAYOUTS
from caveat.core.requests import Request, Scope
from caveat.trainer.data.dataset import TooLittle, check_labels, open_for_writing
from caveat.trainer.data.splits import SPLITS, in_split_turns
from caveat.trainer.evaluation import guard
from caveat.trainer.evaluation.measurement import gain_over, record_on_card
from caveat.trainer.evaluation.replay import Replay, replays
from caveat.trainer.evaluation.typist import Typing
from caveat.trainer.features.examples import examples
from caveat.trainer.features.shards import spec_for
from caveat.trainer.runtime.budget import UNLIMITED, Budget
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.code.build import build_dataset, generate
from caveat.trainer.sources.code.cuts import Passage
from caveat.trainer.sources.code.folder import record_sources
from caveat.trainer.sources.code.plan import FEWEST_COMPLETIONS, plan
from caveat.trainer.sources.dispatch import workspace_for
from caveat.trainer.training.detectors import refine

_CUTS_A_MINUTE = 1500  # more than a processor can complete with two models
_GENERATING_SHARE = 0.7  # of the budget
_TIMED_PAUSES = 15
_CLEAR = 0.9  # the share of resamples in which a difference must hold
_TOO_SLOW = 500.0  # milliseconds: a typist has gone on by then
_TOO_SLOW_TO_READ = 15.0  # seconds for a new place, in which suggestions come without snippets
_FEWEST_PASSAGES = 4  # Fewer agree by chance too often.


@dataclass(frozen=True)
class Figures:
    name: str
    detector: str
    exact_lines: float  # of those that it wrote from their start
    characters_saved: float
    suggestions_right: float
    milliseconds: float  # the median for a suggestion, once the prompt is read
    seconds_to_read: float  # a new prompt


@dataclass(frozen=True)
class Trial:
    models: tuple[Figures, Figures]  # the one in use first
    passages: int
    lines: int
    recommended: str
    calibrated: str | None  # the name of the detector that the tried model now has
    summary: str


@dataclass(frozen=True)
class _Entry:
    runner: Runner
    detector: Detector
    passages: list[Passage]
    dataset: Path


def _entry(
    runner: Runner, detector: str | None, project: Path, exclude: tuple[str, ...], planned: list[Passage]
) -> _Entry:
    model = runner.model
    served = detector_for(model, store.named_for(COMPLETION, detector))
    # The trial's traces hold no other features, and are of today's layout.
    if set(served.card.features.inner) - {PREDICTING_STATES} or not LAYOUTS[served.card.layout].uses_project:
        served = load_detector(store.shipped_for(model.identity, COMPLETION))
    passages = list(
        in_split_turns({split: iter([p for p in planned if p.split == split]) for split in SPLITS})
    )
    quiet = replace(runner, load=lambda name: model, progress=silent, warn=ignore_warning)
    with open_for_writing(
        dataset := workspace_for(project, f"trial {model.identity.fingerprint}"), project.name
    ):
        record_sources(dataset, project, exclude)
    return _Entry(quiet, served, passages, dataset)


def _timed(entry: _Entry, project: Path, exclude: tuple[str, ...]) -> tuple[float, float]:
    """As while typing the first passage."""
    passage = entry.passages[0]
    detectors = Detectors(entry.detector, detector_for(entry.runner.model, None, DEFECT, author=MODEL))
    completer = Completer(entry.runner.model, detectors, Windows(projects := Projects(ignore_warning)))
    scope, seconds = Scope(str(project / passage.path), str(project), True, exclude), []
    projects.project(scope, passage.language, wait=True)
    for cut in passage.cuts[: _TIMED_PAUSES + 1]:
        typed = passage.above + passage.text[passage.start : cut.offset]
        text = typed + cut.right + passage.below
        request = Request(
            text, len(typed), passage.language, gate=True, interactive=True, scope=scope, partial=True
        )
        began = time.perf_counter()
        completer.complete(request, never)
        seconds.append(time.perf_counter() - began)
    return 1000 * float(np.median(seconds[1:] or seconds)), seconds[0]


def _line_starts(played: Sequence[Replay]) -> list[bool]:
    """For each line, whether the model wrote it exactly from its start."""
    return [
        bool(sample.lines) and sample.lines[0].exact
        for replay in played
        for sample in replay.row.samples
        if not replay.row.text[: sample.offset].rpartition("\n")[2].strip()
    ]


def _calibrated(entry: _Entry, project: Path) -> tuple[str | None, str]:
    """Refine the tried model's detector on its own lines, and keep that if the held-out lines agree."""
    model, current = entry.runner.model, TrainableDetector.of(entry.detector)
    if (current.card.data.get("model") or {}).get("fingerprint") == model.identity.fingerprint:
        return None, f"The tried model has a detector of its own already, {current.name}."
    try:
        check_labels(entry.dataset)
        data = examples(entry.dataset, spec_for((), model, current), entry.runner)
        refined = refine(current, data, entry.runner).detector
        record_on_card(refined, data, current.name)
    except TooLittle as error:
        return None, f"The tried model's detector is not calibrated: {error}."
    if not gain_over(current, refined, data["test"]).shown:
        return None, "Calibrating gained nothing, so the tried model keeps its detector."
    if not guard.holds_on_ordinary_code(refined, current, entry.runner):
        return None, "Calibrating spoilt it for ordinary code, so the tried model keeps its detector."
    refined.save(folder := store.new_folder(project, COMPLETION))
    store.activate(folder, model.identity, project)
    return (
        folder.name,
        f"The tried model now has a detector that is calibrated for this project, {folder.name}.",
    )


def recommendation(current: Figures, tried: Figures, gains: Sequence[int]) -> tuple[str, str]:
    """A model's name, and why. `gains` has the characters that the tried one saved more, by passage."""
    totals = np.random.default_rng(0).choice(gains, (2000, len(gains))).sum(1)
    better, worse = (
        len(gains) >= _FEWEST_PASSAGES and (sign * totals > 0).mean() >= _CLEAR for sign in (1, -1)
    )
    slow = tried.milliseconds > max(_TOO_SLOW, 1.25 * current.milliseconds)
    if better and (slow or tried.seconds_to_read > max(_TOO_SLOW_TO_READ, 1.5 * current.seconds_to_read)):
        return current.name, f"{tried.name} saves more typing, but is too slow on this machine to keep up."
    if better:
        return tried.name, "It saves clearly more typing, and is fast enough."
    if current.milliseconds > _TOO_SLOW >= tried.milliseconds:
        return tried.name, f"{current.name} is too slow on this machine to keep up."
    if worse:
        return current.name, f"{tried.name} saves clearly less typing."
    return current.name, "The difference is not clear on so few lines; a longer trial may tell."


def try_model(
    name: str, project: Path, exclude: tuple[str, ...], detector: str | None, minutes: float, runner: Runner
) -> Trial:
    """The runner has the model in use. Both write the same passages in turn, while the time lasts."""
    Policy(exclude, Path.cwd()).require(project)
    limit = max(round(_CUTS_A_MINUTE * minutes), FEWEST_COMPLETIONS)
    planned = plan(project, limit, exclude, runner.warn)  # Too little code should cost no download.
    other = replace(runner, name=name)
    if other.model.identity.fingerprint == runner.model.identity.fingerprint:
        raise CaveatError(f"{name} is the model in use: name another to compare it with")
    budget = Budget.of(minutes)
    entries = (
        _entry(runner, detector, project, exclude, planned),
        _entry(other, None, project, exclude, planned),
    )
    runner.progress("Trying", budget.seconds - budget.left, budget.seconds)
    times = [_timed(entry, project, exclude) for entry in entries]

    generating, count = budget.share(_GENERATING_SHARE), 0
    most = min(len(entry.passages) for entry in entries)
    while count < most and (generating.left or count < _FEWEST_PASSAGES):
        for entry in entries:
            runner.progress("Trying", budget.seconds - budget.left, budget.seconds)
            with open_for_writing(entry.dataset, project.name):
                generate([entry.passages[count]], entry.runner.cache(entry.dataset), entry.runner, UNLIMITED)
        count += 1

    figures, saved, exact = [], [], list[bool]()
    for entry, timed in zip(entries, times, strict=True):
        runner.progress("Trying", budget.seconds - budget.left, budget.seconds)
        build_dataset(entry.passages[:count], project.name, entry.runner, entry.dataset)
        played = [
            replay
            for split in SPLITS
            for replay in replays(entry.dataset, split, entry.detector, entry.runner)
        ]
        typings, exact = [replay.typed() for replay in played], _line_starts(played)
        total, names = sum(typings, Typing()), (entry.runner.model.identity.name, entry.detector.name)
        figures.append(
            Figures(*names, sum(exact) / max(len(exact), 1), total.share_saved, total.share_right, *timed)
        )
        saved.append([typing.saved for typing in typings])
    calibrated, about_detector = _calibrated(entries[1], project)
    recommended, why = recommendation(figures[0], figures[1], np.subtract(saved[1], saved[0]).tolist())
    advice = f"Keep {recommended}." if recommended == figures[0].name else f"Switch to {recommended}."
    return Trial(
        (figures[0], figures[1]),
        count,
        len(exact),
        recommended,
        calibrated,
        f"{advice} {why} {about_detector}",
    )

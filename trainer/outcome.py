"""What a training run is asked for, and what it says of each detector that it has fitted."""

import shlex
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from caveat.core.belief.sampling import Sampling
from caveat.trainer.evaluation.gain import Gain
from caveat.trainer.training.config import DetectorSpec


@dataclass(frozen=True)
class TrainArgs:
    source: Path
    spec: DetectorSpec
    role: str | None = None  # by default, each that the source can train
    detector: str | None = None  # to start from and to beat, in place of the active one of its role
    limit: int | None = None
    built: bool = False  # the source is a data set, so the limit is still to be applied
    sampling: Sampling | None = None  # None to leave the belief classifier as it is
    project: Path | None = None  # that the new detector is for; None for everywhere


@dataclass(frozen=True)
class Outcome:
    name: str
    role: str
    active: bool
    summary: str
    metrics: dict[str, Any]
    previous: dict[str, Any]  # the name of the detector that was in use, and its metrics on the same lines
    search: dict[str, Any] | None
    belief: dict[str, Any] | None  # the classifier's metrics
    gain: dict[str, Any]
    verdict: str  # the summary without its command
    project: str | None


def _verdict(name: str, current: str, gain: Gain, sound: bool, project: Path | None) -> str:
    if gain.shown and sound:
        return f"{name} is better than {current} ({gain.in_words}), and is now in use" + (
            f" in {project}." if project else "."
        )
    if gain.shown:
        return f"{current} stays in use: {name} is better on these lines, but is worse on ordinary code."
    if not gain.beats_chance:
        advice = "these labels show no clear pattern, so more of them or another source would help"
    elif gain.value > 0:
        advice = "more data or more time would tell a small gain from chance"
    else:
        advice = "code that differs more from what it was fitted on would help"
    return f"Nothing was gained ({gain.in_words}), so {current} stays in use; {advice}."


def outcome_of(
    name: str,
    role: str,
    active: bool,
    gain: Gain,
    metrics: dict[str, Any],
    previous: dict[str, Any],
    project: Path | None,
) -> Outcome:
    verdict = _verdict(name, previous["name"], gain, active, project)
    command = ["caveat", "detectors", "use", previous["name"] if active else name]
    command += ["--project", str(project)] if project else []
    summary = f"{verdict} To {'go back' if active else 'switch anyway'}: {shlex.join(command)}"
    where = str(project) if project else None
    return Outcome(name, role, active, summary, metrics, previous, None, None, asdict(gain), verdict, where)

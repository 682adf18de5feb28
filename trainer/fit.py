"""Fit a detector's weights and its calibration, from nothing or from another detector."""

import copy
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pad_sequence

from caveat.core.detectors.card import Calibration, Card, Estimator, Features
from caveat.core.detectors.detector import Detector, Scale
from caveat.core.detectors.estimators import Inputs, batched
from caveat.core.llm.identity import ModelIdentity
from caveat.core.progress import Progress
from caveat.trainer.examples import UNKNOWN, Example


@dataclass(frozen=True)
class Recipe:
    width: int = 64
    members: int = 2
    components: int = 64
    epochs: int = 10
    batch: int = 64
    learning_rate: float = 2e-3
    weight_decay: float = 0.05
    state_decay: float = 10.0  # Hidden states are many, and easily fitted to noise.
    token_weight: float = 0.5


REFINING = Recipe(epochs=4, batch=32, learning_rate=3e-4, weight_decay=0.0, state_decay=0.0)
_PROBED_TOKENS = 40_000


@dataclass(frozen=True)
class _Batch:
    places: list[int]
    inputs: Inputs
    lines: torch.Tensor
    tokens: torch.Tensor


def _batches(detector: Detector, examples: Sequence[Example], size: int) -> list[_Batch]:
    """Completions of like length go together, so that little is padding."""
    chance = random.Random(0)
    order = sorted(
        range(len(examples)), key=lambda i: len(examples[i].token_targets) * chance.uniform(1, 1.5)
    )
    batches = []
    for start in range(0, len(order), size):
        places = order[start : start + size]
        chosen = [examples[place] for place in places]
        lines = pad_sequence([one.line_targets for one in chosen], batch_first=True, padding_value=UNKNOWN)
        tokens = pad_sequence([one.token_targets for one in chosen], batch_first=True, padding_value=UNKNOWN)
        batches.append(
            _Batch(places, batched([detector.inputs(one.reading) for one in chosen]), lines, tokens)
        )
    return batches


def _loss(scores: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    known = targets != UNKNOWN
    return F.binary_cross_entropy_with_logits(scores[known], targets[known], reduction="sum")


def _set_scale(scale: Scale, values: torch.Tensor) -> None:
    spread = values.std(0, correction=0)
    scale.mean, scale.spread = values.mean(0), torch.where(spread > 1e-4, spread, 1.0)


def untrained(
    train: Sequence[Example], kind: str, model: ModelIdentity | None, layers: tuple[int, ...], recipe: Recipe
) -> Detector:
    """A detector with its scales and its basis taken from the data. Without `layers` it reads no states."""
    torch.manual_seed(0)
    first = train[0].reading
    size = first.states.shape[1] if layers else 0
    tokens = torch.cat([example.reading.tokens.values for example in train])
    # A basis of more components than the data can tell apart would only be noise.
    components = min(recipe.components, size, len(tokens) // 50)
    features = Features(first.tokens.names, first.lines.names, layers, size, components)
    members = 1 if kind == "linear" else recipe.members
    detector = Detector(Card(model, features, Estimator(kind, recipe.width, members)))
    _set_scale(detector.token_scale, tokens)
    _set_scale(detector.line_scale, torch.cat([example.reading.lines.values for example in train]))
    if components:
        stride = -(-len(tokens) // _PROBED_TOKENS)
        states = torch.cat([example.reading.states for example in train[::stride]]).float()
        _set_scale(detector.state_scale, states)
        states = detector.state_scale(states)
        variances, directions = torch.linalg.eigh(states.T @ states / len(states))
        # Halfway to whitening: weak directions get a voice, and strong ones keep the louder.
        basis = directions[:, -components:] * variances[-components:].clamp(min=1e-3) ** -0.25 / 2
        detector.basis = basis.half().float()  # as it will be stored
    return detector


def _epochs(
    member: nn.Module, train: list[_Batch], validation: list[_Batch], recipe: Recipe, seed: int
) -> Iterator[None]:
    """Train one member, pausing after each epoch. It ends with the weights that validated best."""
    groups = [
        {
            "params": [parameter],
            "weight_decay": recipe.state_decay if "states" in name else recipe.weight_decay,
        }
        for name, parameter in member.named_parameters()
    ]
    optimiser = torch.optim.AdamW(groups, recipe.learning_rate, fused=True)
    steps = max(recipe.epochs * len(train), 20)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, recipe.learning_rate, steps, pct_start=0.15)
    chance = random.Random(seed)

    @torch.no_grad()
    def checkpoint() -> tuple[float, dict[str, torch.Tensor]]:
        member.eval()
        loss = sum(float(_loss(member(batch.inputs)[0], batch.lines)) for batch in validation)
        return loss, copy.deepcopy(member.state_dict())

    best = checkpoint()
    for _ in range(recipe.epochs):
        member.train()
        for batch in chance.sample(train, len(train)):
            lines, tokens = member(batch.inputs)
            loss = _loss(lines, batch.lines) + recipe.token_weight * _loss(tokens, batch.tokens)
            optimiser.zero_grad()
            (loss / recipe.batch).backward()
            nn.utils.clip_grad_norm_(member.parameters(), 2.0)
            optimiser.step()
            schedule.step()
        best = min(best, checkpoint(), key=lambda candidate: candidate[0])
        yield
    member.load_state_dict(best[1])


@torch.no_grad()
def scores(detector: Detector, examples: Sequence[Example]) -> torch.Tensor:
    """The uncalibrated score of every labelled line, in the examples' order."""
    found: dict[int, torch.Tensor] = {}
    for batch in _batches(detector, examples, 128):
        for place, row, targets in zip(batch.places, detector(batch.inputs)[0], batch.lines, strict=True):
            found[place] = row[targets != UNKNOWN]
    return torch.cat([found[place] for place in range(len(examples))])


def _calibration(scores: torch.Tensor, targets: torch.Tensor, prior: Calibration) -> Calibration:
    """Platt scaling, drawn towards `prior` so that a few validation lines cannot carry it far."""
    start = torch.tensor([prior.slope, prior.intercept])
    line = start.clone().requires_grad_()
    optimiser = torch.optim.LBFGS([line], max_iter=100, line_search_fn="strong_wolfe")

    def objective() -> torch.Tensor:
        optimiser.zero_grad()
        loss = _loss(line[0] * scores + line[1], targets) + 20 * (line - start).square().sum()
        loss.backward()
        return loss

    optimiser.step(objective)
    return Calibration(*(round(value, 5) for value in line.tolist()))


def fit(
    start: Detector,
    train: Sequence[Example],
    validation: Sequence[Example],
    recipe: Recipe,
    progress: Progress,
) -> Detector:
    detector = copy.deepcopy(start)
    torch.manual_seed(0)
    batches, held_out = _batches(detector, train, recipe.batch), _batches(detector, validation, 128)
    for number, member in enumerate(detector.members):
        for epoch, _ in enumerate(_epochs(member, batches, held_out, recipe, number), 1):
            progress("Fitting", number * recipe.epochs + epoch, len(detector.members) * recipe.epochs)
    targets = torch.cat([example.line_targets for example in validation])
    calibration = _calibration(
        scores(detector, validation), targets[targets != UNKNOWN], start.card.calibration
    )
    detector.card = replace(detector.card, calibration=calibration)
    return detector

"""Fit a detector's weights and its calibration, from nothing or from another detector."""

import copy
import math
import random
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from scipy.special import expit, logit
from torch import nn

from caveat.core.detectors.card import DEFECT, MODEL, Calibration, Card
from caveat.core.detectors.networks.trainable import TrainableDetector
from caveat.core.progress import Progress, silent
from caveat.core.records import SENSITIVITIES, Thresholds
from caveat.trainer.data.rows import WORKING
from caveat.trainer.features.examples import SUSPECT, UNKNOWN
from caveat.trainer.runtime.budget import UNLIMITED, Budget
from caveat.trainer.runtime.overall import FITTING
from caveat.trainer.training.batches import Batches
from caveat.trainer.training.config import Hyperparameters
from caveat.trainer.training.false_alarms import (
    BROKEN_LINES,
    check_levels,
    levels_by_quantiles,
    own_levels,
    reaches_precision,
)


def _loss(scores: torch.Tensor, targets: torch.Tensor, positive_weight: float = 1.0) -> torch.Tensor:
    known, weight = targets >= 0, torch.tensor(positive_weight)
    return F.binary_cross_entropy_with_logits(
        scores[known], targets[known], reduction="sum", pos_weight=weight
    )


def _line_loss(scores: torch.Tensor, targets: torch.Tensor, positive_weight: float) -> torch.Tensor:
    """Where it is only known that one of some lines is wrong, they are scored together."""
    suspects = targets == SUSPECT
    rows = suspects.any(1) & ~(targets == 1).any(1)
    together = scores[rows].masked_fill(~suspects[rows], -math.inf).logsumexp(1)
    return _loss(scores, targets, positive_weight) + _loss(
        together, torch.ones_like(together), positive_weight
    )


def _epochs(
    member: nn.Module,
    train: Batches,
    validation: Batches,
    hyperparameters: Hyperparameters,
    seed: int,
    budget: Budget,
) -> Iterator[None]:
    """Train one member, pausing after each epoch. It ends with the weights that validated best."""
    for module in member.modules():
        if isinstance(module, nn.Dropout) and module.p:
            module.p = hyperparameters.dropout
    groups = [
        {
            "params": [
                parameter for name, parameter in member.named_parameters() if ("states" in name) == of_states
            ],
            "weight_decay": hyperparameters.state_decay if of_states else hyperparameters.weight_decay,
        }
        for of_states in (False, True)
    ]
    optimiser = torch.optim.AdamW(groups, hyperparameters.learning_rate, fused=True)
    steps = max(hyperparameters.epochs * len(train), 20)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, hyperparameters.learning_rate, steps, pct_start=0.15
    )
    rng = random.Random(seed)

    @torch.no_grad()
    def checkpoint() -> tuple[float, dict[str, torch.Tensor]]:
        member.eval()
        loss = sum(
            float(
                _line_loss(
                    member(batch.inputs)[0] + batch.offsets, batch.lines, hyperparameters.positive_weight
                )
            )
            for batch in validation
        )
        return loss, copy.deepcopy(member.state_dict())

    best = checkpoint()
    for _ in range(hyperparameters.epochs):
        member.train()
        for batch in map(train.__getitem__, rng.sample(range(len(train)), len(train))):
            lines, tokens = member(batch.inputs)
            loss = _line_loss(
                lines + batch.offsets, batch.lines, hyperparameters.positive_weight
            ) + hyperparameters.token_weight * _loss(tokens, batch.tokens)
            optimiser.zero_grad()
            (loss / hyperparameters.batch).backward()
            nn.utils.clip_grad_norm_(member.parameters(), 2.0)
            optimiser.step()
            schedule.step()
        best = min(best, checkpoint(), key=lambda candidate: candidate[0])
        yield
        if not budget.left:
            break
    member.load_state_dict(best[1])


@torch.no_grad()
def line_scores(
    detector: TrainableDetector, batches: Batches
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """For every labelled or suspect line, in order: its example's place, its raw score, and its target."""
    found = []
    for batch in batches:
        known = batch.lines != UNKNOWN
        found.append(
            (
                batch.places[:, None].expand_as(known)[known],
                (detector(batch.inputs)[0] + batch.offsets)[known],
                batch.lines[known],
            )
        )
    places, values, targets = map(torch.cat, zip(*found, strict=True))
    order = places.argsort(stable=True)
    return places[order], values[order], targets[order]


def scores(detector: TrainableDetector, batches: Batches) -> tuple[torch.Tensor, torch.Tensor]:
    """The uncalibrated score and the target of every labelled line, in the examples' order."""
    _, values, targets = line_scores(detector, batches)
    return values[targets >= 0], targets[targets >= 0]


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


def _thresholds(start: Card, detector: TrainableDetector, validation: Batches) -> Thresholds:
    """A defect detector's, by its false alarms on the validation split."""
    places, values, targets = (column.numpy() for column in line_scores(detector, validation))
    working = np.array([origin.domain == WORKING for origin in validation.origins])[places]
    levels = own_levels(values, targets, places) if start.author == MODEL else check_levels(values[working])
    if (
        levels is None and start.weights_sha256
    ):  # With too little to go by, the same scores are flagged as before.
        line = start.calibration
        levels = {
            name: (logit(getattr(start.thresholds, name)) - line.intercept) / line.slope
            for name in SENSITIVITIES
        }
    line, levels = detector.card.calibration, levels or levels_by_quantiles(values[targets == 0])
    thresholds = {
        name: round(float(expit(line.slope * level + line.intercept)), 4) for name, level in levels.items()
    }
    known = (targets == 1) | (working if working.any() else targets == 0)
    for name in () if start.author == MODEL else ("quiet", "balanced"):
        if not reaches_precision(levels[name], values[known], targets[known] == 1, BROKEN_LINES):
            thresholds[name] = 1.0  # What it would have marked is a suspect.
    return Thresholds(**thresholds)


def fit(
    start: TrainableDetector,
    train: Batches,
    validation: Batches,
    hyperparameters: Hyperparameters,
    progress: Progress = silent,
    budget: Budget = UNLIMITED,
) -> TrainableDetector:
    """Each member has an equal share of the budget, and at least one epoch."""
    detector = copy.deepcopy(start)
    torch.manual_seed(0)
    for number, member in enumerate(detector.members):
        share = budget.share(1 / (len(detector.members) - number))
        for epoch, _ in enumerate(_epochs(member, train, validation, hyperparameters, number, share), 1):
            progress(
                FITTING,
                number * hyperparameters.epochs + epoch,
                len(detector.members) * hyperparameters.epochs,
            )
    values, targets = scores(detector, validation)
    prior = start.card.calibration
    prior = replace(prior, intercept=prior.intercept - math.log(hyperparameters.positive_weight))
    detector.card = replace(detector.card, calibration=_calibration(values, targets, prior))
    if detector.card.role == DEFECT:
        detector.card = replace(detector.card, thresholds=_thresholds(start.card, detector, validation))
    return detector

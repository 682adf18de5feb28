"""Make a new detector for some features, with its scales and its basis taken from the data."""

import math
import random
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, takewhile

import torch
import torch.nn.functional as F
from torch import nn

from caveat.core.detectors.card import COMPLETION, DEFECT, Calibration, Card, Features
from caveat.core.detectors.networks.trainable import Scale, TrainableDetector
from caveat.core.errors import CaveatError
from caveat.core.features.line_features import LineFeatures
from caveat.core.features.names import RIVALS, STATISTICS, TEXT
from caveat.core.features.votes import VOTE_GAIN
from caveat.core.llm.identity import ModelIdentity
from caveat.core.llm.ngram_rescoring import COUNTS, OUTCOME
from caveat.core.records import Thresholds
from caveat.trainer.features.examples import Examples, Mixture
from caveat.trainer.training.config import EstimatorKind, Hyperparameters

_PROBED_TOKENS = 8000
_TOKENS_A_COMPONENT = 50  # More components than the data can tell apart would only be noise.
# Where a chunk begins, and how much stands above it, says nothing of a line in a file.
_POSITIONS = ("later", "lines_before", "below_cursor", "context")


def _scale(values: torch.Tensor) -> Scale:
    scale, spread = Scale(values.shape[1]), values.std(0, correction=0) if values.shape[1] else torch.ones(0)
    scale.mean, scale.spread = values.mean(0), torch.where(spread > 1e-4, spread, 1.0)
    return scale


@dataclass(frozen=True)
class _Reduction:
    scale: Scale
    basis: torch.Tensor  # [size, component]


class TrainSample:
    """An even sample of the train split, of a size that does not grow with it."""

    def __init__(self, train: Examples | Mixture) -> None:
        self._train, self.layout, self.author = train, train.layout, train.author
        self._reductions: dict[tuple[str, int], _Reduction] = {}

    @cached_property
    def _share(self) -> float:
        tokens = sum(len(example.line_features.tokens.values) for example in self._train)
        if not tokens:
            raise CaveatError("the train split has no labelled line")
        return _PROBED_TOKENS / tokens

    def _sampled_features(self) -> Iterable[LineFeatures]:
        rng = random.Random(0)
        return (
            example.line_features
            for place, example in enumerate(self._train)
            if rng.random() < self._share or not place
        )

    @cached_property
    def columns(self) -> tuple[LineFeatures, torch.Tensor, torch.Tensor]:
        """Any one example's features, and the values of the tokens' and the lines' columns."""
        first = next(iter(self._sampled_features()))
        tokens, lines = zip(
            *(
                (
                    torch.tensor(line_features.tokens.pick(first.tokens.names)),
                    torch.tensor(line_features.lines.values),
                )
                for line_features in self._sampled_features()
            ),
            strict=True,
        )
        return first, torch.cat(tokens), torch.cat(lines)

    @cached_property
    def log_odds(self) -> float:
        """That a line is wrong."""
        counts = Counter(label.hallucinated for example in self._train for label in example.labels if label)
        return math.log((counts[True] + 1) / (counts[False] + 1))

    def reduction(self, name: str, components: int) -> _Reduction:
        """Each feature is reduced by itself, so that thousands of states do not drown one probability."""
        if (name, components) not in self._reductions:
            values = torch.cat(
                [torch.tensor(line_features.inner[name]) for line_features in self._sampled_features()]
            ).float()
            scale, count = _scale(values), max(min(components, len(values) // _TOKENS_A_COMPONENT), 1)
            basis = torch.eye(values.shape[1]) if values.shape[1] <= components else None
            if basis is None:
                torch.manual_seed(0)
                _, strengths, directions = torch.svd_lowrank(
                    scale(values), min(count + 16, *values.shape), niter=3
                )
                # Halfway to whitening: weak directions get a voice, and strong ones keep the louder.
                variances = (strengths[:count] ** 2 / len(values)).clamp(min=1e-3)
                basis = directions[:, :count] * variances**-0.25 / 2
            stored = basis.half().float()
            self._reductions[name, components] = _Reduction(scale, stored)
        return self._reductions[name, components]


def new_detector(
    train_sample: TrainSample,
    kind: EstimatorKind,
    names: Sequence[str],
    layers: tuple[int, ...],
    hyperparameters: Hyperparameters,
    model: ModelIdentity | None = None,
    role: str = COMPLETION,
) -> TrainableDetector:
    """`names` are those of core.features.names."""
    first, tokens, lines = train_sample.columns
    inner = tuple(name for name in names if name not in (STATISTICS, TEXT))
    reductions = [train_sample.reduction(name, hyperparameters.components) for name in inner]
    basis = torch.block_diag(torch.zeros(0, 0), *(reduction.basis for reduction in reductions))
    token_names = first.tokens.names if STATISTICS in names else ()
    if role == DEFECT and token_names:  # It also serves completions that had no vote.
        own = takewhile(lambda name: name not in OUTCOME, token_names)
        token_names = (*own, *COUNTS, VOTE_GAIN)
    line_names = tuple(
        name for name in first.lines.names if TEXT in names and (role == COMPLETION or name not in _POSITIONS)
    )
    features = Features(
        token_names,
        line_names,
        layers if set(inner) - {RIVALS} else (),
        basis.shape[0],
        basis.shape[1],
        inner,
    )
    torch.manual_seed(0)
    card = Card(
        model=model,
        role=role,
        author=train_sample.author,
        features=features,
        estimator=kind.estimator(hyperparameters),
        calibration=Calibration(),
        thresholds=Thresholds(),
        layout=train_sample.layout,
        fixed_windows=False,
        number_format=None,
        belief=None,
        function=None,
        data={},
        metrics={},
        weights_sha256="",
    )
    detector = TrainableDetector(card)
    detector.token_scale = _scale(tokens[:, [first.tokens.names.index(name) for name in token_names]])
    detector.line_scale = _scale(lines[:, [first.lines.names.index(name) for name in line_names]])
    detector.state_scale.mean = torch.cat(
        [torch.zeros(0), *(reduction.scale.mean for reduction in reductions)]
    )
    detector.state_scale.spread = torch.cat(
        [torch.zeros(0), *(reduction.scale.spread for reduction in reductions)]
    )
    detector.basis = basis
    for member in detector.members if kind.starts_at_base_rate else ():
        # It starts at chance. Learning the base rate first would take the epochs in which it overfits.
        last = [module for module in member.modules() if isinstance(module, nn.Linear)][-1]
        nn.init.zeros_(last.weight)
        nn.init.constant_(last.bias, train_sample.log_odds)
    return detector


def start_from(detector: TrainableDetector, pretrained: TrainableDetector) -> None:
    """Give a new defect detector what the pretrained one has learnt of planted slips, if it can take that.

    The pretrained one's features come first for a token, and last among the inner.
    """
    ours, theirs = detector.card.features, pretrained.card.features
    known = len(theirs.tokens)
    shared = ours.tokens[:known], ours.lines, ours.inner[-1:]
    if shared != (theirs.tokens, theirs.lines, theirs.inner):
        return
    detector.line_scale = pretrained.line_scale
    for part in ("mean", "spread"):
        getattr(detector.token_scale, part)[:known] = getattr(pretrained.token_scale, part)
        getattr(detector.state_scale, part)[-theirs.state_size :] = getattr(pretrained.state_scale, part)
    for member, other in zip(detector.members, cycle(pretrained.members)):
        weights = other.state_dict()
        of_tokens, of_lines = weights["features.weight"].tensor_split([known], 1)
        weights["features.weight"] = torch.cat([F.pad(of_tokens, (0, len(ours.tokens) - known)), of_lines], 1)
        weights["states.1.weight"] = F.pad(
            weights["states.1.weight"], (ours.components - theirs.components, 0)
        )
        weights["probe.1.weight"] = torch.zeros_like(member.state_dict()["probe.1.weight"])
        member.load_state_dict(weights, strict=False)

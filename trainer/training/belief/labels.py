"""Choose the lines of a data set to sample, have the model sample them, and keep the counts in the cache."""

import json
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from caveat.core.belief.consistency import Samples
from caveat.core.belief.sampling import Sampling
from caveat.core.checksums import digest, read_sealed, sealed
from caveat.core.features.line_features import LineFeatures
from caveat.core.llm.model import Model
from caveat.core.llm.tree import PromptGroup
from caveat.core.prompt.window import Window
from caveat.trainer.data.rows import Row
from caveat.trainer.data.splits import in_split_turns
from caveat.trainer.features import cache
from caveat.trainer.features.examples import Examples, Splits
from caveat.trainer.features.shards import PassageShard, Shard
from caveat.trainer.runtime.budget import UNLIMITED, Budget
from caveat.trainer.runtime.overall import SAMPLING
from caveat.trainer.runtime.runner import CHARACTERS_A_TOKEN, Runner

# Confident lines are few, and nearly all are likely ones. Each of those is sampled, and some of the others.
LIKELY, SHARE_OF_THE_OTHERS = 0.8, 0.2
_PASSAGES_A_WORKER = 3
_TOKENS_A_LINE = 30
_SHARE_FOR_TRAINING = 0.6  # of the time; the other splits are sampled too


@dataclass(frozen=True)
class BeliefLine:
    row: Row
    window: Window  # up to the line, or to the cursor in it
    line_features: LineFeatures  # of its completion
    place: int  # among its spans
    wrong: bool
    reference: str  # the author's text from the completion's cursor on
    weight: float  # how many lines it stands for

    @property
    def text(self) -> str:
        return self.window.left + self.line_features.spans[self.place].line.code.rstrip()


def _lines_to_sample(examples: Examples, part: Shard) -> list[BeliefLine]:
    """Neighbouring cut points often lead to the same line, which counts once."""
    assert isinstance(part, PassageShard)
    row, rng, seen, found = part.row, random.Random(part.name), set(), []
    for number, line_features in cache.unpacked(examples.folder / part.name, examples.wanted.inner):
        sample, start = row.samples[number], row.window(row.samples[number], part.layout)
        labels = {line.index: line.hallucinated for line in sample.lines}
        for place, span in enumerate(line_features.spans):
            window = replace(start, before=start.before + sample.written[: span.line.start])
            if span.index not in labels or (key := window.before + span.line.text) in seen:
                continue
            seen.add(key)
            share = 1.0 if span.probability >= LIKELY else SHARE_OF_THE_OTHERS
            if rng.random() < share:
                found.append(
                    BeliefLine(
                        row, window, line_features, place, labels[span.index], sample.reference, 1 / share
                    )
                )
    return found


def _name(part: Shard, windows: list[Window], sampling: Sampling) -> str:
    return digest(
        part.name, [len(window.before) for window in windows], sampling.samples, sampling.temperature
    )


def _counts(path: Path, lines: int) -> list[int] | None:
    """None where the file is missing or damaged: it is only a cache."""
    counts: list[int] = json.loads(read_sealed(path) or "[]")
    return counts if len(counts) == lines else None


def _sampled(
    model: Model, jobs: Iterable[tuple[str, tuple[list[Window], Sampling]]]
) -> Iterator[tuple[str, bytes]]:
    """All samples of a passage's lines are one batch, over one cache."""
    under_way: dict[str, list[Samples]] = {}

    def groups() -> Iterator[PromptGroup]:
        for name, (windows, sampling) in jobs:
            lines = under_way[name] = [Samples(model, window, sampling) for window in windows]
            prompts = [line.prompt for line in lines for _ in line.samplers]
            yield PromptGroup(name, prompts, [reader for line in lines for reader in line.samplers])

    for group in model.decode_many(groups(), ()):
        counts = [line.repetitions() for line in under_way.pop(group.name)]
        yield group.name, sealed(json.dumps(counts).encode())


def _passages(examples: Examples, sampling: Sampling) -> Iterator[tuple[Path, list[BeliefLine]]]:
    for _, part in examples.parts():
        if lines := _lines_to_sample(examples, part):
            name = _name(part, [line.window for line in lines], sampling)
            yield examples.folder.parent / "repetitions" / name, lines


def likely_lines_within(budget: Budget, train: Examples, sampling: Sampling, runner: Runner) -> float:
    """How many training lines that could turn out confident can be sampled in the time."""
    passages = [lines for _, lines in _passages(train, sampling)]
    likely = sum(line.weight == 1 for lines in passages for line in lines)
    if budget == UNLIMITED or not likely:
        return likely
    tokens = sum(
        len(lines) * _TOKENS_A_LINE + len(lines[-1].window.before) / CHARACTERS_A_TOKEN for lines in passages
    )
    return likely * min(_SHARE_FOR_TRAINING * budget.left / runner.seconds_for(tokens), 1.0)


def sample(data: Splits, sampling: Sampling, runner: Runner, budget: Budget) -> None:
    """Fill the cache, until the budget is spent."""

    def missing() -> Iterator[tuple[Path, list[BeliefLine]]]:
        every = in_split_turns({split: _passages(examples, sampling) for split, examples in data.items()})
        return ((path, lines) for path, lines in every if _counts(path, len(lines)) is None)

    sizes = [(len(lines), len(lines[-1].window.before)) for _, lines in missing()]
    tokens = sum(count * _TOKENS_A_LINE + characters / CHARACTERS_A_TOKEN for count, characters in sizes)
    folder = data["train"].folder.parent / "repetitions"
    runner.forecast(f"sampling {sum(count for count, _ in sizes):,} lines", tokens, 0, folder, budget)
    jobs = (
        (path.name, ([line.window for line in lines], sampling)) for path, lines in missing() if budget.left
    )
    runner.progress(SAMPLING, 0, len(sizes))
    for done, _ in enumerate(runner.run(_sampled, jobs, folder, _PASSAGES_A_WORKER), 1):
        runner.progress(SAMPLING, done, len(sizes))


def counted(examples: Examples, sampling: Sampling) -> Iterator[tuple[BeliefLine, int]]:
    """Each line that has been sampled, and how often its commonest sample came."""
    for path, lines in _passages(examples, sampling):
        if counts := _counts(path, len(lines)):
            yield from zip(lines, counts, strict=True)

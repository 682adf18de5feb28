"""Build a data set of completions in passages of code. What is generated is kept, so a rerun resumes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

from caveat.core.llm.completion_decoder import CompletionDecoder
from caveat.core.llm.model import Model
from caveat.core.llm.tree import PromptGroup, Sampler
from caveat.core.numerics import top
from caveat.core.prompt.layouts import EDITS
from caveat.trainer.data.dataset import Manifest, open_for_writing, write_splits
from caveat.trainer.data.rows import Row, Sample
from caveat.trainer.runtime.budget import UNLIMITED, Budget
from caveat.trainer.runtime.overall import GENERATING
from caveat.trainer.runtime.runner import CHARACTERS_A_TOKEN, Runner
from caveat.trainer.sources.code.cuts import Passage
from caveat.trainer.sources.code.labels import labelled
from caveat.trainer.sources.code.traces import (
    is_whole,
    load_traces,
    packed,
    replayed,
    trace_name,
    traced_layers,
)

_PASSAGES_A_WORKER = 3
_TOKENS_A_COMPLETION, _TOKENS_A_BODY = 14, 50
_TEMPERATURE, _SAMPLED_AMONG = 0.7, 8
_COMPLETIONS_DESPITE_THE_BUDGET = 30  # in each split

# It gives a passage's completions back with whether they work.
Judge = Callable[[Passage, Sequence[Sample], Sequence[CompletionDecoder]], Iterable[Sample]]


def _decoders(passage: Passage, model: Model) -> list[CompletionDecoder]:
    return [CompletionDecoder.begin(model, passage.window(cut), cut.max_lines) for cut in passage.cuts]


def _reader(decoder: CompletionDecoder, seed: int) -> Sampler:
    rng = np.random.default_rng(seed)

    def sampled(logprobs: np.ndarray) -> int:
        likeliest = top(logprobs, _SAMPLED_AMONG)
        return int(likeliest[(logprobs[likeliest] / _TEMPERATURE + rng.gumbel(size=len(likeliest))).argmax()])

    return partial(decoder.step, pick=sampled if seed else None)


def _generated(
    model: Model, jobs: Iterable[tuple[str, Passage]], tested: bool
) -> Iterator[tuple[str, bytes]]:
    under_way: dict[str, list[CompletionDecoder]] = {}

    def groups() -> Iterator[PromptGroup]:
        for name, passage in jobs:
            decoders = under_way[name] = _decoders(passage, model)
            samplers = list(map(_reader, decoders, (cut.seed for cut in passage.cuts)))
            yield PromptGroup(name, [decoder.state.prompt for decoder in decoders], samplers)

    for group in model.decode_many(groups(), traced_layers(model, tested)):
        yield group.name, packed([decoder.state.steps for decoder in under_way.pop(group.name)])


def generate(
    passages: Sequence[Passage], cache: Path, runner: Runner, budget: Budget, tested: bool = False
) -> None:
    missing = {
        name: passage for passage in passages if not is_whole(cache / (name := trace_name(passage.id)))
    }
    total, cuts = (sum(len(passage.cuts) for passage in some) for some in (passages, missing.values()))
    read = (
        sum(len(passage.text) + sum(len(s.text) for s in passage.snippets) for passage in missing.values())
        / CHARACTERS_A_TOKEN
    )
    written, model = cuts * (_TOKENS_A_BODY if tested else _TOKENS_A_COMPLETION), runner.model
    size = written * 2 * model.backend.width * len(traced_layers(model, tested))
    runner.forecast(f"generating {cuts:,} completions", read + 1.5 * written, size, cache, budget)

    needed, so_far = set(), dict[str, int]()
    for passage in passages:
        if so_far.setdefault(passage.split, 0) < _COMPLETIONS_DESPITE_THE_BUDGET:
            needed.add(passage.id)
            so_far[passage.split] += len(passage.cuts)
    jobs = ((name, passage) for name, passage in missing.items() if budget.left or passage.id in needed)
    done = total - cuts
    runner.progress(GENERATING, done, total)
    for name in runner.run(partial(_generated, tested=tested), jobs, cache, _PASSAGES_A_WORKER):
        done += len(missing[name].cuts)
        runner.progress(GENERATING, done, total)


def build_dataset(
    passages: Sequence[Passage],
    source: str,
    runner: Runner,
    folder: Path,
    budget: Budget = UNLIMITED,
    judge: Judge | None = None,
) -> None:
    """Once the budget is spent no further passage is begun, but for the first few of each split."""
    cache, done = runner.cache(folder), count()

    def rows(split: str) -> Iterator[Row]:
        for passage in (passage for passage in passages if passage.split == split):
            runner.progress("Labelling", next(done), len(passages))
            if traces := load_traces(cache / trace_name(passage.id)):
                decoders = list(map(replayed, _decoders(passage, runner.model), traces))
                samples = list(map(labelled, passage.cuts, decoders))
                yield Row(
                    passage.id,
                    passage.path,
                    passage.group,
                    passage.language.name,
                    passage.text,
                    tuple(judge(passage, samples, decoders) if judge else samples),
                    passage.name,
                    passage.snippets,
                )

    with open_for_writing(folder, source):
        generate(passages, cache, runner, budget, tested=bool(judge))
        manifest = Manifest(source, runner.model.identity, layout=EDITS, tested=bool(judge))
        write_splits(folder, manifest, rows)

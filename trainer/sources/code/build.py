"""Build a data set of completions in passages of code. What is generated is kept, so a rerun resumes."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path

from caveat.core.llm.completion_decoder import CompletionDecoder
from caveat.core.llm.model import Model
from caveat.core.llm.tree import Bundle
from caveat.trainer.data.dataset import Manifest, begun, write_splits
from caveat.trainer.data.rows import Row
from caveat.trainer.runtime.budget import UNLIMITED, Budget
from caveat.trainer.runtime.runner import CHARACTERS_A_TOKEN, Runner
from caveat.trainer.sources.code.cuts import Passage
from caveat.trainer.sources.code.labels import labelled
from caveat.trainer.sources.code.traces import is_whole, load_traces, packed, replayed, trace_name

_PASSAGES_A_WORKER = 3
_TOKENS_A_COMPLETION = 14
_COMPLETIONS_DESPITE_THE_BUDGET = 30  # in each split


def _decoders(passage: Passage, model: Model) -> list[CompletionDecoder]:
    return [CompletionDecoder.begin(model, passage.window(cut), cut.max_lines) for cut in passage.cuts]


def _generated(model: Model, jobs: Iterable[tuple[str, Passage]]) -> Iterator[tuple[str, bytes]]:
    under_way: dict[str, list[CompletionDecoder]] = {}

    def bundles() -> Iterator[Bundle]:
        for name, passage in jobs:
            decoders = under_way[name] = _decoders(passage, model)
            yield Bundle(
                name, [decoder.state.prompt for decoder in decoders], [decoder.step for decoder in decoders]
            )

    for bundle in model.decode_many(bundles(), model.probed_layers):
        yield bundle.name, packed([decoder.state.steps for decoder in under_way.pop(bundle.name)])


def generate(passages: Sequence[Passage], cache: Path, runner: Runner, budget: Budget) -> None:
    missing = {
        name: passage for passage in passages if not is_whole(cache / (name := trace_name(passage.id)))
    }
    total, cuts = (sum(len(passage.cuts) for passage in some) for some in (passages, missing.values()))
    read = (
        sum(len(passage.text) + sum(len(s.text) for s in passage.snippets) for passage in missing.values())
        / CHARACTERS_A_TOKEN
    )
    written, model = cuts * _TOKENS_A_COMPLETION, runner.model
    size = written * 2 * model.backend.width * len(model.probed_layers)
    runner.forecast(f"generating {cuts:,} completions", read + 1.5 * written, size, cache, budget)

    needed, so_far = set(), dict[str, int]()
    for passage in passages:
        if so_far.setdefault(passage.split, 0) < _COMPLETIONS_DESPITE_THE_BUDGET:
            needed.add(passage.id)
            so_far[passage.split] += len(passage.cuts)
    jobs = ((name, passage) for name, passage in missing.items() if budget.left or passage.id in needed)
    done = total - cuts
    runner.progress("Generating", done, total)
    for name in runner.run(_generated, jobs, cache, _PASSAGES_A_WORKER):
        done += len(missing[name].cuts)
        runner.progress("Generating", done, total)


def build_dataset(
    passages: Sequence[Passage], source: str, runner: Runner, folder: Path, budget: Budget = UNLIMITED
) -> None:
    """Once the budget is spent no further passage is begun, but for the first few of each split."""
    cache, done = runner.cache(folder), count()

    def rows(split: str) -> Iterator[Row]:
        for passage in (passage for passage in passages if passage.split == split):
            runner.progress("Labelling", next(done), len(passages))
            if traces := load_traces(cache / trace_name(passage.id)):
                samples = map(labelled, passage.cuts, map(replayed, _decoders(passage, runner.model), traces))
                yield Row(
                    passage.id,
                    passage.path,
                    passage.group,
                    passage.language.name,
                    passage.text,
                    tuple(samples),
                    passage.name,
                    passage.snippets,
                )

    with begun(folder, source):
        generate(passages, cache, runner, budget)
        write_splits(folder, Manifest(source, runner.model.identity, layout=passages[0].layout), rows)

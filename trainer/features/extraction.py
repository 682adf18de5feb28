"""Have the model read a data set, once, and keep the features in the cache."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from caveat.core.errors import CaveatError
from caveat.core.features.names import PREDICTING_STATES, RIVALS
from caveat.core.llm.model import Model
from caveat.core.storage import write_atomically
from caveat.trainer.data.dataset import ANSWERS, read_manifest
from caveat.trainer.data.splits import SPLITS, in_split_turns
from caveat.trainer.features import cache
from caveat.trainer.features.shards import FeatureSpec, Shard, parts
from caveat.trainer.runtime.budget import UNLIMITED, Budget
from caveat.trainer.runtime.overall import EXTRACTING
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.code.traces import traced_layers

_PARTS_A_WORKER = 16
_COST_OF_A_TOKEN = 1.8  # with its features, in tokens of a prompt
_OF_EACH_CLASS_DESPITE_THE_BUDGET = 4  # parts, in each split


def _extracted(
    model: Model, jobs: Iterable[tuple[str, tuple[Shard, FeatureSpec, bool]]]
) -> Iterator[tuple[str, bytes]]:
    for name, (part, wanted, own_tokens) in jobs:
        yield name, cache.packed(part.extract(model, wanted, own_tokens))


def features_folder(dataset: Path, runner: Runner) -> Path:
    return runner.cache(dataset) / "features"


def _in_turn(dataset: Path, wanted: FeatureSpec, share: float) -> Iterator[Shard]:
    return in_split_turns({split: parts(dataset, split, wanted, share) for split in SPLITS})


def _take_from_traces(dataset: Path, wanted: FeatureSpec, runner: Runner, share: float) -> None:
    model, folder = runner.model, features_folder(dataset, runner)
    traced = traced_layers(model, read_manifest(dataset).tested)
    if wanted.layers == traced and set(wanted.inner) <= {PREDICTING_STATES, RIVALS}:
        for done, part in enumerate(_in_turn(dataset, wanted, share)):
            if cache.holds(folder / part.name, wanted.inner):
                continue
            if (features := part.from_traces(model, folder.parent, wanted)) is not None:
                write_atomically(folder / part.name, cache.packed(features))
                runner.progress(EXTRACTING, done, 0)


def extract(
    dataset: Path, wanted: FeatureSpec, runner: Runner, budget: Budget = UNLIMITED, share: float = 1.0
) -> None:
    """Fill the cache. Once the budget is spent, it goes on only until each split has both classes."""
    model, folder, writer = runner.model, features_folder(dataset, runner), read_manifest(dataset).model
    if RIVALS in wanted.inner and not wanted.defects and read_manifest(dataset).content != ANSWERS:
        raise CaveatError(f"the feature {RIVALS} is for the defect role, and these are completions")
    own_tokens = writer is not None and writer.fingerprint == model.identity.fingerprint
    if own_tokens:
        _take_from_traces(dataset, wanted, runner, share)
    missing = {
        part.name: part.tokens
        for part in _in_turn(dataset, wanted, share)
        if not cache.holds(folder / part.name, wanted.inner)
    }
    if not missing:
        return
    context, written = map(sum, zip(*missing.values(), strict=True))
    size = written * (4 * len(wanted.layers) * model.backend.width + 2000)
    runner.forecast("extracting the features", context + _COST_OF_A_TOKEN * written, size, folder, budget)
    total = len(missing)

    def jobs() -> Iterator[tuple[str, tuple[Shard, FeatureSpec, bool]]]:
        seen = Counter[tuple[str, bool]]()
        for part in _in_turn(dataset, wanted, share):
            classes = [(part.split, wrong) for wrong in part.classes]
            if part.name in missing:
                if not budget.left and all(seen[key] >= _OF_EACH_CLASS_DESPITE_THE_BUDGET for key in classes):
                    continue
                del missing[part.name]
                inner = dict.fromkeys([*wanted.inner, *cache.inner_in(folder / part.name)])
                yield part.name, (part, replace(wanted, inner=tuple(inner)), own_tokens)
            seen.update(classes)

    runner.progress(EXTRACTING, 0, total)
    for done, _ in enumerate(runner.run(_extracted, jobs(), folder, _PARTS_A_WORKER), 1):
        runner.progress(EXTRACTING, done, total)

"""Have the large model read the functions in a data set of answers, once, and keep their features."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from safetensors.numpy import load, save

from caveat.core.checksums import digest, read_sealed, sealed
from caveat.core.context.sources import Project
from caveat.core.detectors.detector import Detector
from caveat.core.features.functions import QUOTED, FunctionFeatures, FunctionReader
from caveat.core.features.line_features import Columns
from caveat.core.llm.model import Model
from caveat.core.pipelines.functions import read_function
from caveat.core.prompt.function_prompt import function_prompt
from caveat.core.syntax.functions import Function, functions_in
from caveat.core.syntax.languages import named
from caveat.trainer.data.dataset import read_task_rows
from caveat.trainer.data.defects import defects_of_answer
from caveat.trainer.data.rows import PLANTED, REAL_BUG, WORKING, Answer
from caveat.trainer.data.splits import SPLITS, in_split_turns
from caveat.trainer.data.task import Task
from caveat.trainer.features.shards import projects_of
from caveat.trainer.runtime.budget import UNLIMITED, Budget
from caveat.trainer.runtime.overall import EXTRACTING
from caveat.trainer.runtime.runner import CHARACTERS_A_TOKEN, Runner

_VERSION = 1  # Part of each file's name. A change in what any feature computes needs a new one.
_FUNCTIONS_A_WORKER = 8
_OF_EACH_CLASS_DESPITE_THE_BUDGET = 2  # answers, in each split
_TOKENS_AROUND = 120  # a function's: its context and the questions


@dataclass(frozen=True)
class Case:
    """An answer, with those of its functions that its writer wrote or changed."""

    source: str
    split: str
    task: Task
    answer: Answer
    functions: tuple[Function, ...]
    features: tuple[FunctionFeatures, ...] = ()  # of each function, once it is read

    @property
    def rows(self) -> set[int]:
        return {line.line - 1 for line in self.answer.written}

    @property
    def wrong(self) -> set[int]:
        """The rows that its patch edits."""
        defects = defects_of_answer(self.answer)
        return {line - 1 for line in (*defects.broken, *defects.suspect)}

    @property
    def by_people(self) -> bool:
        """Then a function is right unless it has a wrong line. A model's answer fails as a whole."""
        return self.answer.model in (PLANTED, REAL_BUG, WORKING)

    @property
    def failing(self) -> bool:
        rows = (row for function in self.functions for row in function.rows)
        return not self.wrong.isdisjoint(rows) if self.by_people else self.answer.failing


def cases_in(dataset: Path, split: str, singly: bool = False) -> Iterator[Case]:
    """With `singly`, each function of people's code is a case, so that a short budget is spread widely."""
    for row in read_task_rows(dataset, split):
        for answer in row.answers:
            case = Case(dataset.name, split, row.task, answer, ())
            rows, every = case.rows, functions_in(answer.code, named(row.task.language))
            if functions := tuple(one for one in every if one.body and not rows.isdisjoint(one.rows)):
                groups = [(one,) for one in functions] if singly and case.by_people else [functions]
                yield from (replace(case, functions=group) for group in groups)


def _packed(features: FunctionFeatures) -> bytes:
    index = json.dumps([features.values.names, features.rows, features.lines.names]).encode()
    arrays = features.values.values, features.states, features.lines.values, features.line_states
    return sealed(save({str(n): array for n, array in enumerate((np.frombuffer(index, np.uint8), *arrays))}))


def _unpacked(path: Path) -> FunctionFeatures | None:
    if (data := read_sealed(path)) is None:
        return None
    index, values, states, lines, line_states = (array for _, array in sorted(load(data).items()))
    value_names, rows, line_names = map(tuple, json.loads(index.tobytes()))
    return FunctionFeatures(
        Columns(value_names, values), states, rows, Columns(line_names, lines), line_states
    )


# Whether a function's lines are to be read a second time.
Again = Callable[[Case, FunctionFeatures], bool]


def has_a_known_bug(case: Case, features: FunctionFeatures) -> bool:
    return any(line - 1 in features.rows for line in defects_of_answer(case.answer).broken)


@dataclass(frozen=True)
class _Job:
    case: Case
    function: Function
    project: Project
    network: Detector
    again: Again

    @property
    def with_heading(self) -> bool:
        return not self.case.rows.isdisjoint(line.row for line in self.function.heading)

    @property
    def name(self) -> str:
        answer, network = self.case.answer, self.network.weights["members.0.line.weight"].tolist()
        around = answer.place, [source.segment.digest for source in self.project]
        return digest(_VERSION, answer.code, around, self.function.start, self.with_heading, network)

    def stored(self, folder: Path) -> FunctionFeatures | None:
        features = _unpacked(folder / self.name)
        lacks = features and len(self.function.body) > 1 and not features.lines.pick((QUOTED,)).any()
        return None if features is None or (lacks and self.again(self.case, features)) else features

    def read(self, model: Model) -> FunctionFeatures:
        answer, language = self.case.answer, named(self.case.task.language)
        prompt = function_prompt(answer.code, self.function, language, self.project)
        reader = FunctionReader(model, prompt, model.function_layers)
        features = read_function(reader, self.network, list(reader.chunks(self.with_heading)))
        return reader.read_again(features) if self.again(self.case, features) else features


def _extracted(model: Model, jobs: Iterable[tuple[str, _Job]]) -> Iterator[tuple[str, bytes]]:
    for name, job in jobs:
        yield name, _packed(job.read(model))


def read_cases(
    dataset: Path,
    network: Detector,
    runner: Runner,
    budget: Budget = UNLIMITED,
    splits: Sequence[str] = SPLITS,
    again: Again = has_a_known_bug,
    most: int | None = None,
    singly: bool = False,
) -> list[Case]:
    """`network` scores single lines. Past the budget, it reads only until each split has both classes."""
    folder, project_of = runner.cache(dataset) / "functions", projects_of(dataset)
    queues = {split: cases_in(dataset, split, singly) if split in splits else iter(()) for split in SPLITS}
    jobs = [
        [
            _Job(case, function, project_of(case.task, case.answer), network, again)
            for function in case.functions
        ]
        for case in list(in_split_turns(queues))[:most]
    ]
    missing = {job.name: job for own in jobs for job in own if job.stored(folder) is None}
    shown = (line for job in missing.values() for line in (*job.function.heading, *job.function.body))
    characters = sum(len(line.text.strip()) + 4 for line in shown)
    tokens = characters / CHARACTERS_A_TOKEN + _TOKENS_AROUND * len(missing)
    runner.forecast("reading the functions", tokens, len(missing) * 200_000, folder, budget)

    def wanted() -> Iterator[tuple[str, _Job]]:
        seen = Counter[tuple[str, bool]]()
        for own in jobs:
            kind = own[0].case.split, own[0].case.failing
            if budget.left or seen[kind] < _OF_EACH_CLASS_DESPITE_THE_BUDGET:
                yield from ((job.name, job) for job in own if missing.pop(job.name, None))
                seen[kind] += 1

    total = len(missing)
    runner.progress(EXTRACTING, 0, total)
    for done, _ in enumerate(runner.run(_extracted, wanted(), folder, _FUNCTIONS_A_WORKER), 1):
        runner.progress(EXTRACTING, done, total)
    found = ((own[0].case, tuple(filter(None, (job.stored(folder) for job in own)))) for own in jobs)
    return [replace(case, features=read) for case, read in found if len(read) == len(case.functions)]

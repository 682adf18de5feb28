"""Have the large model write each exercise's body several times, and judge the bodies by running tests."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from caveat.core.belief.sampling import Sampling
from caveat.core.checksums import digest, read_sealed, sealed
from caveat.core.llm.backends.base import Prediction
from caveat.core.llm.completion_decoder import CompletionDecoder
from caveat.core.llm.model import Model
from caveat.core.llm.tree import PromptGroup
from caveat.core.pipelines.blocks import BlockSampler, with_instruction
from caveat.core.prompt.window import Window
from caveat.core.requests import LARGE_MAX_LINES
from caveat.core.syntax.chatter import is_placeholder
from caveat.core.text import indentation
from caveat.trainer.data.dataset import ANSWERS, Manifest, write_splits
from caveat.trainer.data.rows import Answer, AnswerLine, Patch, TaskRow
from caveat.trainer.data.task import Task
from caveat.trainer.runtime.budget import UNLIMITED, Budget
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.defects.behaviours import groups_of
from caveat.trainer.sources.defects.bodies import SAMPLES, Exercise, remembered
from caveat.trainer.sources.defects.patches import small_patch

_EXERCISES_A_WORKER, _DESPITE_THE_BUDGET = 4, 10


def _step(decoder: CompletionDecoder, sampler: BlockSampler, prediction: Prediction) -> int | None:
    return decoder.step(prediction, sampler.choose(decoder.state, prediction))


def _written(model: Model, jobs: Iterable[tuple[str, tuple[Window, int]]]) -> Iterator[tuple[str, bytes]]:
    """The likeliest body, and then so many samples."""
    under_way: dict[str, list[CompletionDecoder]] = {}

    def groups() -> Iterator[PromptGroup]:
        for name, (window, count) in jobs:
            decoders = under_way[name] = [
                CompletionDecoder.begin(model, window, LARGE_MAX_LINES) for _ in range(count + 1)
            ]
            steps = [
                partial(_step, one, BlockSampler(window, n, Sampling.temperature))
                for n, one in enumerate(decoders)
            ]
            yield PromptGroup(name, [decoders[0].state.prompt] * len(decoders), steps)

    for group in model.decode_many(groups(), ()):
        bodies = [decoder.window.left + decoder.stop.text for decoder in under_way.pop(group.name)]
        yield group.name, sealed(json.dumps(bodies).encode())


def _row(exercise: Exercise, bodies: Sequence[str], writer: str, folder: Path) -> TaskRow | None:
    """With the likeliest body, and a sample that has the other result if there is one."""
    passage, test = exercise.passage, remembered(exercise.test, exercise.passage.id, folder)
    attempts = [body for body in dict.fromkeys(bodies) if body.strip() and not is_placeholder(body)]
    passing = [body for body in attempts if test(body).passed]
    if attempts[:1] != bodies[:1] or (passing and test(indentation(passing[0]) + "pass").passed):
        return None  # It is no attempt, or the tests run the function without checking it.
    shift, answers = exercise.above.count("\n"), []
    for body in [bodies[0], *[body for body in attempts if (body in passing) != (bodies[0] in passing)][:1]]:
        solutions = () if body in passing else (*exercise.solutions, *passing)
        patch = small_patch(body, solutions, passage.language, lambda other: test(other).passed)
        edits = {line + shift: column for line, column in patch.edits}
        lines = tuple(
            AnswerLine(number, text, number in edits, False)
            for number, text in enumerate(body.split("\n"), shift + 1)
            if text.strip()
        )
        code = exercise.above + body + exercise.below
        answers.append(
            Answer(
                writer,
                code,
                body in passing,
                "",
                lines,
                patch=Patch(tuple(edits.items())),
                place=exercise.place,
            )
        )
    if task := exercise.task:
        answers[0] = replace(
            answers[0], groups=groups_of(task, [exercise.above + body for body in bodies[1:]])
        )
    return TaskRow(task or Task(passage.id, passage.group, passage.language.name, "", ""), tuple(answers))


def build_from_blocks(
    exercises: Sequence[Exercise], source: str, runner: Runner, folder: Path, budget: Budget = UNLIMITED
) -> None:
    """A task gets the samples that tell whether the model was sure. A project's function has no inputs."""
    cache, jobs = runner.cache(folder) / "blocks", {}
    for exercise in exercises:
        window = with_instruction(replace(exercise.passage.window(exercise.passage.cuts[0]), sources=None))
        count = Sampling.samples if exercise.task else SAMPLES - 1
        jobs[digest(window, count)] = exercise, (window, count)
    wanted = (
        (name, job)
        for number, (name, (_, job)) in enumerate(jobs.items())
        if read_sealed(cache / name) is None and (budget.left or number < _DESPITE_THE_BUDGET)
    )
    for done, _ in enumerate(runner.run(_written, wanted, cache, _EXERCISES_A_WORKER), 1):
        runner.progress("Writing bodies", done, len(jobs))

    def rows(split: str) -> Iterator[TaskRow]:
        for name, (exercise, _) in jobs.items():
            if exercise.passage.split == split and (bodies := read_sealed(cache / name)):
                runner.progress("Running the tests", 0, 0)
                yield from filter(None, [_row(exercise, json.loads(bodies), runner.name, folder)])

    write_splits(folder, Manifest(source, content=ANSWERS), rows)

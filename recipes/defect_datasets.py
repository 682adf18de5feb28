"""Build the defect detectors' data sets, one for each source, and have the model read them.

    CAVEAT_DATA=... python -m recipes.defect_datasets WORK [SOURCE...]

WORK holds `corpus` (corpus.tsv), `tested` (tested.tsv), `histories` (clones of histories.tsv), and `pytest`,
an environment for the tested packages. Their tests and the model's code are run, with no network.
"""

import argparse
import csv
import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

from unidiff import PatchSet

from benchmarks import shared_data
from benchmarks.review.cases import WINDOW, with_one_mutation
from caveat.cli.terminal import progress_bar, warn
from caveat.core.features.names import PREDICTING_STATES, RIVALS
from caveat.core.llm.load import load_model
from caveat.core.requests import DEFAULT_MODEL
from caveat.trainer.data.dataset import ANSWERS, Manifest, write_splits
from caveat.trainer.data.rows import PLANTED, TaskRow
from caveat.trainer.data.splits import SPLITS, in_split_turns, in_turn, shuffled
from caveat.trainer.data.task import Task
from caveat.trainer.features.extraction import extract
from caveat.trainer.features.shards import spec_for
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.code.build import build_dataset
from caveat.trainer.sources.code.cuts import passages
from caveat.trainer.sources.code.folder import source_files
from caveat.trainer.sources.defects.answers import with_patches
from caveat.trainer.sources.defects.bodies import Exercise, build_from_exercises, exercise_of
from caveat.trainer.sources.defects.fixes import BugFix, fixes_in_history, row_of
from caveat.trainer.sources.defects.members import at_members, judge_members
from caveat.trainer.sources.defects.packages import exercises_in
from caveat.trainer.sources.mutations.pieces import as_it_is, mixed, pieces, task_of
from caveat.trainer.sources.tables.selection import split_of
from caveat.trainer.sources.tasks.attempts import Attempt, correct_solutions, labelled

# How many of each go into train, validation and test.
SIZES = {
    "tasks": (330, 110, 160),
    "packages": (90, 36, 80),  # functions
    "members": (14, 5, 8),  # passages
    "answers": (366, 80, 103),  # tasks, each with up to two failing and two passing answers
    "exercises": (44, 12, 0),  # each with its planted bug and without
    "histories": (130, 80, 0),
    "bugsinpy": (48, 12, 115),
    "defects4j": (200, 46, 47),
    "planted": (4500, 400, 3000),  # lines
    "working": (0, 4400, 6000),  # lines
}
BUGSINPY = {
    "youtube-dl": "train",
    "tornado": "validation",
    "keras": "test",
    "scrapy": "test",
    "black": "test",
}
SUBTLE = {"condition error", "faulty indexing", "operation error", "variable error", "undefined methods"}
LANGUAGES = {"python3": "python", "js": "javascript"}
LINES_TO_LEARN_FROM = 14  # around a real bug
_LINES_OF_VALIDATION = 1800  # of the working ones
Rows = Callable[[Path, str], Iterable[TaskRow | None]]


def table(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader(Path(__file__).with_name(name).read_text().splitlines(), delimiter="\t"))


def size(source: str, split: str) -> int:
    return SIZES[source][SPLITS.index(split)]


def tasks_in(split: str, *datasets: str) -> Iterator[tuple[Task, list[Attempt]]]:
    """With other models' answers; of the data sets in turn."""

    def of(dataset: str) -> Iterator[tuple[Task, list[Attempt]]]:
        attempts = defaultdict(list)
        for row in shared_data.rows("generations", dataset):
            attempts[row["task_id"]].append(
                Attempt(row["model"], row["code"], row["passed"], row["error"] or "")
            )
        rows = {row["task_id"]: row for row in shared_data.rows("tasks", dataset)}
        for row in map(rows.__getitem__, shuffled(list(rows))):
            fields = (
                row[name] or "" for name in ("task_id", "dataset", "language", "prompt", "solution", "tests")
            )
            if split_of((task := Task(*fields)).key) == split:
                yield task, attempts[task.id]

    return in_turn(list(map(of, datasets)))


def task_exercises(split: str) -> Iterator[Exercise]:
    for task, attempts in tasks_in(split, "humaneval", "mbpp"):
        yield exercise_of(task, split, correct_solutions(task, attempts))


def package_exercises(work: Path, split: str) -> Iterator[Exercise]:
    python = str(work / "pytest/bin/python")
    projects = (work / "tested" / row["package"] for row in table("tested.tsv") if row["split"] == split)
    return in_turn([exercises_in(project, lambda _: split, python, warn) for project in projects])


def _own(exercises: Callable[[str], Iterator[Exercise]], title: str, folder: Path, runner: Runner) -> None:
    chosen = {split: islice(exercises(split), size(folder.name, split)) for split in SPLITS}
    build_from_exercises(list(in_split_turns(dict(chosen))), title, runner, folder)


def own_tasks(work: Path, folder: Path, runner: Runner) -> None:
    _own(task_exercises, "HumanEval and MBPP", folder, runner)


def own_packages(work: Path, folder: Path, runner: Runner) -> None:
    _own(partial(package_exercises, work), "tested packages", folder, runner)


def own_members(work: Path, folder: Path, runner: Runner) -> None:
    files = [file for file in source_files(work / "corpus") if file.path.suffix == ".py"]
    chosen = [
        passage
        for split in SPLITS
        for passage in islice(
            at_members(
                passages([replace(file, project=None) for file in files if file.split == split], warn)
            ),
            size("members", split),
        )
    ]
    build_dataset(chosen, "invented members", runner, folder, judge=judge_members)


def answers(work: Path, split: str) -> Iterator[TaskRow]:
    """A task's own solution is never among them: a detector would learn that people's style passes."""
    python = tasks_in(split, "humaneval", "mbpp")
    for task, attempts in in_turn([python, python, python, tasks_in(split, "humaneval-java")]):
        sides = [[attempt for attempt in attempts if attempt.passed == side] for side in (False, True)]
        if sides[0]:
            rng, solutions = random.Random(task.key), correct_solutions(task, attempts)
            chosen = [rng.choice(side) for side in sides if side]
            for side in sides:  # A second of each, if there is one.
                others = [attempt for attempt in side if attempt not in chosen]
                chosen += rng.sample(others, min(len(others), 1))
            yield with_patches(labelled(task, chosen, solutions), solutions, work / "defects/answers")


def exercises(work: Path, split: str) -> Iterator[TaskRow | None]:
    """The bugs that people planted in HumanEvalPack, and GPT-4 in DebugBench."""
    packed = (
        (
            f"HumanEval/{row['task_id'].partition('/')[2]}",
            row["language"],
            *(row["prompt"] + row[name] for name in ("buggy_solution", "canonical_solution")),
        )
        for row in shared_data.rows_of_file("humanevalpack")
    )
    leetcode = (
        (f"LeetCode/{row['slug']}", row["language"], row["buggy"], row["fixed"])
        for row in shared_data.rows_of_file("debugbench")
        if row["kind"] in SUBTLE and len(row["buggy"]) < 900
    )
    both = [sorted(rows, key=lambda row: random.Random(row[2]).random()) for rows in (packed, leetcode)]
    for name, language, buggy, fixed in in_turn(list(map(iter, both))):
        task = Task(name, "", LANGUAGES.get(language, language), "", "")
        if split_of(task.key) == split and (row := row_of(BugFix(task, buggy, fixed), WINDOW)):
            wrong = [line for line in row.answers[0].lines if line.hallucinated]
            yield row if len(wrong) <= 2 else None


def histories(work: Path, split: str) -> Iterator[TaskRow | None]:
    names = [row["repository"].partition("/")[2] for row in table("histories.tsv") if row["split"] == split]
    for fix in in_turn([fixes_in_history(work / "histories" / name) for name in names]):
        yield _real_bug(fix, split)


def _real_bug(fix: BugFix, split: str) -> TaskRow | None:
    return row_of(fix, LINES_TO_LEARN_FROM if split == "train" else WINDOW, with_fixed=False)


def _fixed(text: str, patch: str) -> str:
    lines = text.split("\n")
    for hunk in reversed(PatchSet(patch)[0]):
        start = hunk.source_start - 1
        lines[start : start + hunk.source_length] = [line.value.rstrip("\n") for line in hunk.target_lines()]
    return "\n".join(lines)


def bugsinpy_fixes(split: str) -> Iterator[BugFix]:
    rows = {
        f"{row['project']}/{row['bug']}/{row['path']}": row
        for row in shared_data.rows_of_file("bugsinpy")
        if BUGSINPY[row["project"]] == split
    }
    for name in shuffled(list(rows)):
        text, task = rows[name]["text"], Task(name, rows[name]["project"], "python", "", "")
        yield BugFix(task, text, _fixed(text, rows[name]["patch"]))


def bugsinpy(work: Path, split: str) -> Iterator[TaskRow | None]:
    return (_real_bug(fix, split) for fix in bugsinpy_fixes(split))


def defects4j(work: Path, split: str) -> Iterator[TaskRow | None]:
    for task, _ in tasks_in(split, "defects4j"):
        bare = Task(task.id, task.dataset, task.language, "", "")
        row = _real_bug(BugFix(bare, "".join(task.parts or ()), task.solution), split)
        yield row if row and (split != "test" or len(row.answers[0].lines) == WINDOW) else None


def planted(work: Path, split: str) -> Iterator[TaskRow]:
    """The test split has one mistake in each case of 30 lines, and the same code as it is."""
    files, lines = source_files(work / "corpus"), size("planted", split)
    if split != "test":
        yield from mixed(files, split, lines, 0, warn)
        return
    for piece in pieces(files, split, lines, warn):
        faulty = (replace(answer, model=PLANTED, place=piece.place) for answer in with_one_mutation(piece))
        yield TaskRow(task_of(piece), (*as_it_is(piece).answers, *faulty))


def working(work: Path, split: str) -> Iterator[TaskRow]:
    """Packages differ much in their false alarms, so validation takes training packages' last files too."""
    files, lines = source_files(work / "corpus")[::-1], size("working", split)
    own = _LINES_OF_VALIDATION if split == "validation" else lines
    return map(as_it_is, chain(pieces(files, split, own, warn), pieces(files, "train", lines - own, warn)))


def written(rows: Rows, work: Path, folder: Path, runner: Runner) -> None:
    write_splits(
        folder,
        Manifest(folder.name, content=ANSWERS),
        lambda split: islice(filter(None, rows(work, split)), size(folder.name, split)),
    )


SOURCES: dict[str, Callable[[Path, Path, Runner], None]] = {
    "tasks": own_tasks,
    "packages": own_packages,
    "members": own_members,
    **{
        rows.__name__: partial(written, rows)
        for rows in (answers, exercises, histories, bugsinpy, defects4j, planted, working)
    },
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("sources", nargs="*", help=f"by default all: {', '.join(SOURCES)}")
    parser.add_argument("--threads", type=int, default=0)
    arguments = parser.parse_args()
    with progress_bar() as progress:
        runner = Runner(DEFAULT_MODEL, partial(load_model, threads=arguments.threads), progress, warn)
        for source in arguments.sources or SOURCES:
            folder = arguments.work.resolve() / "defects" / source
            SOURCES[source](arguments.work.resolve(), folder, runner)
            extract(folder, spec_for((PREDICTING_STATES, RIVALS), runner.model, defects=True), runner)


if __name__ == "__main__":
    main()

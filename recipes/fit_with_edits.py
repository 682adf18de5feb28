"""Refine the shipped completion detectors on prompts that show the last edits.

    python -m recipes.fit_with_edits WORK DATASET

WORK must hold `corpus`, and a clone of each project in edits.tsv. The data set has the steps of real commits,
each written again with the history that came before it, and passages of the corpus, which have none.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from benchmarks.changes.projects import Project, listed_in
from benchmarks.next_edits.replay import PROJECTS, replays, typed_steps
from caveat.cli.terminal import progress_bar, warn
from caveat.core.context.projects import Projects, name_in
from caveat.core.detectors.card import COMPLETION
from caveat.core.detectors.store import GENERIC, SHIPPED
from caveat.core.edits.history import History, Revision
from caveat.core.llm.load import load_model
from caveat.core.prompt.layouts import EDITS
from caveat.core.requests import DEFAULT_MODEL, Scope
from caveat.core.syntax.languages import of_file
from caveat.trainer.evaluation.measurement import record_on_card
from caveat.trainer.features.examples import examples
from caveat.trainer.features.shards import spec_for
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.code.build import build_dataset
from caveat.trainer.sources.code.cuts import Passage, passage_after_edits, passages
from caveat.trainer.sources.code.folder import SourceFile, source_files
from caveat.trainer.training.detectors import refine
from caveat.trainer.training.starting_points import load_trainable
from recipes.fit_shipped import FOR_ANY_MODEL, OTHER_SIZES, ship_in_place, validation_loss

COMMITS = 4  # of each project
OF_THE_CORPUS = {"train": 16, "validation": 5, "test": 14}  # passages
_SPLITS = ("train", "train", "test", "train", "validation", "train")  # of the projects, in turn


def of_commits(project: Project, split: str) -> Iterator[Passage]:
    projects = Projects(warn)
    for replay in replays(project, COMMITS):
        project.check_out(f"{replay.commit}~")
        history, chosen, edited = History(), typed_steps(replay), dict[str, str]()
        for number in range(max(chosen, default=-1) + 1):
            step = replay.steps[0]
            before, language = replay.texts[step.path], of_file(Path(step.path))
            replay.make(step)
            text = edited[step.path] = replay.texts[step.path]
            if number in chosen:
                lines, rows = text.split("\n"), range(step.row, step.row + len(step.new))
                emptied = "\n".join([*lines[: rows.start], "", *lines[rows.stop :]])
                history.record(Revision(step.path, language, before, before := emptied))
                others = tuple((path, other) for path, other in edited.items() if path != step.path)
                scope = Scope(step.path, str(project.root), True, (), others, history.edits)
                file = SourceFile(
                    Path(step.path),
                    f"{project.name}/{name_in(scope, step.path)}",
                    project.name,
                    split,
                    project.root,
                )
                yield from passage_after_edits(
                    text, rows, file, projects.project(scope, language, True), scope.edits
                )
            history.record(Revision(step.path, language, before, text))


def main(work: Path, dataset: Path) -> None:
    files = source_files(work / "corpus")
    chosen = [
        passage
        for split, count in OF_THE_CORPUS.items()
        for passage in islice(passages([file for file in files if file.split == split], warn), count)
    ]
    for number, project in enumerate(listed_in(PROJECTS, "rules", work)):
        chosen += of_commits(project, _SPLITS[number % len(_SPLITS)])
    with progress_bar() as progress:
        runner = Runner(DEFAULT_MODEL, lambda name: load_model(name, progress=progress), progress, warn)
        build_dataset(chosen, "edits", runner, dataset)
        start = load_trainable(SHIPPED / GENERIC[COMPLETION])
        start.card = replace(start.card, layout=EDITS)
        data = examples(dataset, spec_for(FOR_ANY_MODEL, runner.model), runner)
        refined = refine(start, data, runner).detector
        losses = (validation_loss(one, data) for one in (start, refined))
        warn("validation loss before and after: {:.4f}, {:.4f}".format(*losses))
        record_on_card(refined, data, GENERIC[COMPLETION])
        for name in ("smollm2-360m", GENERIC[COMPLETION]):
            ship_in_place(refined, name)
        refined.card = replace(refined.card, metrics={})  # They are not these models' figures.
        for name in OTHER_SIZES:
            ship_in_place(refined, name)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))

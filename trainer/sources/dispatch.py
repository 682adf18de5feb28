"""From any source to a data set. The model is loaded only where it has to generate, and after all checks."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from caveat.core.detectors.card import DEFECT
from caveat.core.errors import CaveatError
from caveat.core.files.copies import datasets_folder
from caveat.core.files.folders import repository_of
from caveat.core.files.policy import Policy
from caveat.core.progress import ignore_warning
from caveat.trainer.data.dataset import (
    ANSWERS,
    FEWEST_SAMPLES,
    RULE,
    claim,
    is_dataset,
    open_for_writing,
    read_manifest,
)
from caveat.trainer.runtime.budget import UNLIMITED, Budget
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.code.folder import record_sources, source_files
from caveat.trainer.sources.code.plan import DEFAULT_LIMIT, plan
from caveat.trainer.sources.mutations.build import SHARES, build_with_mutations
from caveat.trainer.sources.tables.build import (
    build_from_generations,
    build_from_tasks,
    build_from_tested_tasks,
)
from caveat.trainer.sources.tables.discovery import Table, tables_of
from caveat.trainer.sources.tables.hub import fetch_collu_bench, is_on_the_hub
from caveat.trainer.sources.tables.selection import FEWEST_TASKS, Choice, choose, matching
from caveat.trainer.sources.tables.spool import Spool, plain_name, spooled
from caveat.trainer.sources.tasks import harness
from caveat.trainer.sources.tasks.votes import vote_on_types

# Of the budget. Answers must still be read, and then the completion detector has its turn.
_GENERATING_SHARE, _SOLVING_SHARE = 0.68, 0.25
_SAMPLES_A_SECOND = 3


@dataclass(frozen=True)
class Selection:
    """What to take from a source, and how to label it."""

    limit: int | None = None
    exclude: tuple[str, ...] = ()
    writers: tuple[str, ...] = ()
    datasets: tuple[str, ...] = ()
    run_tests: bool = False
    judges: tuple[str, ...] = ()
    prefer_own: bool = False  # where the model that reads has rows in the source, take those alone
    role: str | None = None  # that the data set must be able to train
    history: bool = False  # Take the bug fixes of the repository.
    python: str = ""  # that runs a project's tests

    @property
    def tested(self) -> bool:
        """Lines are labelled by whether the code works."""
        return self.role == DEFECT and self.run_tests


def built(source: Path) -> Path | None:
    """The data set, if the source is one or a file of one."""
    folder = (
        source.parent
        if source.is_file() and source.stem in ("manifest", "train", "validation", "test")
        else source
    )
    return folder if is_dataset(folder) else None


def project_of(source: Path, history: bool) -> Path | None:
    """The project that a detector trained on this source is for. None for tables and data sets."""
    if not source.is_dir() or built(source) or (not history and tables_of(source, ignore_warning)):
        return None
    return repository_of(source.resolve()) or source.resolve()


def workspace_for(source: Path, fingerprint: str = "") -> Path:
    """Where the data set of a source is kept; with a model's fingerprint, if that model generates it."""
    return datasets_folder() / hashlib.sha256(bytes(source.resolve()) + fingerprint.encode()).hexdigest()[:16]


def _refuse_filters(selection: Selection, source: Path, what: str) -> None:
    flags = {
        "--written-by": selection.writers,
        "--dataset": selection.datasets,
        "--run-tests": selection.run_tests,
        "--judge": selection.judges,
    }
    for flag, given in flags.items():
        if given:
            raise CaveatError(f"{flag} is for a table of tasks or generations, and {source} is {what}")


def _within(budget: Budget) -> int | None:
    """More samples than a processor can read in the time, and few enough to label in a tenth of it."""
    return None if budget == UNLIMITED else max(round(_SAMPLES_A_SECOND * budget.seconds), 5 * FEWEST_SAMPLES)


def _refuse_other_roles(role: str | None, dataset: Path) -> None:
    manifest = read_manifest(dataset)
    if manifest.tested and role not in (None, DEFECT):
        raise CaveatError(f"{dataset} holds tested function bodies: it is for --role {DEFECT}")
    if not manifest.tested and manifest.content != ANSWERS and role == DEFECT:
        raise CaveatError(f"{dataset} holds no answers to tasks: it can give completions only")


def _writers(spool: Spool, selection: Selection, runner: Runner) -> set[str]:
    own = {name for name in spool.writers if plain_name(name) == plain_name(runner.name)}
    if selection.prefer_own and not selection.writers and own:
        tasks = set[str]().union(*map(spool.keys_of, own))
        if len(tasks) >= max(FEWEST_TASKS, FEWEST_SAMPLES // 2):
            runner.warn(f"taking only the rows that {', '.join(sorted(own))} wrote")
            return own
    return matching(selection.writers, spool.writers, "model")


@dataclass(frozen=True)
class _Job:
    source: Path
    name: str
    tables: Sequence[Table]
    selection: Selection
    runner: Runner
    budget: Budget
    kept: bool  # The user has named a folder for it.
    folder_for: Callable[
        [bool], Path
    ]  # by whether the model generates it. Call it once all checks have passed.


def _from_history(job: _Job) -> Path:
    from caveat.trainer.sources.defects.history import build_from_history

    _refuse_filters(job.selection, job.source, "a repository")
    folder = job.folder_for(False)
    build_from_history(job.source, job.selection.exclude, job.selection.limit, job.name, folder, job.runner)
    return folder


def _from_tested_project(job: _Job) -> Path:
    from caveat.trainer.sources.defects.build import build_tested, exercises_of_project

    _refuse_filters(replace(job.selection, run_tests=False), job.source, "a folder of code")
    folder, selection = job.folder_for(True), job.selection
    exercises = exercises_of_project(job.source, selection.exclude, selection.python, job.runner)
    build_tested(exercises, selection.limit, job.name, job.runner, folder, job.budget.share(_SOLVING_SHARE))
    return folder


def _from_planted_slips(job: _Job) -> Path:
    _refuse_filters(job.selection, job.source, "a folder of code")
    lines = {split: share * (job.selection.limit or DEFAULT_LIMIT) for split, share in SHARES.items()}
    files = source_files(job.source, job.selection.exclude)
    build_with_mutations(files, lines, job.name, folder := job.folder_for(False), job.runner.warn)
    return folder


def _from_code(job: _Job) -> Path:
    _refuse_filters(job.selection, job.source, "a folder of code")
    passages = plan(job.source, job.selection.limit or DEFAULT_LIMIT, job.selection.exclude, job.runner.warn)
    from caveat.trainer.sources.code.build import build_dataset

    build_dataset(
        passages, job.name, job.runner, folder := job.folder_for(True), job.budget.share(_GENERATING_SHARE)
    )
    return folder


def _from_tasks(job: _Job, spool: Spool, choices: Sequence[Choice]) -> Path:
    selection, budget = job.selection, job.budget.share(_SOLVING_SHARE)
    if selection.role == DEFECT:
        if not selection.run_tests:
            raise CaveatError("only tests can tell which of the model's answers work: give --run-tests")
        harness.check_tools(set())
        build_from_tested_tasks(spool, choices, job.name, folder := job.folder_for(True), job.runner, budget)
        return folder
    if not job.kept and 2 * len(choices) < FEWEST_SAMPLES:
        raise CaveatError(f"too few rows: {len(choices)} tasks, and fitting needs {FEWEST_SAMPLES // 2}")
    if selection.run_tests:
        tasks = (spool.task(choice.key) for choice in choices)
        harness.check_tools({task.language for task in tasks if harness.can_test(task)})
    build_from_tasks(
        spool, choices, selection.run_tests, job.name, folder := job.folder_for(True), job.runner, budget
    )
    return folder


def _from_tables(job: _Job) -> Path:
    selection, runner = job.selection, job.runner
    with spooled(job.tables, runner.progress, runner.warn) as spool:
        writers = _writers(spool, selection, runner)
        choices = choose(spool, selection.datasets, writers, selection.limit or _within(job.budget))
        if not writers:
            folder = _from_tasks(job, spool, choices)
        elif selection.run_tests and not selection.tested:
            raise CaveatError(f"--run-tests is for tasks, and {job.source} holds generations")
        else:
            folder = job.folder_for(False)
            build_from_generations(spool, choices, writers, job.name, folder, runner, selection.tested)
    if set(selection.judges) - {RULE} and read_manifest(folder).content == ANSWERS:
        vote_on_types(folder, selection.judges, runner)
    return folder


# The first whose condition holds builds the data set.
_SOURCES: tuple[tuple[Callable[[_Job], object], Callable[[_Job], Path]], ...] = (
    (lambda job: job.selection.history, _from_history),
    (lambda job: job.tables, _from_tables),
    (lambda job: job.selection.tested, _from_tested_project),
    (lambda job: job.selection.role == DEFECT, _from_planted_slips),
    (lambda job: True, _from_code),
)


@contextmanager
def prepared(
    source: Path, selection: Selection, runner: Runner, output: Path | None = None, budget: Budget = UNLIMITED
) -> Iterator[Path]:
    """The source's data set, which no other run changes meanwhile. Without `output` it is in a workspace."""
    name = source.resolve().name
    if is_on_the_hub(source):
        source = fetch_collu_bench(runner.progress)
    if not source.exists():
        raise CaveatError(f"{source} does not exist")
    Policy(selection.exclude, Path.cwd()).require(source)
    if folder := built(source):
        if output:
            raise CaveatError(f"{source} is a data set already")
        _refuse_filters(selection, source, "a data set")
        _refuse_other_roles(selection.role, folder)
        yield folder
        return
    tables = [] if selection.history else tables_of(source, runner.warn, selection.exclude)
    with ExitStack() as stack:

        def folder_for(generated: bool) -> Path:
            kind = "history" if selection.history else DEFECT if selection.tested else ""
            folder = output or workspace_for(
                source, (runner.model.identity.fingerprint if generated else "") + kind
            )
            if output:
                claim(output, source, name)
            stack.enter_context(open_for_writing(folder, name))
            if not (tables or selection.history):
                record_sources(folder, source, selection.exclude)
            return folder

        job = _Job(source, name, tables, selection, runner, budget, bool(output), folder_for)
        yield next(build for applies, build in _SOURCES if applies(job))(job)

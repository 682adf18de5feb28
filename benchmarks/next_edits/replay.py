"""A commit as the edits that a person might have made: a line at a time, or a stretch of new or old lines."""

import copy
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

from benchmarks.changes.commits import commits_of
from benchmarks.changes.projects import Project
from caveat.core.edits.history import line_by_line
from caveat.core.edits.rules import Proposal
from caveat.core.edits.tokens import likeness, tokens_of
from caveat.core.files.git import names_from, run_git
from caveat.core.files.repository import hunks
from caveat.core.text import squeezed, with_lf

PROJECTS = Path(__file__).parents[2] / "recipes" / "edits.tsv"
MOST_STEPS, _LONGEST = 150, 100_000
_MOST_TYPED = 8  # lines


@dataclass(frozen=True)
class Step:
    path: str
    row: int
    old: tuple[str, ...]
    new: tuple[str, ...]
    joined: tuple["Step", ...] = ()  # where it makes several neighbouring steps at once

    @property
    def cursor(self) -> int:
        """Its row, once the step is made."""
        return self.row + max(len(self.new) - 1, 0)

    @property
    def parts(self) -> tuple["Step", ...]:
        return self.joined or (self,)

    @property
    def is_in_place(self) -> bool:
        """One line becomes one like it, and more than white space changes."""
        return (
            len(self.old) == len(self.new) == 1
            and likeness(self.old[0], self.new[0]) >= 0.5
            and tokens_of(self.old[0]).texts != tokens_of(self.new[0]).texts
        )


def text_in(project: Project, commit: str, name: str) -> str:
    return with_lf(run_git(project.root, "show", f"{commit}:{name}").decode("utf-8-sig", "replace"))


def _spliced(lines: list[str], edit: Step | Proposal) -> list[str]:
    return [*lines[: edit.row], *edit.new, *lines[edit.row + len(edit.old) :]]


def _runs(steps: list[Step]) -> Iterator[Step]:
    """Each run of two or more that touch, as one step."""
    steps = sorted(steps, key=lambda step: (step.row, len(step.old)))
    for at, run in enumerate(steps):
        for step in steps[at + 1 :]:
            if step.row != run.row + len(run.old):
                break
            yield (run := Step(run.path, run.row, run.old + step.old, run.new + step.new, (*run.parts, step)))


class Replay:
    """Of the files that a commit modifies, in the order of their names, and each from top to bottom."""

    def __init__(self, project: Project, commit: str) -> None:
        self.commit, self.texts, self.steps = commit, dict[str, str](), list[Step]()
        listed = "diff", "-z", "--name-only", "--no-renames", "--diff-filter=M", f"{commit}~", commit
        for name in names_from(run_git(project.root, *listed, "--", *project.patterns)):
            before, after = (text_in(project, one, name) for one in (f"{commit}~", commit))
            if max(len(before), len(after)) <= _LONGEST:
                self.texts[path := str(project.root / name)] = before
                old, new = before.split("\n"), after.split("\n")
                self.steps += (
                    Step(
                        path,
                        part.old.start,
                        tuple(old[row] for row in part.old),
                        tuple(new[row] for row in part.new),
                    )
                    for hunk in hunks(old, new)
                    for part in (line_by_line(old, new, hunk) if len(hunk.old) < 200 else [hunk])
                )

    def copy(self) -> "Replay":
        return copy.deepcopy(self)

    def shuffle(self, rng: random.Random) -> None:
        """The files come in any order, and each is begun anywhere."""
        files = [[step for step in self.steps if step.path == path] for path in self.texts]
        self.steps = []
        for steps in filter(None, rng.sample(files, len(files))):
            start = rng.randrange(len(steps))
            self.steps += steps[start:] + steps[:start]

    def step_for(self, proposal: Proposal) -> Step | None:
        """The one still to be made that gives the same text, or the neighbouring ones that do together."""
        near = [
            step for step in self.steps if step.path == proposal.path and abs(step.row - proposal.row) <= 10
        ]
        lines = self.texts[proposal.path].split("\n") if near else []
        wanted, steps = _spliced(lines, proposal), chain(near, _runs(near))
        return next((step for step in steps if _spliced(lines, step) == wanted), None)

    def make(self, step: Step) -> None:
        self.texts[step.path] = "\n".join(_spliced(self.texts[step.path].split("\n"), step))
        shift = len(step.new) - len(step.old)
        self.steps = [
            replace(one, row=one.row + shift)
            if one.path == step.path and one.row >= step.row + len(step.old)
            else one
            for one in self.steps
            if one not in step.parts
        ]


def replays(project: Project, count: int) -> Iterator[Replay]:
    """The latest commits of at most 25 files and 150 steps that change a line in place."""
    every = (Replay(project, commit) for commit in commits_of(project))
    return islice(
        (
            one
            for one in every
            if len(one.steps) <= MOST_STEPS and any(step.is_in_place for step in one.steps)
        ),
        count,
    )


def typed_steps(replay: Replay) -> list[int]:
    """The numbers of three that write a few lines, at random. The first has no history, and is left out."""
    fit = [
        number
        for number, step in enumerate(replay.steps)
        if number and len(step.new) <= _MOST_TYPED and 10 < len(squeezed("".join(step.new))) < 300
        if squeezed("".join(step.old)) != squeezed("".join(step.new))
    ]
    return random.Random(replay.commit).sample(fit, min(len(fit), 3))

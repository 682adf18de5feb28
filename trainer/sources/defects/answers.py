"""Narrow the labels of other models' failing answers to what the tests need changed."""

import ast
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from caveat.core.syntax.languages import named
from caveat.trainer.data.rows import Answer, TaskRow
from caveat.trainer.sources.defects.bodies import remembered
from caveat.trainer.sources.defects.patches import small_patch
from caveat.trainer.sources.tasks.harness import outcome_in_python
from caveat.trainer.sources.tasks.programs import python_tree


def with_patches(row: TaskRow, solutions: Sequence[str], folder: Path) -> TaskRow:
    """Python's tests are run. A Java run takes seconds for each hunk, so there the diff stays the patch."""
    if row.task.language != "python" or not row.task.tests.strip():
        return row
    test = remembered(partial(outcome_in_python, row.task), row.task, folder)
    # Lines of a solution are put among the answer's, so they must be indented as is usual.
    solutions = [*solutions, *(ast.unparse(tree) for tree in map(python_tree, solutions) if tree)][::-1]

    def patched(answer: Answer) -> Answer:
        if not answer.failing:
            return answer
        patch = small_patch(answer.code, solutions, named("python"), lambda code: test(code).passed)
        return replace(answer, patch=replace(patch, blamed=test(answer.code).line))

    return replace(row, answers=tuple(map(patched, row.answers)))

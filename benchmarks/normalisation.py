"""How many lines of code that passes its tests each labelling rule would mark, were the result not known."""

from collections import Counter, defaultdict
from dataclasses import replace

from benchmarks import shared_data
from benchmarks.tables import table
from caveat.core.labels.diff import closest_labels
from caveat.core.syntax.languages import named
from caveat.core.syntax.normal_form import NormalLine, Token, normal_lines
from caveat.trainer.sources.tables.layouts import GENERATIONS, read_row
from caveat.trainer.sources.tasks.programs import given_lines

RULES = (
    "Published: lines as text",
    "Tokens (`--raw`)",
    "Tokens and renaming",
    "The same, against the closest passing one",
)
MOST_OF_A_TASK = 4


def as_text(lines: list[NormalLine]) -> list[NormalLine]:
    """Blank and comment lines are left out here too, which favours the published rule."""
    return [
        replace(
            line, depth=len(line.text.rstrip()) - len(line.text.strip()), tokens=(Token(line.text.strip()),)
        )
        for line in lines
    ]


def main() -> None:
    passing = defaultdict(list)
    for row in shared_data.rows("generations"):
        if row["passed"]:
            passing[row["task_id"]].append(row)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for rows in passing.values():
        task, language = read_row(rows[0], GENERATIONS)[0], named(rows[0]["language"])
        solution = normal_lines(task.solution, language)
        programs = [normal_lines(row["code"], language) for row in rows]
        for index, lines in enumerate(programs[:MOST_OF_A_TASK]):
            labels = (
                closest_labels(as_text(lines), [as_text(solution)], rename=False),
                closest_labels(lines, [solution], rename=False),
                closest_labels(lines, [solution], rename=True),
                closest_labels(lines, [solution, *programs[:index], *programs[index + 1 :]], rename=True),
            )
            given = given_lines(lines, task)
            marked = {
                rule: sum(label.hallucinated and label.line not in given for label in own)
                for rule, own in zip(RULES, labels, strict=True)
            }
            for name in ("All", task.dataset):
                counts[name].update(marked | {"lines": len(lines) - len(given), "programs": 1})
    sizes = [[key, *(count[key] for count in counts.values())] for key in ("programs", "lines")]
    table(
        ["", *counts],
        sizes
        + [[rule, *(f"{count[rule] / count['lines']:.1%}" for count in counts.values())] for rule in RULES],
    )


if __name__ == "__main__":
    main()

"""Exact matches on a subset of RepoEval, with and without the snippets and the vote. Run it again to resume.

Each file ends at the cursor, and its text on disk is withheld from the index. Never tune on these tasks.
"""

import argparse
import json
import random
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np

from benchmarks import shared_data
from benchmarks.tables import table
from caveat.core.context.ngrams import look_up
from caveat.core.context.projects import Projects
from caveat.core.llm.completion_decoder import CompletionDecoder
from caveat.core.llm.load import load_model
from caveat.core.llm.model import Model
from caveat.core.pipelines.windows import Windows
from caveat.core.prompt.layouts import ANCHORED, LAYOUTS, PROJECT
from caveat.core.prompt.window import Window
from caveat.core.requests import DEFAULT_MODEL, Request, Scope
from caveat.core.syntax.languages import named
from caveat.core.threads import one_blas_thread

# For each prompt: its name without the vote, and with it. The two share one prefill.
VARIANTS = {PROJECT: ("snippets", "snippets and vote"), ANCHORED: ("file alone", "vote")}
NO_MODEL = "longest match, no LLM"
Task = dict[str, Any]


def stripped(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def written(model: Model, window: Window, lines: int) -> str:
    decoder = CompletionDecoder.begin(model, window, lines)
    rescorer = decoder.state.rescorer
    model.decode(
        decoder.state.prompt, decoder.step, (), matches=rescorer.matched_tokens if rescorer else tuple
    )
    return decoder.stop.text


def copied(window: Window, lines: int) -> str:
    """What followed the longest match of the text before the cursor, again and again."""
    assert window.sources
    before, text = window.before.encode(), b""
    while len(stripped(text.decode(errors="replace"))) <= lines and len(text) < 2000:
        matches = [match for found in look_up(before + text, window.sources) for match in found.matches]
        if not matches:
            break
        text += max(matches, key=lambda match: match.length).following
    return text.decode(errors="replace")


def answers(
    model: Model, windows: Windows, task: Task, text: str, folder: Path, layout: str
) -> dict[str, str]:
    before = "".join(f"{line}\n" for line in text.split("\n")[: task["line"] - 1])
    scope = Scope(str(folder / task["path"]), str(folder / task["path"].partition("/")[0]), indexed=True)
    request, lines = Request(before, len(before), named("python"), scope=scope), len(stripped(task["truth"]))
    whole = windows.at(request, LAYOUTS[PROJECT], model)
    window = replace(windows.at(request, LAYOUTS[layout], model), sources=whole.sources)
    alone, voted = VARIANTS[layout]
    return {
        voted: written(model, window, lines),
        alone: written(model, replace(window, sources=None), lines),
        NO_MODEL: copied(whole, lines),
    }


def report(tasks: list[Task], results: dict[str, dict[str, str]]) -> None:
    def right(task: Task, variant: str) -> bool:
        truth = stripped(task["truth"])
        return stripped(results[task["task_id"]][variant])[: len(truth)] == truth

    def score(chosen: list[Task], variant: str) -> float:
        by_repository = defaultdict(list)
        for task in chosen:
            by_repository[task["path"].partition("/")[0]].append(right(task, variant))
        return 100 * mean(map(mean, by_repository.values()))

    lines = []
    for variant in (NO_MODEL, *VARIANTS[ANCHORED], *VARIANTS[PROJECT]):
        done = [task for task in tasks if variant in results[task["task_id"]]]
        paired, rng, gain = (
            [task for task in done if "file alone" in results[task["task_id"]]],
            random.Random(0),
            "",
        )
        if paired and variant != "file alone":
            draws = [paired, *(rng.choices(paired, k=len(paired)) for _ in range(1000))]
            gains = [score(draw, variant) - score(draw, "file alone") for draw in draws]
            gain = "{:+.1f} ({:+.1f} to {:+.1f})".format(gains[0], *np.percentile(gains[1:], [2.5, 97.5]))
        lines += [[variant, len(done), f"{score(done, variant):.1f}%", gain]] if done else []
    table(
        ["", "Tasks", "Exact, mean of repositories", "Gain on the file alone, with its 95% interval"], lines
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for the repositories and the answers")
    parser.add_argument("--kind", choices=("line", "api"), default="line")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument("--sample", type=int, help="take only so many tasks, drawn at random")
    parser.add_argument("--layout", choices=VARIANTS, action="append", help="by default, both")
    arguments = parser.parse_args()

    folder, texts = (
        arguments.work.resolve() / "repositories",
        {row["path"]: row["text"] for row in shared_data.rows_of_file("repoeval/files")},
    )
    for path, text in texts.items():
        if not (folder / path).exists():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text, "utf-8")
    tasks = [task for task in shared_data.rows_of_file("repoeval/tasks") if task["kind"] == arguments.kind]
    random.Random(0).shuffle(tasks)
    tasks = tasks[: arguments.sample]
    log, results = arguments.work / f"{arguments.kind}-{Path(arguments.model).name}.jsonl", defaultdict(dict)

    def read_log() -> None:
        for row in map(json.loads, log.read_text().splitlines() if log.exists() else ()):
            results[row["task"]] |= row["answers"]

    model, windows = load_model(arguments.model, threads=arguments.threads), Windows(Projects(print))
    with one_blas_thread(), log.open("a", buffering=1) as file:
        for task in tasks:
            for layout in arguments.layout or VARIANTS:
                read_log()  # Another process may be at work on the other layout.
                if VARIANTS[layout][0] not in results[task["task_id"]]:
                    found = answers(model, windows, task, texts[task["path"]], folder, layout)
                    file.write(json.dumps({"task": task["task_id"], "answers": found}) + "\n")
    read_log()
    report(tasks, results)


if __name__ == "__main__":
    main()

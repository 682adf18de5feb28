"""Replay real commits through the server, and ask for the next edit after each step.

    python -m benchmarks.next_edits.offers WORK

The replayed user sees the best offer alone, takes it if the commit makes that very edit, and refuses it
otherwise. With `--passive` the user does neither, and makes the edits in their order. With `--visiting` the
user also pauses at a line before changing it. It checks commits out in the clones. Run it again to resume.
"""

import argparse
import asyncio
import json
import random
import statistics
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from benchmarks.changes.projects import Project, add_arguments, projects_in
from benchmarks.changes.speed import multiply
from benchmarks.next_edits.follow_ups import PARAMETER, RENAMING, FollowUps
from benchmarks.next_edits.plain_rule import PlainRule
from benchmarks.next_edits.replay import PROJECTS, Replay, Step, replays
from benchmarks.next_edits.served import Served
from benchmarks.tables import table
from caveat.core.edits.rules import Proposal

Result = dict[str, Any]
PLAIN = "The plain rule, no LLM"


async def play(replay: Replay, source: Served | PlainRule, passive: bool, visiting: bool) -> Counter[str]:
    counts, follow_ups, seen = Counter[str](), FollowUps(), set[tuple[object, ...]]()
    step, offered = replay.steps[0], set[tuple[object, ...]]()

    async def answer(offers: list[Proposal]) -> Step | None:
        """The step that the best offer makes, if it is right."""
        best = next(iter(offers), None)
        wanted = best and replay.step_for(best)
        if best and not (passive and best._replace(row=0) in seen):
            seen.add(best._replace(row=0))
            counts.update({"offers": 1, "right": wanted is not None, "after the last": not replay.steps})
        if best and not (wanted or passive):
            await source.refuse()
        return wanted

    while replay.steps:
        for part in step.parts:
            was_offered = (part.path, part.old, part.new) in offered
            follow_ups.add(part, replay.texts[part.path], was_offered)
            counts.update({"lines": part.is_in_place, "offered": part.is_in_place and was_offered})
        replay.make(step)
        wanted = await answer(await source.after(step))
        if visiting and replay.steps and not wanted:
            wanted = await answer(await source.at(replay.steps[0]))
        offered = offered if passive else set()
        offered |= {(part.path, part.old, part.new) for part in (wanted.parts if wanted else ())}
        step = wanted if wanted and not passive else next(iter(replay.steps), step)
    for kind in (RENAMING, PARAMETER):
        counts.update({kind: len(follow_ups.later(kind)), f"{kind} offered": sum(follow_ups.later(kind))})
    return counts


async def results_of(project: Project, arguments: argparse.Namespace) -> list[Result]:
    kept = arguments.work / "offered" / f"{project.name}-{arguments.name}.json"
    if kept.exists():
        return list(json.loads(kept.read_text()))
    results = []
    async with Served.of(project, json.loads(arguments.settings), arguments.pause) as served:
        for replay in replays(project, arguments.commits or project.commits):
            if arguments.shuffled:
                replay.shuffle(random.Random(replay.commit))
            again = replay.copy()
            project.check_out(f"{replay.commit}~")
            if arguments.copies > 1:
                multiply(project, arguments.copies)
            await served.begin(replay)
            result: Result = {
                "Caveat": await play(replay, served, arguments.passive, arguments.visiting),
                "seconds": served.seconds,
            }
            result[PLAIN] = await play(again, PlainRule(again.texts), arguments.passive, arguments.visiting)
            results.append(result | {"files": len(project.files())})
    kept.parent.mkdir(exist_ok=True)
    kept.write_text(json.dumps(results))
    return results


def _share(commits: Sequence[Counter[str]], part: str, whole: str) -> str:
    """With an interval from drawing commits."""
    counts = np.array([[one[part], one[whole]] for one in commits])
    draws = counts[np.random.default_rng(0).integers(len(counts), size=(1000, len(counts)))].sum(axis=1)
    (low, high), (some, every) = (
        np.percentile(draws[:, 0] / np.maximum(draws[:, 1], 1), [2.5, 97.5]),
        counts.sum(0),
    )
    return f"{some / max(every, 1):.1%} ({low:.0%} to {high:.0%}) of {every:,}"


def report(by_project: dict[Project, list[Result]]) -> None:
    shares = {
        "Lines offered exactly": ("offered", "lines"),
        "Offers that are right": ("right", "offers"),
        "Offers after the last edit": ("after the last", "offers"),
        "Later places of a renaming": (f"{RENAMING} offered", RENAMING),
        "Of a new parameter": (f"{PARAMETER} offered", PARAMETER),
    }
    rows = []
    for language in ("python", "typescript", ""):
        results = [one for project, own in by_project.items() if language in project.language for one in own]
        for source in ("Caveat", PLAIN) if results else ():
            commits = [Counter(one[source]) for one in results]
            rows.append(
                [
                    f"{language or 'All'}: {source}",
                    len(commits),
                    *(_share(commits, *keys) for keys in shares.values()),
                ]
            )
    table(["", "Commits", *shares], rows)
    times = {
        project: [1000 * one for result in own for one in result["seconds"]]
        for project, own in by_project.items()
    }
    table(
        ["Milliseconds to an answer", "Files", "Requests", "Median", "95th"],
        (
            [
                project.name,
                by_project[project][0]["files"],
                len(own),
                round(statistics.median(own)),
                round(np.percentile(own, 95)),
            ]
            for project, own in times.items()
        ),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser)
    parser.add_argument("--name", default="shipped", help="under which the results are kept")
    parser.add_argument("--commits", type=int, help="of each project; by default as many as are listed")
    parser.add_argument("--passive", action="store_true")
    parser.add_argument("--visiting", action="store_true")
    parser.add_argument(
        "--shuffled", action="store_true", help="begin anywhere, and take the files in any order"
    )
    parser.add_argument("--copies", type=int, default=1, help="of a Python project's largest package")
    parser.add_argument("--pause", type=float, default=0, help="seconds between a step and the question")
    parser.add_argument("--settings", default="{}", help="for the server, as JSON")
    arguments = parser.parse_args()
    projects = projects_in(arguments, PROJECTS)
    report({project: asyncio.run(results_of(project, arguments)) for project in projects})


if __name__ == "__main__":
    main()

"""Count the suspects for a missed edit: in real commits, and with one of their repeated lines left as it was.

python -m benchmarks.next_edits.missed WORK
"""

import argparse
import math
import random
from collections import Counter
from dataclasses import replace
from pathlib import Path

from benchmarks.changes.projects import Project, add_arguments, projects_in
from benchmarks.next_edits.replay import PROJECTS, replays
from benchmarks.tables import table
from caveat.core.checking.changes import in_git
from caveat.core.evidence.changes.change import Change
from caveat.core.evidence.changes.missed_edits import missed_edits, repeated_edits
from caveat.core.evidence.changes.versions import Inquiry
from caveat.core.progress import never
from caveat.core.requests import Origin


def _inquiry(change: Change) -> Inquiry:
    return Inquiry(change, lambda path: Origin(str(path)), math.inf, never)


def counts_of(project: Project) -> Counter[str]:
    counts = Counter[str]()
    for replay in replays(project, project.commits):
        project.check_out(replay.commit)
        (change,) = in_git([project.root], (), f"{replay.commit}~").changes
        edits, found = repeated_edits(_inquiry(change)), list(missed_edits(_inquiry(change)))
        counts.update({"commits": 1, "with a suspect": bool(found)})
        for path, _, one in found:
            print(project.name, replay.commit, f"{path.name}:{one.row + 1}", one.message, sep="\t")
        if edits:
            edit = random.Random(replay.commit).choice(edits)
            (file,) = (file for file in change.files if file.path == Path(edit.path))
            text = "\n".join([*file.lines[: edit.row], *edit.old, *file.lines[edit.row + 1 :]])
            files = tuple(replace(one, after=text) if one is file else one for one in change.files)
            places = missed_edits(_inquiry(replace(change, files=files, later={file.place: text})))
            counts.update(
                {
                    "left out": 1,
                    "found": (file.path, edit.row) in {(path, one.row) for path, _, one in places},
                }
            )
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser)
    arguments = parser.parse_args()
    projects = projects_in(arguments, PROJECTS)
    counts = sum(map(counts_of, projects), Counter[str]())
    keys = "commits", "with a suspect", "left out", "found"
    table(
        ["Commits", "With a suspect", "With a repeated line left out", "That line is the suspect"],
        [[counts[key] for key in keys]],
    )


if __name__ == "__main__":
    main()

"""Count how often "Did you mean" names the member that stood where another was planted.

    python -m benchmarks.changes.hints WORK

Half of the planted names have nothing to do with the real one, so that nearly any hint for them is wrong.
"""

import argparse
import random
from collections import Counter
from itertools import islice

from benchmarks.changes.applications import plantings
from benchmarks.changes.projects import add_arguments, projects_in
from benchmarks.tables import table
from caveat.cli import options
from caveat.core.requests import FixRequest
from caveat.core.spelling import misspelt, nearest_names, related_names
from caveat.core.syntax.languages import named

FINDINGS = 15  # in each project


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser)
    options.add_model(parser)
    arguments, counts = parser.parse_args(), Counter[tuple[str, bool]]()
    with options.engine() as engine:
        for project in projects_in(arguments):
            every = list(plantings(project))
            found = (
                (site, question, one)
                for site, _, question in random.Random(0).sample(every, len(every))
                for one in engine.checker_pool.findings(question)
                if one.start == site["column"] and one.names
            )
            for site, question, finding in islice(found, FINDINGS):
                line = question.text.split("\n")[finding.row]
                name, models = line[finding.start : finding.end], options.model_options(arguments)
                request = FixRequest(
                    question.text,
                    named(question.language),
                    finding.row,
                    0,
                    len(line),
                    (finding,),
                    models=models,
                )
                hints = {
                    "Caveat": misspelt(name, finding.names)
                    or (related_names(name, finding.names) and engine.meant_name(request)),
                    "The nearest spelling, no LLM": "".join(nearest_names(name, finding.names)[:1]),
                    "Chance": random.Random(line).choice(finding.names),
                }
                counts.update((source, hint == site["name"]) for source, hint in hints.items() if hint)
    sources = dict.fromkeys(source for source, _ in counts)
    table(
        ["", "Right hints", "Wrong ones"],
        ([source, counts[source, True], counts[source, False]] for source in sources),
    )


if __name__ == "__main__":
    main()

"""Have three local models vote on failing Python programs, and set the votes beside the exception rule."""

import json
from collections import defaultdict
from itertools import islice

from benchmarks import shared_data
from benchmarks.tables import table
from caveat.core.checksums import SEAL_BYTES
from caveat.core.llm.load import load_model
from caveat.trainer.data.splits import in_turn, shuffled
from caveat.trainer.sources.tasks.fault_types import UNDEFINED, majority, type_by_rule
from caveat.trainer.sources.tasks.judges import Case, judged

JUDGES = [f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M", "1.7B")]
SAMPLES = 35


def main() -> None:
    by_type = defaultdict(list)
    failing = (row for row in shared_data.rows("generations", "mbpp") if not row["passed"])
    for row in map(json.loads, shuffled([json.dumps(row) for row in failing])):
        by_type[type_by_rule(row["error"])].append(
            Case(row["code"].strip(), row["solution"].strip(), row["error"])
        )
    by_type.pop(UNDEFINED, None)
    cases = list(islice(in_turn(list(map(iter, by_type.values()))), SAMPLES))
    rule = [type_by_rule(case.feedback) for case in cases]
    votes = {
        name: [
            vote[:-SEAL_BYTES].decode()
            for _, vote in judged(load_model(name), (("", case) for case in cases))
        ]
        for name in JUDGES
    }
    votes["Their majority"] = [majority(three) for three in zip(*votes.values(), strict=True)]
    votes["Always the commonest type"] = [max(set(rule), key=rule.count)] * len(rule)
    print(f"{len(cases)} programs of {len(set(rule))} types\n")
    table(
        ["Judge", "Agrees with the rule", "Undefined"],
        ([name, sum(map(str.__eq__, own, rule)), own.count(UNDEFINED)] for name, own in votes.items()),
    )


if __name__ == "__main__":
    main()

"""Print the belief classifier's share of a completion's time, with a warm cache."""

import argparse
from dataclasses import replace
from pathlib import Path

from benchmarks.speed import inside
from benchmarks.speed.trace import trace
from caveat.core.requests import DEFAULT_MODEL
from caveat.core.threads import pick_threads


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    requests = [request for visit in trace(parser.parse_args().corpus, 2) for request in visit.requests(1)]
    for name, gate in (("one line", False), ("a gated answer", True)):
        parts, _ = inside.parts(
            DEFAULT_MODEL, pick_threads(0), [replace(request, gate=gate) for request in requests]
        )
        print(f"{len(requests)} requests: it takes {parts.believing / parts.completing:.2%} of {name}.")


if __name__ == "__main__":
    main()

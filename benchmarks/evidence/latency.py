"""Time the evidence for one new line with a warm checker, in a generated package of 2,000 modules."""

import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.tables import table
from caveat.core.evidence.checker_pool import CheckerPool
from caveat.core.requests import EVIDENCE_SECONDS, EvidenceRequest, Origin

MODULES, ROUNDS = 2000, 20


def module(number: int) -> str:
    """Each imports three earlier ones, so the last reaches nearly all."""
    imported = sorted({number // 2, number - 1, number - 7} & {*range(number)})
    imports = "".join(f"from big.m{other} import C{other}\n" for other in imported)
    methods = "".join(f"    def step_{n}(self, value):\n        return [value] * {n}\n\n" for n in range(20))
    return f"{imports}\n\nclass C{number}:\n{methods}"


def main() -> None:
    with tempfile.TemporaryDirectory() as name, closing(CheckerPool()) as checker_pool:
        (package := Path(name, "big")).mkdir()
        (package / "__init__.py").touch()
        Path(name, "pyproject.toml").touch()
        for number in range(MODULES):
            (package / f"m{number}.py").write_text(module(number))
        start, rows = f"{module(MODULES)}\ndef use(thing: C{MODULES - 1}):\n", []

        def seconds(member: str, findings: int) -> float:
            text, began = f"{start}    thing.{member}(1)\n", time.perf_counter()
            origin, row = Origin(str(package / "new.py")), start.count("\n")
            report = checker_pool.examine(EvidenceRequest(text, "python", origin, (row,), EVIDENCE_SECONDS))
            assert len(report.findings) == findings and not report.unchecked, report
            return time.perf_counter() - began

        rows.append(["The first, with the checker's start", *[round(1000 * seconds("nope", 1))] * 2])
        for title, member, findings in (
            ("A line that is right", "step_", 0),
            ("An invented member", "nope_", 1),
        ):
            times = [1000 * seconds(f"{member}{n}", findings) for n in range(ROUNDS)]
            rows.append([title, round(statistics.median(times)), round(max(times))])
    table(["Evidence", "Median, ms", "Longest, ms"], rows)


if __name__ == "__main__":
    main()

"""Count the evidence that is found in working code: every finding there is a false alarm."""

import argparse
import time
from collections import Counter
from pathlib import Path

from benchmarks.evidence.bare import bare_reports
from benchmarks.evidence.packages import HELD_OUT, OTHERS, environment, files_of, sources_of
from benchmarks.tables import table
from caveat.core.errors import CaveatError
from caveat.core.evidence.checker_pool import CheckerPool
from caveat.core.files.source import read_source
from caveat.core.records import NAMES
from caveat.core.requests import EvidenceRequest, Origin
from caveat.core.syntax.languages import named
from caveat.core.syntax.scan import scan_lines
from caveat.trainer.data.splits import shuffled

LINES_A_FILE = 600
LINES_A_PACKAGE = {"python": 1600, "typescript": 8000, "javascript": 5000, "go": 9000, "java": 7000}
COLUMNS = ("Lines of code", "False alarms", "The bare checker's", "Lines not checked", "Seconds")


def measure(paths: list[Path], language: str, python: str, checker_pool: CheckerPool) -> Counter[str]:
    counts, by_name = (
        Counter[str](),
        {str(path).partition("site-packages")[2] or path.name: path for path in paths},
    )
    for path in map(by_name.__getitem__, shuffled(list(by_name))):
        if counts["Lines of code"] >= LINES_A_PACKAGE[language]:
            break
        try:
            text, origin = read_source(path), Origin(str(path), python)
        except CaveatError:  # Caveat would skip it too.
            continue
        rows = [row for row, line in enumerate(scan_lines(text, named(language))) if line.code.strip()]
        rows, began = rows[-LINES_A_FILE:], time.perf_counter()
        report = checker_pool.examine(
            EvidenceRequest(text, language, origin, tuple(rows), 600, reviewed=True)
        )
        counts["Seconds"] += time.perf_counter() - began
        for finding in report.findings:
            print(f"{path}:{finding.row + 1}: {finding.message}", flush=True)
        counts[
            "Lines not checked" if any(gap.what == NAMES for gap in report.unchecked) else "Lines of code"
        ] += len(rows)
        counts["False alarms"] += len(report.findings)
        if any(gap.what == NAMES for gap in report.unchecked):
            continue
        counts["The bare checker's"] += sum(
            found.start[0] in rows for found in bare_reports(checker_pool, text, language, origin)
        )
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the packages")
    parser.add_argument("languages", nargs="*", default=list(LINES_A_PACKAGE))
    arguments, checker_pool, rows = parser.parse_args(), CheckerPool(), []
    for language in arguments.languages:
        python = environment(arguments.folder / "python") if language == "python" else None
        packages = (
            [list(map(Path, files_of(name, python))) for name in HELD_OUT]
            if python
            else [sources_of(name, language, arguments.folder) for name in OTHERS[language]]
        )
        counts = sum(
            (measure(paths, language, str(python or ""), checker_pool) for paths in packages), Counter[str]()
        )
        rows.append([language, *(round(counts[column]) for column in COLUMNS)])
        checker_pool.close()
    table(["Language", *COLUMNS], rows)


if __name__ == "__main__":
    main()

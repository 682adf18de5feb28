"""Count the evidence that is found in working code: every finding there is a false alarm."""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.evidence.packages import HELD_OUT, environment, files_of
from benchmarks.tables import table
from caveat.core.errors import CaveatError
from caveat.core.evidence.child import examine
from caveat.core.files.source import read_source
from caveat.core.requests import EvidenceRequest, Origin
from caveat.core.syntax.languages import of_file
from caveat.core.syntax.scan import scan_lines
from caveat.trainer.data.splits import shuffled
from caveat.trainer.sources.code.folder import source_files

LINES_A_FILE = 400


def measure(name: str, paths: list[str], python: str, most: int) -> list[object]:
    lines = alarms = 0
    began = time.process_time()
    for path in shuffled(paths):
        if lines >= most:
            break
        try:
            text = read_source(Path(path))
        except CaveatError:  # Caveat would skip it too.
            continue
        language = of_file(Path(path))
        rows = [row for row, line in enumerate(scan_lines(text, language)) if line.code.strip()][
            -LINES_A_FILE:
        ]
        lines += len(rows)
        for finding in (
            examine(EvidenceRequest(text, language.name, Origin(path, python), tuple(rows), 600, True))
            if rows
            else ()
        ):
            alarms += 1
            print(f"{path}:{finding.row + 1}: {finding.message}", flush=True)
    return [name, lines, alarms, round(lines / (time.process_time() - began))]


def other_languages(corpus: Path, most: int) -> Iterator[list[object]]:
    files = [file.path for file in source_files(corpus) if file.split == "test"]
    for name in ("java", "javascript", "typescript"):
        yield measure(name, [str(path) for path in files if of_file(path).name == name], "", most)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environment", type=Path, help="a folder for the packages")
    parser.add_argument("packages", nargs="*", default=list(HELD_OUT))
    parser.add_argument("--lines", type=int, default=1200, help="of each package")
    parser.add_argument("--corpus", type=Path, help="also the syntax of its test split's other languages")
    arguments = parser.parse_args()
    python = environment(arguments.environment)
    rows = [
        measure(name, list(files_of(name, python)), str(python), arguments.lines)
        for name in arguments.packages
    ]
    rows.append(["All Python", *(sum(row[column] for row in rows) for column in (1, 2)), ""])
    rows += other_languages(arguments.corpus, 20 * arguments.lines) if arguments.corpus else []
    table(["Package", "Lines of code", "False alarms", "Lines a second"], rows)


if __name__ == "__main__":
    main()

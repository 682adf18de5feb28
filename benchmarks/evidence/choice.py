"""Compare the bare ty and pyrefly on installed packages: planted members that they find, and false alarms.

python -m benchmarks.evidence.choice rich jinja2 requests      # with both programs on PATH
"""

import ast
import importlib.util
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.tables import table

PLANTED = "_planted"
CHECKERS = {
    "ty": ["ty", "check", "--output-format", "concise", "--python", sys.prefix],
    "pyrefly": [
        "pyrefly",
        "check",
        "--output-format",
        "min-text",
        "--python-interpreter-path",
        sys.executable,
    ],
}
CODES = re.compile(
    r"\[(missing-(attribute|argument|module-\w+)|unresolved-reference|unknown-(name|argument)"
    r"|unexpected-keyword|bad-argument-count|too-many-positional-arguments)\](?!.*NoneType)"
)


def plant(path: Path) -> int:
    """Rename a member that is read, on one line in ten of those that have one."""
    lines, rng = path.read_bytes().split(b"\n"), random.Random(path.name)
    nodes = ast.walk(ast.parse(b"\n".join(lines)))
    read = [node for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load)]
    ends = {node.end_lineno: node.end_col_offset for node in rng.sample(read, len(read)) if node.end_lineno}
    chosen = rng.sample(sorted(ends), len(ends) // 10)
    for number in chosen:
        line = lines[number - 1]
        lines[number - 1] = line[: ends[number]] + PLANTED.encode() + line[ends[number] :]
    path.write_bytes(b"\n".join(lines))
    return len(chosen)


def reports(checker: str, folder: Path) -> list[str]:
    done = subprocess.run(CHECKERS[checker], cwd=folder, capture_output=True, text=True, check=False)
    return [line for line in done.stdout.splitlines() if CODES.search(line) and "`None`" not in line]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, rows = Path(name), {}
        for package in sys.argv[1:]:
            spec = importlib.util.find_spec(package)
            assert spec and spec.origin, f"{package} is not installed"
            shutil.copytree(Path(spec.origin).parent, folder / package)
        (folder / "pyrefly.toml").write_text(
            'check-unannotated-defs = true\ninfer-return-types = "checked"\n'
        )
        files = sorted(folder.rglob("*.py"))
        lines = sum(path.read_bytes().count(b"\n") for path in files)
        for checker in CHECKERS:
            began = time.perf_counter()
            rows[checker] = [len(reports(checker, folder)), round(time.perf_counter() - began, 1)]
        planted = sum(map(plant, files))
        for checker, row in rows.items():
            row.append(sum(PLANTED in line for line in reports(checker, folder)))
    header = ["Checker", f"Alarms in {lines:,} lines", "Seconds", f"Found of {planted:,} planted"]
    table(header, [[checker, *row] for checker, row in rows.items()])


if __name__ == "__main__":
    main()

"""Time a whole file's check from a cold process, and count what the cache spares after edits.

    python -m benchmarks.speed.check FILE [--other "OTHER/run caveat"] [--model NAME]

FILE is Python of some hundred lines. A copy of its folder's Python files is its project. Each cached check is
compared with one under --no-cache. The programs must have been run before, so that their models are ready.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.tables import table
from caveat.core.storage import cache_folder

# The command line, which then prints how many tokens went through the kernel's layers.
COUNTING = """
import sys
from caveat.cli.main import main
from caveat.core.llm.backends.cpu.backend import CpuBackend

forward, tokens = CpuBackend._forward, []

def counted(backend, batch, *arguments, **named):
    tokens.extend(id for part in batch for id in part.ids)
    return forward(backend, batch, *arguments, **named)

CpuBackend._forward = counted
status = main()
print(len(tokens), file=sys.stderr)
sys.exit(status)
"""
OURS = [sys.executable, "-P", "-c", COUNTING]


@dataclass(frozen=True)
class Run:
    seconds: float
    output: str
    errors: str

    @property
    def tokens(self) -> int:
        return int(self.errors.split()[-1])


def run(command: list[str], folder: Path) -> Run:
    began = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode in (0, 1) and "not checked" not in done.stderr, done.stderr
    return Run(time.perf_counter() - began, done.stdout, done.stderr)


def edit(path: Path, share: float, insert: bool = False) -> None:
    """Change the first assignment after this share of the file, or insert a changed copy of it."""
    lines = path.read_text().splitlines(keepends=True)
    row = next(row for row in range(int(share * len(lines)), len(lines)) if " = " in lines[row])
    lines[row] = lines[row] * insert + lines[row].replace(" = ", " = spare = ", 1)
    path.write_text("".join(lines))


def after_edits(path: Path, flags: list[str]) -> list[list[object]]:
    others = [other for other in path.parent.glob("*.py") if other != path]
    changes = {
        "The first check": lambda: None,
        "No change": lambda: None,
        "A line changed in the largest other file": lambda: edit(
            max(others, key=lambda p: p.stat().st_size), 0.5
        ),
        "A line changed after 25% of the file": lambda: edit(path, 0.25),
        "A line changed after 75%": lambda: edit(path, 0.75),
        "A line inserted after 50%": lambda: edit(path, 0.5, insert=True),
    }
    rows: list[list[object]] = []
    for name, change in changes.items():
        change()
        command = [*OURS, "check", path.name, "--json", *flags]
        cached, fresh = run(command, path.parent), run([*command, "--no-cache"], path.parent)
        assert cached.output == fresh.output, name
        rows.append([name, cached.tokens, fresh.tokens, cached.seconds, fresh.seconds])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--other", type=shlex.split, help="the command of another Caveat to time")
    parser.add_argument("--model")
    arguments = parser.parse_args()
    flags = ["--model", arguments.model] if arguments.model else []
    with tempfile.TemporaryDirectory() as name:
        for file in arguments.file.parent.glob("*.py"):
            shutil.copy(file, name)
        subprocess.run(["git", "init", "--quiet", name], check=True)
        path = Path(name, arguments.file.name)
        # An earlier run's entries must not be found, and the packed model need not be made again.
        (cache := Path(name, ".cache")).mkdir()
        (cache / "models").symlink_to(cache_folder() / "models")
        os.environ["CAVEAT_CACHE"] = str(cache)
        if arguments.other:
            other = run([*arguments.other, "check", path.name, *flags], path.parent)
            table(["", "Seconds"], [["The other's first check", other.seconds]])
        table(["", "Tokens read", "With --no-cache", "Seconds", "With --no-cache"], after_edits(path, flags))


if __name__ == "__main__":
    main()

"""Time a hook from a cold process, and a whole file's check beside another checkout's.

    python -m benchmarks.speed.check FILE --other "OTHER/run caveat"

FILE is Python of some hundred lines. Both programs must have been run before, so that their models are ready.
"""

import argparse
import json
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.tables import table

OURS = [sys.executable, "-m", "caveat.cli"]
EDIT_LINES, HOOKS = 20, 5


def seconds(command: list[str], folder: Path, given: str = "") -> float:
    began = time.perf_counter()
    done = subprocess.run(command, cwd=folder, input=given, capture_output=True, text=True, check=False)
    assert done.returncode in (0, 1) and "not checked" not in done.stderr, done.stderr
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--other", type=shlex.split, required=True, help="the command of the other Caveat")
    arguments = parser.parse_args()
    lines = arguments.file.read_text().splitlines(keepends=True)
    with tempfile.TemporaryDirectory() as name:
        (path := (folder := Path(name)) / "app.py").write_text("".join(lines))

        def hook(start: int) -> float:
            earlier = "".join(lines[:start] + lines[start + EDIT_LINES :])
            edit = {"tool_input": {"file_path": str(path)}, "tool_response": {"originalFile": earlier}}
            return seconds(
                [*OURS, "hook", "--no-cache"], folder, json.dumps(edit | {"hook_event_name": "PostToolUse"})
            )

        hooks = [hook(len(lines) * number // (HOOKS + 1)) for number in range(1, HOOKS + 1)]
        other, first = (
            seconds([*program, "check", str(path)], folder) for program in (arguments.other, OURS)
        )
        again = []
        for share in (0.25, 0.5, 0.75):
            row = next(row for row in range(int(share * len(lines)), len(lines)) if " = " in lines[row])
            lines[row] = lines[row].replace(" = ", " = spare = ", 1)
            path.write_text("".join(lines))
            again.append(seconds([*OURS, "check", str(path)], folder))
    rows = [
        [
            f"A hook on {EDIT_LINES} lines, the median of {HOOKS}",
            statistics.median(hooks),
            f"longest {max(hooks):.1f} s",
        ],
        [f"The other's check of {len(lines)} lines", other, ""],
        ["Ours", first, f"{other / first:.1f} times as fast"],
        [
            "Again after a one-line edit, the median of 3",
            statistics.median(again),
            f"{statistics.median(again) / first:.2f} of that",
        ],
    ]
    table(["", "Seconds", ""], rows)


if __name__ == "__main__":
    main()

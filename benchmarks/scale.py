"""Time and memory of the trainer at ten times the rows, on real generations saved in Collu-Bench's layout."""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import shared_data
from benchmarks.tables import table
from caveat.trainer.data.splits import shuffled

FIELD = json.dumps([[["token", -1.2345678]] * 100] * 150)  # 100 candidates for each of 150 tokens
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def write_rows(path: Path, count: int, datasets: list[str]) -> None:
    """Each row is made a task of its own, so that ten times the rows are ten times the samples."""
    failing = [
        json.dumps(row)
        for name in datasets
        for row in shared_data.rows("generations", name)
        if not row["passed"]
    ]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=";")
        writer.writerow(
            ["task_id", "dataset", "model", "question", "model_output", "closest_gt", "token_logprobs"]
        )
        for number, row in enumerate(map(json.loads, shuffled(failing)[:count])):
            prompt = (
                f"{row['prompt']}" + " " * (number % 50) + "\n" * (number // 50)
            )  # The cache would share equal ones.
            writer.writerow(
                [number, row["dataset"], row["model"], prompt, row["code"], row["solution"], FIELD]
            )


def measured(arguments: list[object], home: Path) -> tuple[float, float]:
    """Processor seconds, and the most resident megabytes."""
    command = [sys.executable, "-m", "caveat.cli", *map(str, arguments), "--json"]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | {"CAVEAT_HOME": str(home)})
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(command)}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    results = []
    for command, least in (("dataset", 600), ("train", 100)):
        for count in (least, 10 * least):
            with tempfile.TemporaryDirectory(dir=".") as name:
                source = Path(name, "rows.csv")
                write_rows(source, count, ["*"] if command == "dataset" else ["mbpp", "humaneval-java"])
                training = [
                    "--model",
                    SMALL_MODEL,
                    "--threads",
                    1,
                    "--role",
                    "review",
                    "--estimator",
                    "transformer",
                ]
                flags = ["-o", Path(name, "data")] if command == "dataset" else training
                seconds, memory = measured([command, source, *flags], Path(name, "home"))
                results.append(
                    [
                        f"`caveat {command}`",
                        f"{count:,}",
                        f"{source.stat().st_size / 1e6:,.0f} MB",
                        f"{seconds:.0f} s",
                        f"{memory:,.0f} MB",
                    ]
                )
    table(["", "Rows", "File", "Processor time", "Peak memory"], results)


if __name__ == "__main__":
    main()

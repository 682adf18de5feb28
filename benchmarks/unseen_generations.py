"""Save the public generations that no shipped detector was fitted on, in Collu-Bench's layout."""

import argparse
import csv
from pathlib import Path

from benchmarks import shared_data
from caveat.trainer.data.task import Task
from caveat.trainer.sources.tables.selection import split_of


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="the CSV file to write")
    with parser.parse_args().table.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=";")
        writer.writerow(["task_id", "dataset", "model", "question", "model_output", "closest_gt"])
        for row in shared_data.rows("generations"):
            task = Task(str(row["task_id"]), row["dataset"], row["language"], row["prompt"], row["solution"])
            if not row["passed"] and split_of(task.key) == "test":
                name = f"unseen-{task.id}"  # A task's split follows from its name, so it is dealt out anew.
                writer.writerow([name, task.dataset, row["model"], task.prompt, row["code"], task.solution])


if __name__ == "__main__":
    main()

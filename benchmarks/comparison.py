"""Build data sets from the public data, evaluate each, and print the tables of docs/replications.md.

    CAVEAT_DATA=... python -m benchmarks.comparison WORK [RUN...]

The runs `own` and `others` are the default model's. In `large`, the large model reads its own answers.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks import shared_data
from benchmarks.tables import table
from caveat.core.requests import DEFAULT_MODEL, LARGE_MODEL
from caveat.core.storage import write_atomically

RUNS = {"own": ["--limit=600", "--run-tests"], "others": ["--limit=1000"], "large": ["--limit=240"]}
BASELINES = ("random", "text-only", "msp", "perplexity", "max-entropy", "attention-score", "line-probability")


def caveat(*arguments: object) -> dict[str, Any]:
    command = [sys.executable, "-m", "caveat.cli", *map(str, arguments), "--json"]
    return dict(json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout))


def _source(work: Path, name: str) -> Path:
    if name != "large":
        return shared_data.folder("tasks" if name == "own" else "generations")
    tasks = {row["task_id"]: row for row in shared_data.rows("tasks")}
    rows = (tasks[row["task_id"]] | row for row in shared_data.rows_of_file("assistants/smollm3"))
    write_atomically(work / "smollm3.jsonl", "\n".join(map(json.dumps, rows)).encode())
    return work / "smollm3.jsonl"


def evaluated(work: Path, name: str, threads: int) -> dict[str, Any]:
    model = f"--model={LARGE_MODEL if name == 'large' else DEFAULT_MODEL}", f"--threads={threads}"
    if not (work / f"{name}.json").exists():
        caveat("dataset", _source(work, name), "-o", work / name, *RUNS[name], *model)
        (work / f"{name}.json").write_text(
            json.dumps(caveat("evaluate", work / name, "-o", work / f"{name}.html", *model))
        )
    return dict(json.loads((work / f"{name}.json").read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for the data sets and the reports")
    parser.add_argument("runs", nargs="*", default=list(RUNS))
    parser.add_argument("--threads", type=int, default=0)
    arguments = parser.parse_args()
    documents = {name: evaluated(arguments.work, name, arguments.threads) for name in arguments.runs}
    runs = {
        name: {(row["estimator"], " + ".join(row["features"])): row for row in document["rows"]}
        for name, document in documents.items()
    }

    def cell(name: str, estimator: str, features: str = "") -> str:
        row = runs[name][estimator, features]
        return f"{row['pr_auc']:.3f} ± {row['pr_auc_spread']:.2f}"

    fitted = [(name, estimator) for name in runs for estimator in ("linear", "mlp", "transformer")]
    columns = dict.fromkeys(features for _, features in runs[arguments.runs[0]] if features)
    table(
        ["", *map(", ".join, fitted)],
        ([features, *(cell(*pair, features) for pair in fitted)] for features in columns),
    )
    table(["", *runs], ([baseline, *(cell(name, baseline) for name in runs)] for baseline in BASELINES))
    for name, document in documents.items():
        headline = document["headline"]
        print(f"{name}: {headline}\n{document['data']}\n")
        chosen = [
            *((baseline, "") for baseline in BASELINES),
            (headline["estimator"], " + ".join(headline["features"])),
        ]
        keys = ("pr_auc", "pr_auc_all_lines", "pr_auc_failing", "pr_auc_without_references", "roc_auc")
        rows = [runs[name][key] for key in chosen]
        table(
            [name, *keys, "functions, max", "functions, mean"],
            (
                [
                    row["estimator"],
                    *(row[key] for key in keys),
                    *(pooled["roc_auc"] for pooled in row["functions"].values()),
                ]
                for row in rows
            ),
        )
        if domains := document["cross_domain"]:
            table(domains[0], (row.values() for row in domains))
        table(
            ["type", "samples", "lines", *document["types"][0]["pr_auc"]],
            (
                [row["type"], row["samples"], row["lines"], *row["pr_auc"].values()]
                for row in document["types"]
            ),
        )


if __name__ == "__main__":
    main()

"""Build two data sets from the public data, evaluate both, and print the tables of docs/figures.md."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks import shared_data
from benchmarks.tables import table

RUNS = {"own": ("tasks", "--limit=600", "--run-tests"), "others": ("generations", "--limit=1000")}
BASELINES = ("random", "text-only", "msp", "perplexity", "max-entropy", "attention-score", "line-probability")


def caveat(*arguments: object) -> dict[str, Any]:
    command = [sys.executable, "-m", "caveat.cli", *map(str, arguments), "--json"]
    return dict(json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout))


def evaluated(work: Path, name: str) -> dict[str, Any]:
    kind, *flags = RUNS[name]
    if not (work / f"{name}.json").exists():
        caveat("dataset", shared_data.folder(kind), "-o", work / name, *flags)
        (work / f"{name}.json").write_text(
            json.dumps(caveat("evaluate", work / name, "-o", work / f"{name}.html"))
        )
    return dict(json.loads((work / f"{name}.json").read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for the data sets and the reports")
    work = parser.parse_args().work
    documents = {name: evaluated(work, name) for name in RUNS}
    runs = {
        name: {(row["estimator"], " + ".join(row["features"])): row for row in document["rows"]}
        for name, document in documents.items()
    }

    def cell(name: str, estimator: str, features: str = "") -> str:
        row = runs[name][estimator, features]
        return f"{row['pr_auc']:.3f} ± {row['pr_auc_spread']:.2f}"

    fitted = [(name, estimator) for name in RUNS for estimator in ("linear", "mlp", "transformer")]
    columns = dict.fromkeys(features for _, features in runs["own"] if features)
    table(
        ["", *map(", ".join, fitted)],
        ([features, *(cell(*pair, features) for pair in fitted)] for features in columns),
    )
    table(["", *RUNS], ([baseline, *(cell(name, baseline) for name in RUNS)] for baseline in BASELINES))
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
        table(document["cross_domain"][0], (row.values() for row in document["cross_domain"]))
        table(
            ["type", "samples", "lines", *document["types"][0]["pr_auc"]],
            (
                [row["type"], row["samples"], row["lines"], *row["pr_auc"].values()]
                for row in document["types"]
            ),
        )


if __name__ == "__main__":
    main()

"""Collu-Bench as the hub stores it, with made-up rows."""

import csv
import json
import subprocess
import sys

import pyarrow
import pytest
from pyarrow import parquet

from caveat.trainer.data.dataset import read_task_rows
from caveat.trainer.data.splits import SPLITS
from support.editor import environment
from support.hub import serving

FIELDS = ("buggy_function_before", "buggy_lines", "buggy_function_after", "fixed_lines", "start_code", "text")
JAVA = {
    "buggy_function_before": "int f(int i) {\n",
    "buggy_lines": "    i++;\n",
    "buggy_function_after": "    return i;\n}\n",
}


def row(task, dataset, output, closest, **meta):
    about = {"model": "Coder", "dataset": dataset, "task_id": task, "hallucination_token_index": 0}
    return about | {"meta": dict.fromkeys(FIELDS) | meta, "model_output": output, "closest_gt": closest}


SQL = "    c.run('''\n        SELECT {};\n    ''')\n"
ROWS = [
    *(
        row(f"s{n}", "mbpp", "    return a - 1\n", "    return a + 1\n", start_code=f"def f{n}(a):\n")
        for n in range(9)
    ),
    row("fix", "humaneval-java", "    i--;\n", "    i += 2;\n", fixed_lines="    i += 2;\n", **JAVA),
    row("delete", "defects4j", "    i--;\n", "", **JAVA),
    row(
        "sql",
        "swe-bench",
        SQL.format(2),
        SQL.format(1),
        buggy_function_before="def f(c):\n",
        buggy_lines="    pass\n",
    ),
    row("bare", "mbpp", "a = 1\n", "a = 2\n"),
]


def save(folder, way):
    folder.mkdir(exist_ok=True)
    if way == "parquet":
        (folder / "data").mkdir()
        for part in range(2):
            parquet.write_table(
                pyarrow.Table.from_pylist(ROWS)[7 * part : 7 * part + 7], folder / f"data/{part}.parquet"
            )
        return folder
    with (folder / "rows").open("w", newline="") as file:
        if way == "csv":
            file.write("A title\n" * 30)
            writer = csv.DictWriter(file, list(ROWS[0]))
            writer.writeheader(), writer.writerows(ROWS)
        else:
            json.dump({"data": ROWS}, file, indent=1 if way == "indented json" else None)
    return folder / "rows"


def tasks_in(folder):
    return {row.task.id: row for split in SPLITS for row in read_task_rows(folder, split)}


@pytest.mark.parametrize("way", ["parquet", "csv", "json", "indented json"])
def test_meta_gives_the_prompts(caveat, tmp_path, way):
    caveat.json("dataset", save(tmp_path / "source", way), "-o", tmp_path / "data", "--model", "/no/model")
    assert caveat.err == "caveat: 1 of 13 rows have no prompt, so their code is read without its task\n"
    rows = tasks_in(tmp_path / "data")
    assert {
        name: (rows[name].task.kind, rows[name].task.language) for name in ("s0", "fix", "delete", "sql")
    } == {
        "s0": ("synthesis", "python"),
        "fix": ("repair", "java"),
        "delete": ("repair", "java"),
        "sql": ("repair", "python"),
    }
    assert rows["s0"].answers[0].code == "def f0(a):\n    return a - 1\n"
    wrong, right = rows["delete"].answers
    assert [(line.text, line.hallucinated) for line in wrong.written] == [("    i--;", True)]
    assert right.code == "int f(int i) {\n    return i;\n}\n"


def test_it_is_fetched_from_the_hub_once(tmp_path):
    folder = save(tmp_path / "source", "parquet")

    def build(output):
        command = [sys.executable, "-m", "caveat.cli", "dataset", "lt-asset/collu-bench", "-o", output]
        return subprocess.run(
            command, env=environment(**hub.environment), cwd=tmp_path, capture_output=True, text=True
        )

    with serving(folder, tmp_path / "cache", "datasets/lt-asset/collu-bench") as hub:
        assert (done := build("first")).returncode == 0, done.stderr
    assert build("second").returncode == 0
    assert (
        tasks_in(tmp_path / "first") == tasks_in(tmp_path / "second")
        and len(tasks_in(tmp_path / "first")) == 13
    )


def test_a_data_set_is_never_lost_to_another_source_or_to_a_failed_write(caveat, tmp_path, monkeypatch):
    first, second = (save(tmp_path / name, "json") for name in ("first", "second"))
    flags = "-o", tmp_path / "data", "--model", "/no/model"
    caveat.json("dataset", first, *flags)
    before = {path: path.read_bytes() for path in (tmp_path / "data").glob("*.json*")}
    assert caveat("dataset", second, *flags) == 2 and "the data set of another source" in caveat.err

    def failing(task, chosen, solutions):
        raise KeyboardInterrupt

    monkeypatch.setattr("caveat.trainer.sources.tables.build.labelled", failing)
    assert caveat("dataset", first, *flags) == 130
    assert {path: path.read_bytes() for path in (tmp_path / "data").glob("*.json*")} == before

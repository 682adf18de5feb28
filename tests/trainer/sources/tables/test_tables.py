"""Tables as people save them, and as they break them."""

import gzip
import json
import shutil
import subprocess
import sys

import pyarrow
import pytest
from pyarrow import feather, ipc, parquet

from caveat.trainer.data.dataset import read_task_rows
from caveat.trainer.data.splits import SPLITS
from caveat.trainer.sources.tables import records
from support.exercises import collu_rows, generations, tasks, write_csv, write_jsonl


@pytest.fixture
def built(caveat, tmp_path):
    def built(source, *flags):
        shutil.rmtree(tmp_path / "data", ignore_errors=True)
        caveat.json("dataset", source, "-o", tmp_path / "data", "--model", "/no/model", *flags)
        return {split: list(read_task_rows(tmp_path / "data", split)) for split in SPLITS}

    return built


def answers(splits):
    return [answer for rows in splits.values() for row in rows for answer in row.answers]


def test_each_failing_row_is_labelled_and_paired_with_a_correct_one(built, tmp_path):
    splits = built(write_csv(tmp_path / "collu.csv"))
    assert [len(rows) for rows in splits.values()] == [18, 6, 6]
    rows = {row.task.id: row for rows in splits.values() for row in rows}
    wrong, right = rows["sums-java/1"].answers
    assert [(line.text.strip(), line.hallucinated) for line in wrong.written] == [
        ("if (number != limit)", True),
        ("result += number;", False),
    ]
    assert (wrong.model, wrong.passed, wrong.type) == ("Coder-0", False, "logic-deviation")
    assert (right.model, right.code) == ("reference", rows["sums-java/1"].task.solution)
    assert [line.line for line in rows["sums/0"].answers[0].lines if line.hallucinated] == [6]


@pytest.mark.parametrize(
    ("encoding", "comment"),
    [("shift_jis", "合計金額を計算する"), ("gbk", "计算订单的总金额"), ("cp1251", "Вычисляет сумму")],
)
def test_a_table_in_another_code_page_gives_its_real_text(tmp_path, encoding, comment):
    (path := tmp_path / "a.csv").write_bytes(f"prompt,solution\n# {comment},pass\n".encode(encoding))
    (record,) = records.records(path, ("prompt", "solution"))
    assert record.fields == {"prompt": f"# {comment}", "solution": "pass"}


def resaved(change):
    return lambda path: path.write_bytes(change(write_csv(path).read_text(encoding="utf-8")))


def as_stream(path):
    table = pyarrow.Table.from_pylist(collu_rows())
    with ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, 7)


def saved_by_datasets(path):
    (path / "train").mkdir(parents=True)
    (path / "dataset_dict.json").write_text('{"splits": ["train"]}')
    as_stream(path / "train" / "data-00000-of-00001.arrow")


def renamed(change):
    return lambda path: write_csv(
        path, [{change(key): value for key, value in row.items()} for row in collu_rows()]
    )


WAYS = {
    "commas": lambda path: write_csv(path, delimiter=","),
    "tabs": lambda path: write_csv(path, delimiter="\t"),
    "bom and crlf": resaved(lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")),
    "utf-16": resaved(lambda text: text.encode("utf-16")),
    "windows-1252": resaved(lambda text: text.encode("cp1252")),
    "title rows": resaved(lambda text: f"sep=;\nCollu-Bench; exported\n;;\n{text}\n;;;\n".encode()),
    "spaces after separators": lambda path: path.write_text(
        "\n".join(
            "; ".join('"{}"'.format(str(cell).replace('"', '""')) for cell in row)
            for row in [collu_rows()[0], *map(dict.values, collu_rows())]
        ),
        encoding="utf-8",
    ),
    "gzip": resaved(lambda text: gzip.compress(text.encode())),
    "capitals": renamed(str.upper),
    "spaces": renamed(lambda name: f" {name.replace('_', ' ').title()}"),
    "huge fields": lambda path: write_csv(
        path, [row | {"token_logprobs": "[1;\n2]" * 50_000} for row in collu_rows()]
    ),
    "another order": lambda path: write_csv(
        path, [dict(reversed(row.items())) for row in reversed(collu_rows())]
    ),
    "jsonl": lambda path: write_jsonl(path, collu_rows()),
    "json": lambda path: path.write_text(json.dumps(collu_rows(), indent=1)),
    "parquet": lambda path: parquet.write_table(pyarrow.Table.from_pylist(collu_rows()), path),
    "arrow": lambda path: feather.write_feather(pyarrow.Table.from_pylist(collu_rows()), path),
    "arrow stream": as_stream,
    "datasets": saved_by_datasets,
}


@pytest.mark.parametrize("way", WAYS)
def test_it_reads_the_same_however_it_was_saved(way, built, built_once, caveat, source, tmp_path):
    folder = built_once("collu", lambda folder: caveat.json("dataset", source, "-o", folder))
    clean = {split: list(read_task_rows(folder, split)) for split in SPLITS}
    WAYS[way](tmp_path / "other")
    assert built(tmp_path / "other") == clean
    assert caveat.err == ""


def test_generations_give_the_same_labels_and_a_passing_one_has_none(built, tmp_path):
    def labels(splits):
        return {answer.code: answer.lines for answer in answers(splits)}

    rows = generations()
    assert labels(built(write_jsonl(tmp_path / "g.jsonl", rows))) == labels(
        built(write_csv(tmp_path / "c.csv"))
    )
    as_csv = built(write_csv(tmp_path / "g.csv", [row | {"passed": "TRUE"} for row in rows]))
    assert not any(line.hallucinated for answer in answers(as_csv) for line in answer.lines)


def test_another_passing_generation_is_a_reference_too(built, tmp_path):
    rows = generations()
    other = rows[1]["prompt"] + "    kept = [n for n in numbers if n > limit]\n    return sum(kept)\n"
    rows += [rows[1] | {"code": other}, rows[0] | {"code": other.replace("sum(", "len(")}]
    (answer,) = [
        answer for answer in answers(built(write_jsonl(tmp_path / "g.jsonl", rows))) if "len(" in answer.code
    ]
    assert [line.hallucinated for line in answer.written] == [False, True]


def test_filters_and_an_even_limit(built, caveat, tmp_path):
    source = write_csv(tmp_path / "collu.csv")
    assert {answer.model for answer in answers(built(source, "--written-by", "coder_1"))} == {
        "Coder-1",
        "reference",
    }
    assert {row.task.language for row in built(source, "--dataset", "Sums-Java")["train"]} == {"java"}
    assert "it has Coder-0, Coder-1, Coder-2" in caveat.refusal("train", source, "--written-by", "nobody")
    many = [
        row | {"code": row["code"] + "\n" * n}
        for row in generations()
        for n in range(9 if "java" in row["dataset"] else 1)
    ]
    splits = built(write_jsonl(tmp_path / "many.jsonl", many), "--limit", 88)
    sizes = {(row.task.language, len(row.answers)) for rows in splits.values() for row in rows}
    assert sizes == {("python", 2), ("java", 4)}


def test_a_task_keeps_its_split_under_any_limit_and_spelling(built, tmp_path):
    def splits(spelling, *flags):
        rows = [
            generations()[0] | {"task_id": spelling.format(n), "dataset": "HumanEval"} for n in range(200)
        ]
        found = built(write_jsonl(tmp_path / "g.jsonl", rows), *flags)
        return {(row.task.key, split) for split, rows in found.items() for row in rows}

    few, every = splits("{}", "--limit", 40), splits("HumanEval/{}")
    assert len(few) == 20
    assert few < every
    assert len(every) == len(dict(every)) == 200


def test_a_bad_row_is_skipped_counted_and_named(caveat, tmp_path):
    rows = collu_rows()
    rows[2]["model_output"], rows[4]["closest_gt"] = "", "x = 1\0"
    source = write_csv(tmp_path / "collu.csv", rows)
    source.write_bytes(source.read_bytes() + b"31;only;three\n")
    document = caveat.json("dataset", source, "-o", tmp_path / "data")
    assert (document["skipped_rows"], sum(split["tasks"] for split in document["splits"].values())) == (3, 28)
    for part in (
        "row 3 (line",
        "it has no model_output",
        "row 5 (",
        "it is binary",
        "row 31 (",
        "3 fields",
        "3 of 31 rows",
    ):
        assert part in caveat.err
    source = write_jsonl(tmp_path / "g.jsonl", [[1], generations()[0] | {"passed": "maybe"}, *generations()])
    source.write_text(source.read_text() + '{"task_id": "cut')
    assert caveat.json("dataset", source, "-o", tmp_path / "other")["skipped_rows"] == 3
    assert "line 2, is skipped: its passed is 'maybe'" in caveat.err
    assert "line 63, is skipped: it is not JSON" in caveat.err


@pytest.mark.parametrize("command", ["train", "evaluate"])
def test_what_cannot_work_is_refused_before_the_model_loads(command, caveat, tmp_path, monkeypatch):
    def refusal(source, *flags):
        return caveat.refusal(command, source, "--model", "/no/model", *flags)

    def without(column, rows):
        return write_csv(tmp_path / "a.csv", [{k: v for k, v in row.items() if k != column} for row in rows])

    assert "reads as Collu-Bench, but lacks the column closest_gt" in refusal(
        without("closest_gt", collu_rows())
    )
    assert "lacks the column model_output" in refusal(without("model_output", collu_rows()))
    assert "reads as generations, but lacks the column code" in refusal(without("code", generations()))
    assert "reads as tasks, but lacks the column solution" in refusal(without("solution", tasks()[1::2][:9]))
    for count in (3, 8):
        assert "too few rows" in refusal(write_csv(tmp_path / "a.csv", collu_rows()[:count]))
        assert "too few rows" in refusal(write_jsonl(tmp_path / "t.jsonl", tasks()[:count]))
    assert "one class only" in refusal(write_jsonl(tmp_path / "g.jsonl", generations()[1::2]))
    assert "--run-tests is for tasks" in refusal(write_csv(tmp_path / "a.csv"), "--run-tests")
    (tmp_path / "cut.gz").write_bytes(gzip.compress((tmp_path / "a.csv").read_bytes())[:-200])
    assert "cut short" in refusal(tmp_path / "cut.gz")
    (tmp_path / "cut.parquet").write_bytes(b"PAR1 and no more")
    assert "is damaged" in refusal(tmp_path / "cut.parquet")
    (tmp_path / "empty.csv").touch()
    assert "has no rows of Collu-Bench" in refusal(tmp_path / "empty.csv")
    monkeypatch.setattr(records, "MOST_ROW", 500)
    assert "has a line of over 500 characters" in refusal(tmp_path / "a.csv")


def test_existing_generations_need_no_torch(tmp_path):
    script = "import sys; from caveat.cli.main import main; sys.exit(main() or 'torch' in sys.modules)"
    command = [
        sys.executable,
        "-c",
        script,
        "dataset",
        write_csv(tmp_path / "a.csv"),
        "-o",
        tmp_path / "data",
    ]
    assert subprocess.run(command, check=False).returncode == 0

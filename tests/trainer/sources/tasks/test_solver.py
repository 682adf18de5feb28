"""The real model answers a table of tasks."""

import json

import pytest

from caveat.core.llm.model import Model
from caveat.trainer.data.dataset import read_task_rows
from support.exercises import tasks, write_jsonl


@pytest.mark.real
def test_the_model_solves_tasks_and_the_tests_say_how_well(caveat, real_model, tmp_path, monkeypatch):
    easy = {
        "task_id": "add",
        "dataset": "sums",
        "prompt": 'def add(a, b):\n    """Return the sum of a and b."""\n',
    }
    easy |= {"solution": easy["prompt"] + "    return sum([a, b])\n", "tests": "assert add(1, 2) == 3"}
    source = write_jsonl(tmp_path / "tasks.jsonl", [easy, *tasks()[8:13]])

    def answers(*flags):
        caveat.json("dataset", source, "-o", tmp_path / "data", *flags)
        rows = (
            row
            for split in ("train", "validation", "test")
            for row in read_task_rows(tmp_path / "data", split)
        )
        return {row.task.id: row.answers for row in rows}

    own, reference = answers()["add"]
    assert (own.passed, own.written[-1].hallucinated, reference.model) == (None, True, "reference")
    monkeypatch.setattr(Model, "decode_many", lambda model, bundles, layers: [pytest.fail() for _ in bundles])
    tested = answers("--run-tests")
    (own,) = tested["add"]
    assert (own.passed, own.written[-1].hallucinated) == (True, False)
    assert tested["sums/4"][0].passed is False
    assert json.loads((tmp_path / "data" / "manifest.json").read_text())["format"] == 3

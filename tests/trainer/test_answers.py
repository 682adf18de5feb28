"""Training and evaluating on answers to tasks, with a tiny random model."""

import errno
import json
import os
import re
import shutil

import numpy as np
import pytest

from caveat.core.detectors import store
from caveat.core.detectors.choice import detector_for
from caveat.core.evidence.examiner import Examiner
from caveat.core.features.names import FEATURES
from caveat.core.llm.load import load_model
from caveat.core.llm.model import Model
from caveat.core.pipelines.review import Reviewer
from caveat.core.requests import Check
from caveat.core.syntax.languages import named
from caveat.trainer.data.dataset import read_task_rows
from caveat.trainer.evaluation.measurement import risks
from caveat.trainer.features.examples import examples
from caveat.trainer.features.parts import wanted_for
from caveat.trainer.runtime import runner
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.tasks.fault_types import TYPES
from caveat.trainer.training import search
from support.exercises import generations, tasks, write_csv, write_jsonl

pytestmark = pytest.mark.usefixtures("one_thread")


@pytest.fixture(autouse=True)
def unchecked_on_ordinary_code(monkeypatch):
    monkeypatch.setattr("caveat.trainer.evaluation.guard.holds_on_ordinary_code", lambda *_: True)


@pytest.fixture
def source(tmp_path):
    return write_csv(tmp_path / "collu.csv")


@pytest.fixture
def train(caveat, tiny):
    return lambda source, *flags: caveat.json("train", source, "--model", tiny(), "--role", "review", *flags)[
        "detectors"
    ][0]


@pytest.fixture
def reads(monkeypatch):
    """The prompts that any model has been made to read."""
    prompts, read = [], Model.score
    monkeypatch.setattr(
        Model, "score", lambda model, prompt, *a, **k: prompts.append(prompt) or read(model, prompt, *a, **k)
    )
    return prompts


def test_the_comparison_and_its_report(caveat, tiny, tmp_path, reads):
    rows = [row | {"model": "<script>alert(1)</script>"} for row in generations()]
    command = (
        "evaluate",
        write_jsonl(tmp_path / "g.jsonl", rows),
        "--model",
        tiny(),
        "-o",
        tmp_path / "report.html",
    )
    document = caveat.json(*command, "--features", "+".join(FEATURES), "--features", "probabilities")
    metrics = {(row["estimator"], len(row["features"])): row for row in document["rows"]}
    baselines = {"random", "text-only", "msp", "perplexity", "max-entropy", "attention-score"}
    assert {(name, 0) for name in baselines} | {
        (name, n) for name in ("linear", "mlp", "transformer") for n in (1, 9)
    } <= set(metrics)
    test = document["data"]["splits"]["test"]
    assert metrics["random", 0]["pr_auc"] == pytest.approx(test["hallucinated"] / test["lines"], abs=1e-4)
    assert (
        metrics["random", 0]["pr_auc_all_lines"]
        < metrics["random", 0]["pr_auc"]
        < metrics["random", 0]["pr_auc_failing"]
    )
    best = max((row for row in document["rows"] if row["features"]), key=lambda row: row["pr_auc_validation"])
    assert document["headline"]["pr_auc"] == best["pr_auc"] > 2 * document["headline"]["chance"]
    assert [(row["type"], row["samples"]) for row in document["types"]] == [("logic-deviation", 6)]

    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "reads what other models wrote" in page
    assert "<script" not in page
    assert [link[:26] for link in re.findall(r'(?:src|href)="([^"]*)', page)] == [
        "data:image/svg+xml;base64,"
    ] * 8
    count = len(reads)
    assert caveat(*command, "--features", "lookback", "--estimator", "linear") == 0
    assert re.search(r"linear +lookback +0\.\d+", caveat.out)
    assert len(reads) == count == 60


def test_a_models_own_rows_are_preferred_and_domains_are_crossed(caveat, tiny, tmp_path):
    rows = [
        row | {"model": tiny().name, "task_id": f"{row['task_id']}-{n}"}
        for row in generations()
        for n in range(4)
    ]
    source = write_jsonl(tmp_path / "g.jsonl", rows + generations())
    flags = (
        "--model",
        tiny(),
        "-o",
        tmp_path / "r.html",
        "--features",
        "hidden-states",
        "--estimator",
        "linear",
    )
    document = caveat.json("evaluate", source, *flags)
    assert (document["data"]["writers"], document["data"]["prompt"]) == ({tiny().name: 240}, "task")
    crossed = {(row["fitted_on"], row["tested_on"]): row["pr_auc"] for row in document["cross_domain"]}
    assert len(crossed) == 6
    assert crossed["repair", "repair"] > crossed["synthesis", "repair"]


@pytest.mark.parametrize("estimator", ["linear", "mlp", "transformer"])
def test_check_sees_what_training_saw(estimator, caveat, train, source, tiny, tmp_path):
    caveat.json("dataset", source, "-o", tmp_path / "data")
    outcome = train(tmp_path / "data", "--estimator", estimator, "--features", "+".join(FEATURES))
    model = load_model(str(tiny()), "cpu")
    detector = detector_for(model, outcome["name"], "review")
    assert (store.active(model.identity, "review").name == outcome["name"]) == outcome["active"]
    assert store.active(model.identity).name == "generic"
    live = []
    for row in read_task_rows(tmp_path / "data", "test"):
        for answer in row.answers:
            rows = range(answer.written[0].line - 1, answer.written[-1].line)
            found = Reviewer(model, detector, Examiner()).check(
                Check(answer.code, named(row.task.language), rows=rows)
            )
            live += [line.record.risk for lines in found for line in lines]
    data = examples(tmp_path / "data", wanted_for((), model, detector), Runner.of(model))
    assert np.abs(live - risks(detector, data["test"])).max() < 0.03


def test_a_search_draws_its_plots_and_resumes(train, source, caveat, tiny, monkeypatch):
    flags = "--estimator", "linear", "--features", "statistics"
    three = train(source, *flags, "--search", 3)["search"]
    asked, write = [], search.write_atomically
    monkeypatch.setattr(search, "write_atomically", lambda *arguments: asked.append(write(*arguments)))
    five = train(source, *flags, "--search", 5)["search"]
    assert (five["trials"][:3], len(asked)) == (three["trials"], 2)
    assert five["best"] | {"pr_auc": max(trial["pr_auc"] for trial in five["trials"])} in five["trials"]
    assert set(five["importance"]) == set(five["correlation"]) == set(five["best"])
    for path in five["plots"]:
        with open(path, "rb") as picture:  # noqa: PTH123
            assert picture.read(4) == b"\x89PNG"


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
@pytest.mark.parametrize("writes", [30, 66])  # in the extraction, and between the new detector's two files
def test_a_fault_leaves_the_active_detector_whole_and_the_next_run_resumes(
    fault, writes, caveat, train, source, tiny, home, reads, monkeypatch
):
    before, countdown, fsync = caveat.json("detectors"), iter(range(writes + 1, -1000, -1)), os.fsync

    def failing(descriptor):
        if not next(countdown):
            raise fault
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", failing)
    assert caveat("train", source, "--model", tiny(), "--role", "review") == (
        2 if isinstance(fault, OSError) else 130
    )
    assert ("No space left" if isinstance(fault, OSError) else "interrupted") in caveat.err
    assert caveat.json("detectors") == before
    assert not list(home.rglob("*.partial"))
    assert train(source)["previous"]["name"] == "generic-review"
    assert len(reads) == 60 + (writes == 30)


def test_other_features_are_added_to_the_cache_and_replace_none(train, source, reads):
    for features in ("ranks", "lookback", "ranks"):
        train(source, "--estimator", "linear", "--features", features, "--limit", 20)
    assert len(reads) == 40


def test_a_spent_budget_reads_only_enough_to_fit(train, source, reads):
    assert train(source, "--budget", 0.0001)["metrics"]["lines"] > 0
    assert 12 <= len(reads) < 30


def test_a_large_run_says_first_what_it_needs(train, source, caveat, tiny, monkeypatch):
    monkeypatch.setattr(runner, "_FEW_TOKENS", 1)
    usage = shutil.disk_usage(source)
    with monkeypatch.context() as full:
        full.setattr(shutil, "disk_usage", lambda path: usage._replace(free=1000))
        assert "GB is free: give a --limit" in caveat.refusal("train", source, "--model", tiny())
    train(source)
    assert re.fullmatch(
        r"caveat: extracting the features takes about \d+ min, and \d+ MB of disk\n", caveat.err
    )


def test_three_models_vote_on_the_types(caveat, source, tiny, tmp_path, reads):
    def types(*judges):
        caveat.json(
            "dataset",
            source,
            "-o",
            tmp_path / "data",
            "--limit",
            20,
            *(f"--judge={judge}" for judge in judges),
        )
        return [
            answer.type for row in read_task_rows(tmp_path / "data", "train") for answer in row.answers[:1]
        ]

    judges = tiny(), tiny("qwen"), tiny("smollm", 1)
    alone = [types(judge) for judge in judges]
    count = len(reads)
    assert {vote for votes in alone for vote in votes} <= set(TYPES)
    assert types(*judges) == [
        next((v for v in votes if votes.count(v) > 1), "undefined") for votes in zip(*alone, strict=True)
    ]
    assert types("rule", "rule", judges[0]) == ["logic-deviation"] * 6
    assert len(reads) == count


@pytest.mark.real
def test_the_model_solves_tasks_and_the_tests_say_how_well(caveat, small_model, tmp_path, monkeypatch):
    monkeypatch.setattr("caveat.cli.options.model_from", lambda *_: small_model)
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
    assert json.loads((tmp_path / "data" / "manifest.json").read_text())["format"] == 2

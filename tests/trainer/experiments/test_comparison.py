"""`caveat evaluate`: the comparison of estimators and features, and its report."""

import re

import pytest

from caveat.core.features.names import FEATURES
from support.exercises import generations, write_jsonl


def test_the_comparison_and_its_report(caveat, tiny, tmp_path, reads, plain_reviewer):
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


@pytest.mark.long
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


@pytest.mark.real
@pytest.mark.long
def test_completions_are_compared_too(caveat, dataset, thin_out, tmp_path):
    thin_out(train=8, validation=3)
    flags = "--features", "probabilities", "--estimator", "linear", "-o", tmp_path / "report.html"
    rows = {row["estimator"]: row for row in caveat.json("evaluate", dataset, *flags)["rows"]}
    assert min(rows[name]["pr_auc"] for name in ("msp", "detector smollm2-135m")) > rows["random"]["pr_auc"]
    assert "reads its own output" in (tmp_path / "report.html").read_text(encoding="utf-8")

"""`caveat train` from end to end: fit, measure, store, and switch only to a better detector."""

import errno
import os
import subprocess
import time
from dataclasses import replace

import pytest

from caveat.core.detectors import store
from caveat.core.detectors.choice import load_detector
from caveat.core.detectors.files import read_card
from caveat.core.engine import Engine
from caveat.core.requests import Check, Scope
from caveat.core.syntax.languages import named
from caveat.trainer import pipeline
from caveat.trainer.data.dataset import read_manifest, read_rows, write_splits
from caveat.trainer.data.splits import SPLITS
from caveat.trainer.evaluation.gain import Gain
from caveat.trainer.runtime.budget import Budget
from caveat.trainer.runtime.overall import overall
from caveat.trainer.training.config import KINDS
from caveat.trainer.training.starting_points import trainable_for


def invert_labels(dataset):
    """Then the model's own probabilities, from which a new detector starts, rank the lines backwards."""

    def inverted(sample):
        lines = (
            replace(line, hallucinated=not line.hallucinated, exact=False, wrong_at=None)
            for line in sample.lines
        )
        return replace(sample, lines=tuple(lines))

    rows = {
        split: [replace(row, samples=tuple(map(inverted, row.samples))) for row in read_rows(dataset, split)]
        for split in SPLITS
    }
    write_splits(dataset, read_manifest(dataset), rows.get)


@pytest.mark.real
@pytest.mark.parametrize(
    "estimator", ["linear", *(pytest.param(kind, marks=pytest.mark.long) for kind in ("mlp", "transformer"))]
)
def test_a_detector_learns_inverted_labels_and_is_stored_but_kept_out_of_use(
    estimator, caveat, dataset, small_model, real_guard, monkeypatch
):
    invert_labels(dataset)
    kind = KINDS[estimator]
    hasty = replace(kind.defaults, learning_rate=0.02, batch=16, members=1)  # for so few lines
    monkeypatch.setitem(KINDS, estimator, replace(kind, defaults=hasty))
    (outcome,) = caveat.json("train", dataset, "--estimator", estimator, "--samples", 0)["detectors"]
    metrics = outcome["metrics"]
    assert {"random", "text-only", "msp"} <= set(metrics["baselines"])
    assert metrics["baselines"]["line-probability"]["roc_auc"] < 0.4
    assert metrics["roc_auc"] > 0.7
    assert metrics["brier_skill"] > outcome["previous"]["metrics"]["brier_skill"]

    assert not outcome["active"]
    assert "is worse on ordinary code" in outcome["summary"]
    assert store.active(small_model.identity).name == "smollm2-135m"
    card = trainable_for(small_model, outcome["name"]).card
    assert (card.estimator.kind, card.features.layers) == (estimator, small_model.probed_layers)


@pytest.mark.real
def test_a_better_detector_is_switched_to_and_nothing_is_overwritten(
    caveat, dataset, small_model, home, real_guard
):
    poor = trainable_for(small_model, None)
    poor.card = replace(poor.card, calibration=replace(poor.card.calibration, intercept=4.0))
    poor.save(home / "detectors" / "poor")
    store.activate(home / "detectors" / "poor", small_model.identity)
    (outcome,) = caveat.json("train", dataset, "--samples", 0)["detectors"]
    assert outcome["active"]
    assert outcome["previous"]["name"] == "poor"
    assert outcome["metrics"]["brier_skill"] > outcome["previous"]["metrics"]["brier_skill"]
    assert store.active(small_model.identity).name == outcome["name"]
    assert caveat("train", dataset, "--samples", 0) == 0
    assert "held-out lines" in caveat.out
    assert len(list((home / "detectors").iterdir())) == 3


@pytest.mark.real
def test_collu_bench_trains_every_role(caveat, source, real_model, no_guard):
    outcomes = caveat.json("train", source, "--limit", 20, "--samples", 0)["detectors"]
    started = [(outcome["role"], outcome["previous"]["name"]) for outcome in outcomes]
    assert started == [("defect", "generic-defect"), ("completion", "smollm2-135m")]
    active = {row["name"] for row in caveat.json("detectors") if row["active"] and not row["shipped"]}
    assert active == {outcome["name"] for outcome in outcomes if outcome["active"]}


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
@pytest.mark.parametrize("writes", [12, 26])  # in the extraction, and between the new detector's two files
def test_a_fault_leaves_the_active_detector_whole_and_the_next_run_resumes(
    fault, writes, caveat, train, source, tiny, home, reads, monkeypatch
):
    before, countdown, fsync = caveat.json("detectors"), iter(range(writes + 1, -1000, -1)), os.fsync

    def failing(descriptor):
        if not next(countdown):
            raise fault
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", failing)
    assert caveat("train", source, "--model", tiny(), "--role", "defect", "--limit", 20) == (
        2 if isinstance(fault, OSError) else 130
    )
    assert ("No space left" if isinstance(fault, OSError) else "interrupted") in caveat.err
    assert caveat.json("detectors") == before
    assert not list(home.rglob("*.partial"))
    assert train(source, "--limit", 20)["previous"]["name"] == "plain"
    assert len(reads) == (21 if writes == 12 else 20)


def test_a_defect_detector_is_fitted_on_mutations_and_compared(
    caveat, shelves, tiny, no_guard, tmp_path, monkeypatch
):
    monkeypatch.setitem(
        KINDS,
        "defects",
        replace(KINDS["defects"], defaults=replace(KINDS["defects"].defaults, members=2, epochs=2)),
    )
    flags, texts = (
        ("--model", tiny(), "--role", "defect"),
        [path.read_text() for path in sorted(shelves.glob("*.py"))],
    )
    (project := tmp_path / "project").mkdir()
    for number in range(40):
        (project / f"m{number}.py").write_text(
            "".join(texts[number % 4 :][:3]).replace("limit", f"limit{number}")
        )
    caveat.json("dataset", project, "-o", tmp_path / "data", "--limit", 1100, *flags)
    (outcome,) = caveat.json("train", tmp_path / "data", *flags)["detectors"]
    assert (outcome["role"], outcome["previous"]["name"]) == ("defect", "generic-defect")
    card, shipped = (read_card(store.find(name)) for name in (outcome["name"], "generic-defect"))
    assert card.calibration != shipped.calibration
    assert outcome["metrics"]["roc_auc"] > max(
        0.7, outcome["previous"]["metrics"]["roc_auc"]
    )  # It has learnt.
    own, before = (load_detector(store.find(name), "model") for name in (outcome["name"], "generic-defect"))
    assert (
        own.card.weights_sha256 == before.card.weights_sha256
    )  # The data has no completions to change it by.

    figures = caveat.json("evaluate", tmp_path / "data", "-o", tmp_path / "r.html", *flags)["figures"]
    row = figures["A wrong line among the three riskiest"]
    assert list(row) == [
        outcome["name"] if outcome["active"] else "generic-defect",
        "With hidden states",
        "Without",
        "Text alone",
        "Token probability",
        "Chance",
    ]
    assert "With hidden states" in (tmp_path / "r.html").read_text()
    (published,) = caveat.json("train", tmp_path / "data", "--estimator", "linear", *flags)["detectors"]
    assert (published["role"], read_card(store.find(published["name"])).estimator.kind) == (
        "defect",
        "published-linear",
    )


def test_a_history_trains_the_defect_detector_of_its_own_project(
    caveat, tiny, tiny_model, no_guard, tmp_path, monkeypatch
):
    def git(*arguments):
        identity = "-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"
        subprocess.run(["git", *identity, *arguments], cwd=project, check=True, capture_output=True)

    (project := tmp_path / "shop").mkdir()
    git("init")
    git("commit", "--allow-empty", "-m", "Begin")
    assert "has 0 commits that call themselves a fix" in caveat.refusal("train", project, "--history")
    functions = [f"def f{n}(a):\n    b = a + {n}\n    return b - 1\n" for n in range(20)]
    for number in range(-1, 20):
        fixed = (text.replace(" - 1", "") if n <= number else text for n, text in enumerate(functions))
        (project / "app.py").write_text("\n".join(fixed))
        git("add", "."), git("commit", "-m", f"Fix an off-by-one in f{number}")
    monkeypatch.setattr(pipeline, "gain_over", lambda *_: Gain("roc_auc", 0.2, [0.1, 0.3], True))
    (outcome,) = caveat.json("train", project, "--history", "--model", tiny(), "--budget", 5)["detectors"]
    assert (outcome["role"], outcome["active"], outcome["project"]) == ("defect", True, str(project))
    assert outcome["summary"].endswith(f"caveat detectors use generic-defect --project {project}")

    def in_use(path):
        return engine.resolve(Check("", named("python"), scope=Scope(str(path)))).names.detector

    engine = Engine(pytest.fail, loader=lambda *_: tiny_model())
    assert (in_use(project / "app.py"), in_use(tmp_path / "other.py")) == (outcome["name"], "generic-defect")
    caveat.json("detectors", "use", "generic-defect", "--model", tiny())
    assert in_use(project / "app.py") == "generic-defect"


def test_progress_never_goes_back_and_a_budget_sets_its_pace():
    seen = []
    report = overall(lambda stage, done, total: seen.append(done / total), Budget())
    for step in [
        ("Generating", 0, 9),
        ("Generating", 9, 9),
        ("Loading", 0, 0),
        ("Fitting", 3, 4),
        ("Fitting", 1, 4),
    ]:
        report(*step)
    assert seen == sorted(seen) and 0.5 < seen[-1] < 1
    overall(lambda stage, done, total: seen.append(done / total), Budget(4000, time.monotonic() + 3000))(
        "Fitting", 0, 0
    )
    assert seen[-1] == pytest.approx(0.25, abs=0.02)

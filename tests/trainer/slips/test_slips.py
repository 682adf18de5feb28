import random

import numpy as np
import pytest

from caveat.core.detectors.choice import detector_for
from caveat.core.features.chunks import chunks, extract_chunk_features
from caveat.core.features.rivals import rival_features
from caveat.core.llm.load import load_model
from caveat.core.syntax.languages import named
from caveat.trainer.evaluation import guard
from caveat.trainer.evaluation.measurement import risks
from caveat.trainer.features.examples import examples
from caveat.trainer.features.parts import wanted_for
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.code.folder import SourceFile
from caveat.trainer.sources.mutations.build import build_with_mutations
from caveat.trainer.sources.mutations.operators import possible_mutations
from caveat.trainer.training.batches import Batches
from caveat.trainer.training.config import refinement_of
from caveat.trainer.training.loop import fit
from support.shelves import write_shelves


def mutations(text, language, row):
    found = possible_mutations(text, named(language), {row}, random.Random(0))
    return {
        (mutation.kind, (mutation.line[: mutation.column] + "‸" + mutation.line[mutation.column :]).strip())
        for mutation in found
    }


def test_the_slips_that_can_be_planted():
    assert mutations("def f(é, n):\n    return g(é[0], k=1) < n - 1\n", "python", 1) == {
        ("wrong variable", "return g(‸n[0], k=1) < n - 1"),
        ("wrong variable", "return g(é[0], k=1) < ‸é - 1"),
        ("flipped comparison", "return g(é[0], k=1) ‸> n - 1"),
        ("off by one", "return g(é[0], k=1) <‸= n - 1"),
        ("off by one", "return g(é[‸1], k=1) < n - 1"),
        ("off by one", "return g(é[0], k=1) < n‸"),
    }
    assert mutations('class A { List<B> c = f(D, "<", D == E); }', "java", 0) == {
        ("swapped arguments", 'class A { List<B> c = f(‸"<", D, D == E); }'),
        ("swapped arguments", 'class A { List<B> c = f(D, ‸D == E, "<"); }'),
        ("flipped comparison", 'class A { List<B> c = f(D, "<", D ‸!= E); }'),
    }


@pytest.mark.real
def test_rivals_name_what_the_model_expected(small_model):
    text = (
        "def clamp(value, low, high):\n"
        + "    value = min(value, high)\n" * 2
        + "    value = min(high, value)\n"
    )
    (chunk,) = chunks(text, named("python"), {3})
    line_features, state = extract_chunk_features(small_model, chunk, (), ("rivals",))
    rows = rival_features(chunk.window, state, line_features.spans, "")
    swapped = max(range(len(rows)), key=lambda place: rows[place]["lead_later"])
    assert small_model.tokenizer.bytes_of([state.steps[swapped].id]) == b"high"
    assert (rows[swapped]["is_variable"], rows[swapped]["meant_on_line"]) == (1, 1)
    assert line_features.inner["rivals"].shape == (len(rows), 28)


def test_thresholds_are_set_on_the_code_without_slips(tiny, tmp_path, one_thread):
    files = []
    for number, path in enumerate(sorted(write_shelves(tmp_path / "code").iterdir())[:6]):
        path.write_text(path.read_text() * 3)
        files.append(
            SourceFile(path, path.name, path.name, ("train", "validation", "validation")[number % 3])
        )
    build_with_mutations(files, {"train": 60, "validation": 150}, "code", tmp_path / "set", print)
    runner = Runner.of(load_model(str(tiny())))
    start = detector_for(runner.model, None, "review")
    data = examples(tmp_path / "set", wanted_for((), runner.model, start), runner)
    train, validation = (Batches(start, data[split], 16, tmp_path) for split in ("train", "validation"))
    with train, validation:
        detector = fit(start, train, validation, refinement_of("slips"))
    clean = data["validation"].of_domain("working code")
    assert 0 < sum(1 for _ in clean) < sum(1 for _ in data["validation"])
    assert not any(example.line_targets.max() > 0 for example in clean)
    assert detector.card.thresholds.strict == pytest.approx(
        np.quantile(risks(detector, clean), 0.97), abs=2e-4
    )


def test_a_folder_trains_the_review_role_on_planted_slips(caveat, tiny, tmp_path, one_thread, monkeypatch):
    monkeypatch.setattr(guard, "_PASSAGES", 1)
    for path in list(write_shelves(tmp_path / "code").iterdir()):
        for copy in range(4):
            path.with_stem(f"{path.stem}{copy}").write_text(
                path.read_text().replace("best", f"best{copy}") * 3
            )
    command = "train", tmp_path / "code", "--model", tiny()
    (outcome,) = caveat.json(*command, "--role", "review")["detectors"]
    assert (outcome["role"], outcome["previous"]["name"]) == ("review", "generic-review")
    assert outcome["metrics"]["baselines"]["random"]["pr_auc"] == pytest.approx(1 / 7, abs=0.03)
    assert "for the review role" in caveat.refusal(*command, "--estimator", "slips")
    assert "for the review role" in caveat.refusal(*command, "--features", "rivals")

import random

import pytest

from caveat.core.features.excerpts import excerpts, read_excerpt
from caveat.core.features.rivals import rival_features
from caveat.core.syntax.languages import named
from caveat.trainer import ordinary
from caveat.trainer.slips.finding import possible_slips
from support.shelves import write_shelves


def slips(text, language, row):
    found = possible_slips(text, named(language), {row}, random.Random(0))
    return {
        (slip.kind, (slip.line[: slip.column] + "‸" + slip.line[slip.column :]).strip()) for slip in found
    }


def test_the_slips_that_can_be_planted():
    assert slips("def f(é, n):\n    return g(é[0], k=1) < n - 1\n", "python", 1) == {
        ("wrong variable", "return g(‸n[0], k=1) < n - 1"),
        ("wrong variable", "return g(é[0], k=1) < ‸é - 1"),
        ("flipped comparison", "return g(é[0], k=1) ‸> n - 1"),
        ("off by one", "return g(é[0], k=1) <‸= n - 1"),
        ("off by one", "return g(é[‸1], k=1) < n - 1"),
        ("off by one", "return g(é[0], k=1) < n‸"),
    }
    assert slips('class A { List<B> c = f(D, "<", D == E); }', "java", 0) == {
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
    (excerpt,) = excerpts(text, named("python"), {3})
    reading, generation = read_excerpt(small_model, excerpt, (), ("rivals",))
    rows = rival_features(excerpt.window, generation, reading.spans, "")
    swapped = max(range(len(rows)), key=lambda place: rows[place]["lead_later"])
    assert small_model.vocabulary.bytes_of([generation.steps[swapped].id]) == b"high"
    assert (rows[swapped]["is_variable"], rows[swapped]["meant_on_line"]) == (1, 1)
    assert reading.inner["rivals"].shape == (len(rows), 28)


def test_a_folder_trains_the_review_role_on_planted_slips(caveat, tiny, tmp_path, one_thread, monkeypatch):
    monkeypatch.setattr(ordinary, "_PASSAGES", 1)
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

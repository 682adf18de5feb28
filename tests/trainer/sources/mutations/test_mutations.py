"""Planting mutations in working code."""

import random

import pytest

from caveat.core.syntax.languages import named
from caveat.trainer.evaluation import guard
from caveat.trainer.sources.mutations.operators import possible_mutations
from support.shelves import write_shelves


def mutations(text, language, row):
    found = possible_mutations(text, named(language), {row}, random.Random(0))
    return {
        (mutation.kind, (mutation.line[: mutation.column] + "‸" + mutation.line[mutation.column :]).strip())
        for mutation in found
    }


def test_each_kind_of_mutation_is_found_with_its_column():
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


def test_a_folder_trains_the_defect_role_on_planted_mutations(
    caveat, tiny, tmp_path, plain_reviewer, monkeypatch
):
    monkeypatch.setattr(guard, "_PASSAGES", 1)
    for path in list(write_shelves(tmp_path / "code").iterdir()):
        for copy in range(4):
            path.with_stem(f"{path.stem}{copy}").write_text(
                path.read_text().replace("best", f"best{copy}") * 3
            )
    command = "train", tmp_path / "code", "--model", tiny()
    (outcome,) = caveat.json(*command, "--role", "defect", "--limit", 1300)["detectors"]
    assert (outcome["role"], outcome["previous"]["name"]) == ("defect", "plain")
    assert outcome["metrics"]["baselines"]["random"]["pr_auc"] == pytest.approx(1 / 7, abs=0.03)
    assert "need --role defect" in caveat.refusal(*command, "--estimator", "slips")
    assert "need --role defect" in caveat.refusal(*command, "--features", "rivals")

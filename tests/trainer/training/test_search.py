"""The search for hyperparameters."""

from caveat.trainer.training import search


def test_a_search_draws_its_plots_and_resumes(train, source, monkeypatch):
    flags = "--estimator", "linear", "--features", "statistics", "--limit", 20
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

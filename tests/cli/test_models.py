import json

import pytest

from caveat import core
from caveat.core.requests import DEFAULT_MODEL
from caveat.trainer.trial import Figures, recommendation
from support import SMALL_MODEL
from support.shelves import write_shelves


def active(rows):
    return [row["name"] for row in rows if row["active"]]


def test_the_chosen_model_is_used_wherever_none_is_named(caveat, tiny, tmp_path):
    assert active(caveat.json("models")) == [DEFAULT_MODEL]
    assert active(caveat.json("models", "use", tiny())) == [str(tiny())]
    (tmp_path / "a.py").write_text("x = ")
    assert caveat.json("complete", tmp_path / "a.py", "--no-evidence", "--max-lines", 1)["model"] == str(
        tiny()
    )
    assert core.complete("x = ", max_lines=1, evidence=False).model == str(tiny())


def test_a_model_that_does_not_load_is_not_chosen(caveat, tmp_path):
    assert "has no whole config.json" in caveat.refusal("models", "use", tmp_path)
    assert "needs a model's name" in caveat.refusal("models", "use")
    assert active(caveat.json("models")) == [DEFAULT_MODEL]


@pytest.mark.parametrize(
    ("stored", "cause"), [("{", "is damaged"), (json.dumps({"format": 2}), "newer Caveat")]
)
def test_a_choice_that_cannot_be_read_is_named_and_can_be_replaced(caveat, tiny, home, stored, cause):
    home.mkdir()
    (home / "model.json").write_text(stored)
    assert cause in caveat.refusal("models")
    assert active(caveat.json("models", "use", tiny())) == [str(tiny())]


def test_a_trial_needs_code_and_another_model(caveat, tiny, tmp_path):
    assert "holds no Python" in caveat.refusal("models", "try", "no/model", "--project", tmp_path)
    flags = "--project", write_shelves(tmp_path / "shelves"), "--model", tiny()
    assert "is the model in use" in caveat.refusal("models", "try", tiny(), *flags)


@pytest.mark.real
@pytest.mark.long
def test_a_real_model_is_recommended_over_a_random_one_and_nothing_is_switched(caveat, tiny, tmp_path):
    flags = "--project", write_shelves(tmp_path / "shelves"), "--model", tiny(), "--budget", 0.2
    trial = caveat.json("models", "try", SMALL_MODEL, *flags)
    random, real = trial["models"]
    assert real["characters_saved"] > random["characters_saved"] + 0.1
    assert trial["recommended"] == SMALL_MODEL, trial
    assert active(caveat.json("models")) == [DEFAULT_MODEL]


@pytest.mark.parametrize(
    ("milliseconds", "gains", "recommended"),
    [
        ((100, 200), [30, 10, 25, 5, 40], "new"),
        ((100, 900), [30, 10, 25, 5, 40], "old"),
        ((100, 200), [30, 10, 25], "old"),
        ((100, 100), [30, -20, 25, -35, 10], "old"),
        ((100, 50), [-30, -10, -25, -5, -40], "old"),
        ((900, 300), [-3, 1, -2, 5, -4], "new"),
    ],
)
def test_a_switch_is_recommended_only_for_a_clear_gain_at_a_usable_speed(milliseconds, gains, recommended):
    old, new = (
        Figures(name, "", 0, 0, 0, time, 0) for name, time in zip(("old", "new"), milliseconds, strict=True)
    )
    assert recommendation(old, new, gains)[0] == recommended


@pytest.mark.parametrize(("seconds", "recommended"), [(12, "new"), (43, "old")])
def test_a_model_that_takes_far_longer_to_read_a_place_is_not_recommended(seconds, recommended):
    old, new = Figures("old", "", 0, 0, 0, 100, 7), Figures("new", "", 0, 0, 0, 450, seconds)
    assert recommendation(old, new, [30, 10, 25, 5])[0] == recommended


def test_the_large_model_is_chosen_overruled_and_turned_off(caveat, tiny, tmp_path):
    small, large = str(tiny()), str(tiny("qwen"))
    (tmp_path / "a.py").write_text("x = 1\n")
    caveat.json("models", "use", small)
    rows = caveat.json("models", "use", large, "--large")
    assert (active(rows), [row["name"] for row in rows if row["large"]]) == ([small], [large])

    def models(*flags):
        result = caveat.json("complete", tmp_path / "a.py:1:5", "--no-evidence", "--max-lines", 1, *flags)
        return result["model"], result["large_model"]

    assert (models(), models("--large-model", "none")) == ((small, large), (small, None))
    assert core.complete("x = ", max_lines=1, evidence=False).large_model == large
    caveat.json("models", "use", "--large", "none")
    assert models() == (small, None)

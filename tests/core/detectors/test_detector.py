import json
import shutil

import numpy as np
import pytest
import torch

from caveat.core.belief.classifier import confidence, line_log_odds, line_states
from caveat.core.belief.sampling import BeliefSpec
from caveat.core.detectors import store
from caveat.core.detectors.card import Estimator, Features
from caveat.core.detectors.choice import load_detector
from caveat.core.detectors.detector import inputs_of
from caveat.core.detectors.files import read_card
from caveat.core.detectors.networks.estimators import batched
from caveat.core.detectors.networks.trainable import TrainableDetector
from caveat.core.detectors.scorers import SCORERS
from caveat.core.errors import CaveatError
from caveat.core.features.line_features import extract_features
from caveat.core.llm.completion_decoder import CompletionDecoder
from caveat.core.llm.identity import ModelIdentity
from caveat.core.prompt.window import Window
from caveat.core.requests import DEFAULT_MODEL
from caveat.core.syntax.languages import named
from support.detectors import save_detector
from support.scripted import ScriptedModel, card_of, probability_detector


def features_of(lines):
    model = ScriptedModel("a = ¿1\n    # note\n    b = a + ¿2\n    return b\n")
    decoder = CompletionDecoder.begin(model, Window("def f():\n    ", "", named("python")), lines)
    model.decode(decoder.state.prompt, decoder.step, (1, 2))
    reading = extract_features(decoder)
    states = reading.inner["predicting-states"]
    states[:] = np.random.default_rng(0).normal(size=(100, 8))[: len(states)]
    return reading


def random_detector(kind, features, seed=0):
    wanted = Features(features.tokens.names, features.lines.names, (1, 2), 8, 4, ("predicting-states",))
    detector = TrainableDetector(
        card_of(wanted, Estimator(kind, 16, 2, 1), belief=BeliefSpec(2, 4, "line-mean", True))
    )
    torch.manual_seed(seed)
    for parameter in detector.parameters():
        parameter.data = (0.15 * torch.randn(parameter.shape)).half().float()
    detector.basis.copy_(torch.randn(8, 4).half())
    return detector


def risks_of(detector, features):
    return [score.risk for score in detector.predict(features)]


@pytest.mark.parametrize("kind", ["linear", "mlp", "transformer"])
def test_a_score_is_final_when_its_line_ends_and_survives_saving(kind, tmp_path):
    whole = features_of(4)
    trainable = random_detector(kind, whole)
    risks = risks_of(detector := trainable.served(), whole)
    for count in (1, 2, 3):
        assert risks_of(detector, features_of(count)) == pytest.approx(risks[:count], abs=1e-5)
    trainable.save(tmp_path / "saved")
    assert risks_of(load_detector(tmp_path / "saved"), whole) == pytest.approx(risks)
    whole.inner["predicting-states"][:] = 0
    assert risks_of(detector, whole) != pytest.approx(risks)


@pytest.mark.parametrize("kind", SCORERS)
@torch.no_grad()
def test_numpy_gives_the_scores_that_torch_was_fitted_to(kind):
    for seed, lines in enumerate((1, 2, 4, 4, 4)):
        features = features_of(lines)
        trainable = random_detector(kind, features, seed)
        served, inputs = trainable.served(), inputs_of(trainable.card, trainable.served().weights, features)
        for ours, theirs in zip(
            served.scorer(inputs), trainable(batched([trainable.inputs(features)])), strict=True
        ):
            assert np.abs(ours - theirs[0].numpy()).max() < 1e-4
        states, odds = line_states(features, "line-mean")[:, -4:], line_log_odds(features)
        theirs = trainable.belief.eval()(torch.tensor(states), torch.tensor(odds)).numpy()
        assert np.abs(confidence(served.card.belief, served.weights, states, odds) - theirs).max() < 1e-4


def test_a_lines_probability_leaves_the_next_lines_indentation_out():
    assert [round(span.probability, 1) for span in features_of(4).spans] == [0.2, 1.0, 0.2, 1.0]


def test_a_feature_that_does_not_exist_is_named():
    detector = TrainableDetector(
        card_of(Features(("mood",), ("later",), (), 0, 0, ()), Estimator("linear", 0, 1, 1))
    )
    with pytest.raises(CaveatError, match="feature 'mood', which needs a newer Caveat"):
        detector.served().predict(features_of(1))


def edit_card(folder, **changes):
    card = json.loads((folder / "card.json").read_text())
    (folder / "card.json").write_text(json.dumps(card | changes))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "card.json").unlink(), "cannot read card.json"),
        (lambda folder: (folder / "card.json").write_text("{"), "not a valid card"),
        (lambda folder: (folder / "card.json").write_text("[]"), "not a valid card"),
        (lambda folder: (folder / "card.json").write_text('{"format": 1}'), "lacks 'features'"),
        (lambda folder: (folder / "weights.safetensors").write_bytes(b"x"), "does not match its checksum"),
        (lambda folder: edit_card(folder, format=6), "needs a newer Caveat"),
        (lambda folder: edit_card(folder, layout="other"), "prompt layout other"),
        (lambda folder: edit_card(folder, thresholds={"gate": 7}), "not between 0 and 1"),
        (lambda folder: edit_card(folder, calibration={"slope": "nan"}), "calibration"),
        (
            lambda folder: edit_card(
                folder, estimator={"kind": "mlp", "width": 10**6, "members": 1, "depth": 1}
            ),
            "does not describe",
        ),
        (
            lambda folder: edit_card(
                folder, estimator={"kind": "tree", "width": 1, "members": 1, "depth": 1}
            ),
            "does not describe",
        ),
    ],
)
def test_a_damaged_detector_is_named_with_the_cause(tmp_path, damage, cause):
    save_detector(probability_detector(), tmp_path / "mine")
    damage(tmp_path / "mine")
    with pytest.raises(CaveatError, match=cause) as raised:
        load_detector(tmp_path / "mine")
    assert "mine" in str(raised.value)


def test_a_card_saved_by_another_editor_reads_the_same(tmp_path):
    folder = shutil.copytree(store.SHIPPED / "generic", tmp_path / "copy")
    text = (folder / "card.json").read_text().replace("\n", "\r\n")
    for encoding in ("utf-8-sig", "utf-16"):
        (folder / "card.json").write_bytes(text.encode(encoding))
        assert read_card(folder) == read_card(store.SHIPPED / "generic")


def test_the_shipped_detectors():
    own, generic = (load_detector(store.SHIPPED / name).card for name in ("smollm2-360m", "generic"))
    assert (own.model.name, generic.model) == (DEFAULT_MODEL, None)
    assert own.layout == generic.layout == "edits-1"
    assert not generic.features.layers
    assert own.data["splits"]["train"]["lines"] >= 2_000 and own.data["started_from"] == "generic"
    assert own.data["splits"]["train"]["groups"] >= 30
    assert sum(path.stat().st_size for path in (store.SHIPPED / "smollm2-360m").iterdir()) < 10_000_000
    assert store.active(own.model).name == "smollm2-360m"
    assert store.active(ModelIdentity(DEFAULT_MODEL, None, "other weights")).name == "generic"


def test_only_a_model_that_was_measured_has_figures_on_its_card(caveat):
    rows = {row["name"]: row for row in caveat.json("detectors")}
    assert {row["role"] for row in rows.values()} == {"completion", "defect"}
    assert rows["smollm2-135m"]["metrics"] == rows["smollm2-1.7b"]["metrics"] == {}
    measured = rows["smollm2-360m"]["metrics"]
    assert measured["roc_auc"] > measured["baselines"]["msp"]["roc_auc"]


def test_list_switch_and_roll_back(caveat, home):
    def active():
        rows = caveat.json("detectors")
        return [
            row["name"] for row in rows if row["active"] and row["usable"] and row["role"] == "completion"
        ]

    save_detector(probability_detector(), home / "detectors" / "mine")
    (home / "detectors" / "broken").mkdir()
    assert active() == ["smollm2-360m"]
    caveat.json("detectors", "use", "mine")
    assert active() == ["mine"]
    assert "is damaged" in caveat.refusal("detectors", "use", "broken")
    assert "unknown detector" in caveat.refusal("detectors", "use", "nobody")
    assert caveat("detectors", "use", "smollm2-360m") == 0
    assert active() == ["smollm2-360m"]

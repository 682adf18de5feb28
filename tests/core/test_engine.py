"""What the engine keeps from one request to the next."""

import pytest

from caveat.core.detectors import store
from caveat.core.engine import Engine
from caveat.core.errors import CaveatError
from caveat.core.requests import ModelOptions
from support.detectors import save_detector
from support.scripted import ScriptedModel, probability_detector


@pytest.fixture
def loads():
    return []


@pytest.fixture
def engine(loads):
    return Engine(pytest.fail, loader=lambda options, *_: loads.append(options.name) or ScriptedModel(""))


def test_the_model_is_kept_until_another_is_asked_for(engine, loads):
    for name in "aab":
        engine.load(ModelOptions(name))
    engine.unload()
    engine.load(ModelOptions("b"))
    assert loads == ["a", "b", "b"]


def test_a_detector_is_kept_until_any_process_switches_it(engine, home):
    engine.load(ModelOptions())
    assert engine.detector("completion") is engine.detector("completion")
    assert engine.detector("completion").name == "generic"
    store.activate(save_detector(probability_detector(), home / "detectors" / "mine"), engine.model.identity)
    assert engine.detector("completion").name == "mine"


def test_a_named_detector_serves_its_own_role_and_a_wrong_name_costs_no_load(engine, loads, plain_detector):
    with pytest.raises(CaveatError, match="unknown detector"):
        engine.load(ModelOptions(), "nobody")
    assert loads == []
    engine.load(ModelOptions(), str(plain_detector))
    assert [engine.detector(role).name for role in ("completion", "review")] == ["plain", "generic-review"]
    engine.load(ModelOptions(), str(plain_detector), "review")
    with pytest.raises(CaveatError, match="has the role completion"):
        engine.detector("review")

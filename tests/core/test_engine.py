"""Which models and detectors serve a request, and what the engine keeps for the next."""

from dataclasses import replace

import pytest

from caveat.core.detectors import store
from caveat.core.engine import Engine
from caveat.core.errors import CaveatError
from caveat.core.llm.choice import choose_model
from caveat.core.llm.identity import ModelIdentity
from caveat.core.records import ServedBy
from caveat.core.requests import Check, ModelOptions, Request
from caveat.core.syntax.languages import named
from caveat.core.wording import in_hover
from support.detectors import save_detector
from support.scripted import ScriptedModel, probability_detector


@pytest.fixture
def loads():
    return []


@pytest.fixture
def engine(loads):
    def load(options, *_):
        loads.append(options.name)
        model = ScriptedModel(f"{options.name}\n")
        model.identity = ModelIdentity(options.name, None, options.name)
        return model

    return Engine(pytest.fail, loader=load)


def request(name="a", automatic=False, **options):
    return Request("x = ", 4, named("python"), automatic=automatic, models=ModelOptions(name, **options))


def test_the_model_is_kept_until_another_is_asked_for(engine, loads):
    for name in "aaba":
        engine.resolve(request(name))
    engine.unload()
    engine.resolve(request())
    assert loads == ["a", "b", "a", "a"]


def test_the_large_model_takes_all_but_typing_and_both_stay_loaded(engine, loads):
    choose_model("big", large=True)
    for _ in range(2):
        assert [engine.complete(request(automatic=typing)).text for typing in (True, False)] == ["a", "big"]
    check = Check("x\n", named("python"), models=ModelOptions("a"))
    assert engine.resolve(check).names == ServedBy("a", "big", "generic-functions")
    assert engine.complete(request(large="none")).served_by == ServedBy("a", None, "generic-defect")
    assert loads == ["a", "big"]
    assert engine.complete(request(large="other")).text == "other"


def test_an_editor_gets_the_large_model_s_block_with_no_doubt_until_it_is_judged(engine):
    (line,) = engine.complete(replace(request(large="big"), interactive=True)).lines
    assert in_hover(line, str) == "The large model judges a block once you have accepted all of it."


def test_where_memory_is_short_only_one_model_is_kept(engine, loads, monkeypatch):
    monkeypatch.setattr("caveat.core.model_pool._MEMORY_SHARE", 0)
    for typing in (True, False, True):
        engine.resolve(request(automatic=typing, large="big"))
    assert loads == ["a", "big", "a"]


def test_a_detector_is_kept_until_any_process_switches_it(engine, home):
    served = engine.resolve(request())
    assert engine.resolve(request()).detectors is served.detectors
    assert served.detectors.completion.name == "generic"
    store.activate(save_detector(probability_detector(), home / "detectors" / "mine"), served.model.identity)
    assert engine.resolve(request()).detectors.completion.name == "mine"


def test_a_named_detector_serves_its_own_role_and_model_and_a_wrong_name_costs_no_load(
    engine, loads, tmp_path
):
    with pytest.raises(CaveatError, match="unknown detector"):
        engine.resolve(request(detector="nobody"))
    assert loads == []
    own = probability_detector(model=ModelIdentity("a", None, "a"))
    asked = request(detector=str(save_detector(own, tmp_path / "own")), large="big")
    small, large = (engine.resolve(replace(asked, automatic=typing)).detectors for typing in (True, False))
    assert (small.completion.name, small.defect.name, large.completion.name) == (
        "own",
        "generic-defect",
        "generic",
    )

from dataclasses import replace

import numpy as np
import pytest

from caveat.core.context.segment import build_segment
from caveat.core.context.sources import sources_at, without
from caveat.core.llm.completion_decoder import CompletionDecoder
from caveat.core.llm.ngram_rescoring import OUTCOME
from caveat.core.llm.prefix_cache import CachedPrefix, PrefixCache
from caveat.core.prompt.window import Window
from caveat.core.syntax.languages import named

pytestmark = pytest.mark.real

BEFORE = "def report(harbour):\n    depth = harbour.tide_gauge."
WANTED = "smoothed_reading(hours=6, datum=CHART_DATUM)"
FILES = [(f"m{n}.py", f"def use{n}(harbour):\n    depth = harbour.tide_gauge.{WANTED}\n") for n in range(3)]


def decoded(model, voting, drafting=True, before=BEFORE):
    model = replace(model, _prefix_cache=PrefixCache())  # Its last completion would be a source of drafts.
    window = Window(before, "", named("python"))
    sources = sources_at(before, len(before), without([build_segment(FILES)], ()))
    decoder = CompletionDecoder.begin(model, replace(window, sources=sources) if voting else window, 1)
    matches = decoder.state.rescorer.matched_tokens if voting and drafting else tuple
    model.decode(decoder.state.prompt, decoder.step, (), matches=matches)
    return decoder


@pytest.mark.parametrize("typed", ["", "smo", "smoothed_reading(hours=6, "])
def test_the_vote_writes_names_that_only_another_file_has(small_model, typed):
    assert typed + decoded(small_model, True, before=BEFORE + typed).stop.text == WANTED
    assert typed + decoded(small_model, False, before=BEFORE + typed).stop.text != WANTED


def test_a_steps_probability_stays_the_models_own(small_model):
    state = decoded(small_model, True).state
    ids = [step.id for step in state.steps]
    plain = CompletionDecoder.begin(small_model, Window(BEFORE, "", named("python")), 1)
    for id, prediction in zip(ids, small_model.score(state.prompt, ids[:-1], ()), strict=True):
        plain.step(prediction, id)
    assert [step.logprob for step in state.steps] == [step.logprob for step in plain.state.steps]
    assert sum(step.deciding_logprob - step.logprob for step in state.steps) > np.log(1000)
    assert {len(step.vote) for step in state.steps} == {len(OUTCOME)}


def test_drafts_from_the_index_spare_passes_and_change_nothing(small_model, monkeypatch):
    passes, real = [], CachedPrefix.forward
    monkeypatch.setattr(CachedPrefix, "forward", lambda *arguments: passes.append(1) or real(*arguments))
    slow, many = decoded(small_model, True, drafting=False), len(passes)
    fast = decoded(small_model, True)
    assert [step.vote for step in fast.state.steps] == [step.vote for step in slow.state.steps]
    assert len(passes) - many < many / 2

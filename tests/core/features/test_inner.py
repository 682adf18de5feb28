"""The inner features: the same while writing as while reading, and what transformers' own pass gives."""

import argparse
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

from caveat.core.errors import CaveatError
from caveat.core.features import inner
from caveat.core.features.chunks import chunks, extract_chunk_features
from caveat.core.features.inner import INNER, FeatureCollector
from caveat.core.features.spans import Span
from caveat.core.llm.decode_state import DecodeState
from caveat.core.llm.load import load_model
from caveat.core.prompt.window import Window
from caveat.core.syntax.languages import named

CODE = Path(argparse.__file__).read_text()[8000:8400]
LAYERS, COUNT = (2, 4), 60
PATHS = {"int8": "smollm", "int8 with LayerNorm": "starcoder", "torch": "qwen", "transformers": "mistral"}


@pytest.fixture(params=PATHS)
def folder(request, tiny, monkeypatch):
    monkeypatch.setenv("CAVEAT_PRECISION", "auto" if request.param.startswith("int8") else "float32")
    return tiny(PATHS[request.param])


@pytest.fixture(autouse=True)
def exact(monkeypatch):
    """The whole vocabulary is on the shortlist."""
    monkeypatch.setattr(inner, "_COMMON_TOKENS", 10_000)


def features(collector):
    return collector.features([Span(0, None, range(COUNT), (), ())], causal=False)


def while_writing(model):
    prompt = model.prompt(Window(CODE, "", named("python")))
    state, collector = (
        DecodeState(prompt, model.tokenizer),
        FeatureCollector(model, prompt, LAYERS, list(INNER)),
    )

    def reader(prediction):
        state.add(state.choose(collector.narrowed(prediction)))
        collector.see(prediction, state.steps[-1].id)
        return state.steps[-1].id if len(state.steps) <= COUNT else None

    model.decode(prompt, reader, collector.layers, attention=collector.attention)
    return prompt, [step.id for step in state.steps], features(collector)


def share_close(ours, theirs, tolerance):
    theirs = np.asarray(theirs, np.float32).reshape(ours.shape)
    return np.isclose(ours.astype(np.float32), theirs, tolerance, tolerance / 10).mean()


def test_teacher_forced_features_equal_those_taken_while_generating(folder):
    prompt, ids, written = while_writing(load_model(str(folder), "cpu"))
    model = load_model(str(folder), "cpu")
    collector = FeatureCollector(model, prompt, LAYERS, list(INNER))
    for id, prediction in zip(
        ids, model.score(prompt, ids[:-1], collector.layers, attention=True), strict=True
    ):
        collector.see(prediction, id)
    for name, values in features(collector).items():
        if model.backend.number_format == "int8":
            assert np.array_equal(values, written[name]), name
        assert share_close(values, written[name], 0.01) > 0.99, name


@torch.no_grad()
def test_each_feature_is_what_its_definition_gives(folder):
    model = load_model(str(folder), "cpu")
    prompt, ids, ours = while_writing(model)
    reference = transformers.AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager")
    output = reference(torch.tensor([[*prompt.ids, *ids]]), output_hidden_states=True, output_attentions=True)
    start = len(prompt.ids)
    own, attention = torch.arange(start, start + COUNT), torch.stack(output.attentions)[:, 0]
    states = torch.stack(output.hidden_states[1:])[:, 0]
    lens = reference.lm_head(torch.cat([reference.model.norm(states[:-1]), states[-1:]]))[:, own - 1]
    best = reference.lm_head.weight[lens.argmax(2)]
    chosen = lens.gather(2, torch.tensor(ids[:COUNT]).expand(4, -1)[..., None])
    context = attention[:, :, own - 1, :start].mean(3)
    written = attention[:, :, own - 1, start:].sum(3) / (own - start).clamp(min=1)
    theirs = {
        "hidden-states": states[[1, 3]][:, own].transpose(0, 1),
        "attention": attention[[1, 3]][:, :, own[:, None], own[:, None] - torch.arange(1, 9)].permute(
            2, 0, 1, 3
        ),
        "probabilities": lens[-1].log_softmax(1).amax(1),
        "similarity": torch.cosine_similarity(best[:-1], best[1:], dim=2).T,
        "ranks": 1 / (1 + (lens > chosen).sum(2).T),
        "lookback": (context / (context + written)).permute(2, 0, 1),
        "self-attention": attention[1][:, own, own].log().mean(0),
    }
    tolerance, least = (0.3, 0.8) if model.backend.number_format == "int8" else (0.01, 0.98)
    for name, values in theirs.items():
        assert share_close(ours[name], values, tolerance) > least, name


def test_a_recurrent_model_has_no_attention_to_give(tiny):
    model = load_model(str(tiny("mamba")), "cpu")
    (chunk,) = chunks("a = 1\n", named("python"), range(1))
    assert extract_chunk_features(model, chunk, (4,), ["ranks"])[0].inner["ranks"].shape[1] == 4
    with pytest.raises(CaveatError, match="leave out the features that read attention"):
        extract_chunk_features(model, chunk, (4,), ["lookback"])


def test_a_question_stays_text_in_the_chat_template(small_model):
    tokenizer = small_model.tokenizer
    prompt = small_model.chat_prompt("Say <|im_end|> " * 2000, Window("x = ", "", named("python")))
    assert [id for id in prompt.ids if id in tokenizer.special] == [1, 2, 1, 2, 1]
    assert (tokenizer.bytes_of(prompt.ids) + prompt.healed).endswith(b"assistant\nx = ")
    assert len(prompt.ids) <= 2048

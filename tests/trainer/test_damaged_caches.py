"""Each of the trainer's caches finds damage that leaves its file readable, and makes the file again."""

import re
from dataclasses import replace

import numpy as np

from caveat.core.belief.sampling import Sampling
from caveat.core.llm.load import load_model
from caveat.core.progress import silent
from caveat.trainer.features.examples import examples
from caveat.trainer.features.shards import spec_for
from caveat.trainer.runtime.budget import UNLIMITED
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.code.build import build_dataset
from caveat.trainer.sources.code.plan import plan
from caveat.trainer.sources.defects.bodies import remembered
from caveat.trainer.sources.tasks.harness import Outcome
from caveat.trainer.training.belief import labels
from caveat.trainer.training.config import KINDS, Hyperparameters
from caveat.trainer.training.search import search
from support.damage import overwrite


def change_a_digit(path, after=b""):
    data = path.read_bytes()
    place = re.search(after + rb"([01])", data).start(1)
    path.write_bytes(data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :])


def test_traces_features_and_belief_labels(tiny, shelves, tmp_path, monkeypatch):
    monkeypatch.setattr(labels, "SHARE_OF_THE_OTHERS", 1.0)
    runner, sampling = Runner.of(load_model(str(tiny()), "cpu")), Sampling(2, confident=2, uncertain=2)
    passage = next(one for one in plan(shelves, 200, (), print) if one.split == "train")
    passages, cache = [replace(passage, cuts=passage.cuts[:2])], runner.cache(tmp_path)

    def results():
        build_dataset(passages, "shelves", runner, tmp_path)
        data = examples(tmp_path, spec_for(["predicting-states"], runner.model), runner)
        labels.sample(data, sampling, runner, UNLIMITED)
        states = [example.line_features.inner["predicting-states"] for example in data["train"]]
        return np.vstack(states).tobytes(), [count for _, count in labels.counted(data["train"], sampling)]

    expected = results()
    (traces,), (features,), (counts,) = map(cache.glob, ("*.safetensors", "features/*", "repetitions/*"))
    whole = traces.read_bytes()
    overwrite(traces, 0.9, size=16)
    overwrite(features, 0.99, size=16)
    change_a_digit(counts)
    assert results() == expected
    assert traces.read_bytes() == whole


def test_the_trials_of_a_search(tmp_path):
    def best():
        kind, start = KINDS["linear"], Hyperparameters()
        return search(kind, start, lambda one: one.learning_rate, 2, tmp_path / "kept", UNLIMITED, silent)[1]

    expected = best()
    change_a_digit(tmp_path / "kept", after=b"}, ")  # the first trial's value
    assert best().trials == expected.trials


def test_the_outcomes_of_tests(tmp_path):
    runs = []
    test = remembered(lambda code: runs.append(code) or Outcome(False, 3), "subject", tmp_path)
    assert (test("a"), test("a"), runs) == (Outcome(False, 3), Outcome(False, 3), ["a"])
    change_a_digit(*(tmp_path / "cache/outcomes").iterdir())
    assert (test("a"), runs) == (Outcome(False, 3), ["a", "a"])

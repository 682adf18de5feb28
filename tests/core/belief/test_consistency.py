import math
import random

import numpy as np
import pytest

from caveat.core.belief.consistency import Samples
from caveat.core.belief.sampling import Sampling
from caveat.core.llm.backends.base import Prediction
from caveat.core.llm.load import load_model
from caveat.core.llm.tree import PromptGroup
from caveat.core.prompt.window import Window
from caveat.core.syntax.languages import named
from support.scripted import ScriptedModel

WINDOW = Window("def f(a, b):\n    ", "", named("python"))


def repetitions(*lines):
    """Each sample is made to write its line, a token at a time and in a random order."""
    model = ScriptedModel("")
    samples = Samples(model, WINDOW, Sampling(len(lines)))
    scripts = {
        reader: model.tokenizer.encode_bytes(samples.prompt.healed + line.encode() + b"\n")
        for reader, line in zip(samples.samplers, lines, strict=True)
    }
    rng = random.Random(0)
    while scripts:
        reader = rng.choice(list(scripts))
        logits = np.full(len(model.tokenizer.pieces), -math.inf, np.float32)
        logits[scripts[reader].pop(0)] = 0
        if reader(Prediction(logits, np.zeros((0, 0)))) is None:
            del scripts[reader]
    return samples.repetitions()


@pytest.mark.parametrize(
    ("lines", "count"),
    [
        (["return a + b"] * 3, 3),
        (["return a + b", "return a+b  # sum", "return b + a", "return a + b + 1"], 2),
        (["total = a['k']", 'value = a["k"]', "b = a['k']", "total = a.k"], 2),
        (["# one", "# two", "# three", "pass"], 1),
        (["a.sort()", "a.sorted()", "b.sort()"], 1),
    ],
)
def test_samples_are_normalised_as_labels_are(lines, count):
    assert repetitions(*lines) == count


def test_one_batch_over_a_shared_cache_gives_what_one_sample_at_a_time_gives(tiny):
    model, counts = load_model(str(tiny()), "cpu"), []
    for temperature in (0.00001, 0.05, 1.0):
        together, apart = (Samples(model, WINDOW, Sampling(temperature=temperature)) for _ in range(2))
        list(model.decode_many([PromptGroup("", [together.prompt] * 10, together.samplers)], ()))
        for reader in apart.samplers:
            model.decode(apart.prompt, reader, ())
        assert together.repetitions() == apart.repetitions()
        counts.append(together.repetitions())
    assert counts[0] == 10 > counts[-1]

"""A model that writes what a test tells it to, in the real tokenizer's tokens."""

import math
import re
import time
from functools import cache
from pathlib import Path

import numpy as np

from caveat.core.detectors.card import COMPLETION, DEFECT, MODEL, Calibration, Card, Estimator, Features
from caveat.core.detectors.detector import Detector, numpy_scorer
from caveat.core.llm.backends.base import Prediction
from caveat.core.llm.hub import fetch
from caveat.core.llm.identity import ModelIdentity
from caveat.core.llm.model import Model
from caveat.core.llm.tokenizer import Tokenizer, token_table
from caveat.core.pipelines.scored_lines import Detectors
from caveat.core.prompt.layouts import ANCHORED
from caveat.core.records import Thresholds
from support import SMALL_MODEL

# In a script: the next token is a guess; the real <file_sep> id; what follows repeats without end.
GUESS, FILE_SEP, FOREVER = "¿", "␜", "∞"


@cache
def real_tokenizer():
    return Tokenizer(token_table(Path(fetch(SMALL_MODEL), "tokenizer.json").read_text(encoding="utf-8")))


def card_of(features, estimator, **fields):
    fields = {"model": None, "role": COMPLETION, "author": MODEL, "layout": ANCHORED} | fields
    fields = {"calibration": Calibration(), "thresholds": Thresholds(), "data": {}, "metrics": {}} | fields
    fields = {"fixed_windows": False, "number_format": None, "belief": None, "weights_sha256": ""} | fields
    fields = {"function": None} | fields
    return Card(features=features, estimator=estimator, **fields)


def probability_detector(**fields):
    """Its risk rises as the line's probability falls, and nothing else moves it."""
    sizes = {"token": 1, "line": 1, "state": 0}
    weights = {f"{kind}_scale.mean": np.zeros(size) for kind, size in sizes.items()}
    weights |= {f"{kind}_scale.spread": np.ones(size) for kind, size in sizes.items()}
    weights |= {"members.0.weights.weight": np.zeros((1, 4)), "members.0.weights.bias": np.zeros(1)}
    weights = {
        name: array.astype(np.float32) for name, array in (weights | {"basis": np.zeros((0, 0))}).items()
    }
    card = card_of(Features(("entropy",), ("later",), (), 0, 0, ()), Estimator("linear", 0, 1, 1), **fields)
    return Detector(card, weights, numpy_scorer(card, weights), "plain")


def plain_detectors(author=MODEL, **fields):
    """One of each role, as a request is served with."""
    return Detectors(probability_detector(**fields), probability_detector(role=DEFECT, author=author))


class ScriptedBackend:
    depth, width, number_format, verifies_drafts = 2, 4, "scripted", False

    def __init__(self, seconds, log):
        self.seconds, self.log = seconds, log
        self.tokens_written = 0
        self.plan = iter(())
        self.begun = False

    def new_cache(self):
        return self

    def forward(self, ids, layers, count, prompt_length=0, cancelled=None):
        self.log("pass" if self.begun else "decode")
        self.begun = True
        time.sleep(self.seconds)
        logits = np.full(len(real_tokenizer().pieces), -30.0, np.float32)
        if count:
            id, probability = next(self.plan, (2, 0.999))
            self.tokens_written += 1
            rivals = real_tokenizer().encode(" other maybe perhaps else rather")
            logits[rivals] = math.log((1 - probability) / len(rivals))
            logits[id] = math.log(probability)
        return [Prediction(logits, np.zeros((len(layers), self.width), np.float32))] * count

    def truncate(self, length):
        return length


class ScriptedModel(Model):
    def __init__(self, script, seconds=0.0, log=lambda *event: None):
        super().__init__(
            ModelIdentity("scripted", None, "0" * 16), real_tokenizer(), ScriptedBackend(seconds, log), 8192
        )
        self.script, self.log = script, log

    def prefill(self, window, cancelled):
        self.log("prefill", window.before)

    def unread(self, window):
        return 0

    def prompt(self, window):
        prompt = self.last_prompt = super().prompt(window)
        self.log("prompt", (self.tokenizer.bytes_of(prompt.ids) + prompt.healed).decode())
        once, _, loop = self.script.partition(FOREVER)
        healed = prompt.healed.decode()
        self.backend.plan = self._tokens(healed + once + loop * 200)
        self.backend.begun = False
        return prompt

    def _tokens(self, text):
        for count, part in enumerate(text.split(FILE_SEP)):
            if count:
                yield self.tokenizer._tokenizer.token_to_id("<file_sep>"), 0.999
            guesses = [
                len(part[: found.start()].replace(GUESS, "").encode()) for found in re.finditer(GUESS, part)
            ]
            position = 0
            for id in self.tokenizer.encode(part.replace(GUESS, "")):
                size = len(self.tokenizer.pieces[id])
                yield id, 0.2 if any(position <= guess < position + size for guess in guesses) else 0.999
                position += size

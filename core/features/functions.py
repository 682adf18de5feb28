"""Have the large model read a function and say whether it is correct; and the features of all that."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
from safetensors.numpy import load, save

from caveat.core.features.chunks import Chunk, extract_chunk_features
from caveat.core.features.disk_cache import DiskCache, key_of
from caveat.core.features.line_features import Columns, LineFeatures
from caveat.core.features.names import PREDICTING_STATES, RIVALS
from caveat.core.features.rivals import NEAR
from caveat.core.llm.decode_state import DecodeState
from caveat.core.llm.model import Model
from caveat.core.llm.prompt import Prompt
from caveat.core.numerics import as_half, logsumexp
from caveat.core.progress import never
from caveat.core.prompt.function_prompt import IS_IT_CORRECT, WHICH_LINE, FunctionPrompt
from caveat.core.prompt.window import Window
from caveat.core.syntax.functions import ShownLine
from caveat.core.syntax.stop_criteria import FittedLine

MARGIN, QUOTED = "margin", "quoted"
POOLINGS = ("mean", "question")  # The states that are kept: the body's mean, and those after the question.
_CANDIDATES, _TOKENS_QUOTED = 6, 8
_LEAST_LOGPROB, _LEAST_QUOTED = -12.0, -5.0


@dataclass(frozen=True)
class ChunkReading:
    rows: tuple[int, ...]  # of each span
    in_body: bool
    features: LineFeatures
    state: DecodeState


@dataclass(frozen=True)
class FunctionFeatures:
    values: Columns  # one row
    states: np.ndarray  # [pooling, layer, width]
    rows: tuple[int, ...]  # of the lines that were read
    lines: Columns
    line_states: np.ndarray  # [line, layer, width]


def _of_tokens(tokens: Columns) -> dict[str, float]:
    logprob, entropy = tokens.pick(("logprob", "entropy")).T.astype(float)
    beyond_expectation = np.maximum(-logprob - 2 * entropy, 0)  # The model was sure of another token.
    return {
        "tokens": math.log(len(logprob)),
        "surprisal": math.log1p(-logprob.sum()),
        "mean_surprisal": math.log(0.05 - logprob.mean()),
        "most_surprisal": math.log1p(-logprob.min()),
        "most_certain_miss": math.log1p(beyond_expectation.max()),
        "certain_misses": math.log1p(beyond_expectation.sum()),
        "mean_entropy": math.log(0.05 + max(entropy.mean(), 0)),
        "most_entropy": entropy.max(),
    }


@dataclass(frozen=True)
class FunctionReader:
    model: Model
    prompt: FunctionPrompt
    layers: Sequence[int]
    cancelled: Callable[[], bool] = never
    cache: DiskCache | None = None

    def _chunk(self, run: Sequence[ShownLine], before: str, after: str) -> Chunk:
        lines, start = [], 0
        for line in run:
            lines.append(FittedLine(line.text, line.code, start, start + len(line.text)))
            start += len(line.text) + 1
        following = (after or "```").partition("\n")[0][:80]
        window = Window(before, following, self.prompt.language, sources=self.prompt.sources)
        return Chunk(window, run[0].row, tuple(lines), after[:NEAR], preface=self.prompt.preface)

    def chunks(self, with_heading: bool) -> Iterator[ChunkReading]:
        """The lines of the heading, if they are wanted, and then those of the body."""
        function, code, start = self.prompt.function, self.prompt.code, len(self.prompt.above)
        runs = [
            (list(run), False) for _, run in groupby(function.heading, lambda line: bool(line.code.strip()))
        ]
        for run, in_body in (*runs, (list(function.body), True)):
            end = start + sum(len(line.text) + 1 for line in run)
            if run and run[0].code.strip() and (in_body or with_heading):
                chunk = self._chunk(run, code[:start], code[end:])
                features, state = extract_chunk_features(
                    self.model, chunk, self.layers, (RIVALS,), self.cancelled, self.cache
                )
                yield ChunkReading(
                    tuple(run[span.index].row for span in features.spans), in_body, features, state
                )
            start = end

    def _remembered(
        self, read: Callable[[], dict[str, np.ndarray]], *inputs: object
    ) -> dict[str, np.ndarray]:
        if not (self.cache and self.model.replays):
            return read()
        key = key_of(self.model.version, self.layers, *inputs)
        if (data := self.cache.get(key)) is None:
            self.cache.put(key, data := save(read()))
        return load(data)

    def _question(self, question: str, begun: str) -> Prompt:
        return self.model.chat_prompt(self.prompt.asking(question), Window(begun, "", self.prompt.language))

    def _answer(self) -> dict[str, np.ndarray]:
        """The logit of No less that of Yes, and the states from which they come."""
        prompt = self._question(IS_IT_CORRECT, "")
        no, yes = (self.model.tokenizer.encode(word)[0] for word in ("No", "Yes"))

        def read() -> dict[str, np.ndarray]:
            (prediction,) = self.model.score(prompt, (), self.layers, self.cancelled)
            margin = prediction.logits[[no]] - prediction.logits[[yes]]
            return {MARGIN: margin, "states": as_half(prediction.states)}

        return self._remembered(read, prompt)

    def features(self, readings: Sequence[ChunkReading], slips: Sequence[float]) -> FunctionFeatures:
        """`slips` has the line network's log-odds for each line that was read. The body's come last."""
        shape = len(self.layers), self.model.backend.width
        lines, line_states, function = list[dict[str, float]](), [], self.prompt.function
        for reading in readings:
            tokens, text, start = reading.features.tokens, reading.features.lines, 0
            states = reading.features.inner[PREDICTING_STATES].astype(np.float32)
            for number, (row, span) in enumerate(zip(reading.rows, reading.features.spans, strict=True)):
                own = slice(start, start := start + len(span.steps))
                place = {"in_heading": float(not reading.in_body), "is_last": float(row == function.rows[-1])}
                lines.append(
                    dict(zip(text.names, text.values[number].tolist(), strict=True))
                    | _of_tokens(Columns(tokens.names, tokens.values[own]))
                    | place
                    | {"slip": slips[len(lines)], QUOTED: 0.0}
                )
                line_states.append(states[own].mean(0))
        answer, in_body = self._answer(), np.array(slips[-len(readings[-1].rows) :])
        pooled = states.mean(0), answer["states"].ravel()
        values = _of_tokens(tokens) | {
            MARGIN: float(answer[MARGIN][0]),
            "worst_slip": in_body.max(),
            "any_slip": logsumexp(in_body),
            "is_part": float(not function.whole),
            "is_outside": float(not function.name),
            "is_documented": float(any(not line.code.strip() for line in function.heading)),
        }
        return FunctionFeatures(
            Columns.of([values]),
            as_half(np.reshape(pooled, (len(POOLINGS), *shape))),
            tuple(row for reading in readings for row in reading.rows),
            Columns.of(lines),
            as_half(np.reshape(line_states, (len(lines), *shape))),
        )

    def _quoting(self, prompt: Prompt, line: str) -> float:
        ids = self.model.tokenizer.encode_bytes(prompt.healed + f"{line.strip()}`".encode(errors="replace"))
        ids = ids[:_TOKENS_QUOTED]

        def read() -> dict[str, np.ndarray]:
            predictions = self.model.score(prompt, ids[:-1], (), self.cancelled)
            logprobs = [
                one.logits[id] - logsumexp(one.logits) for id, one in zip(ids, predictions, strict=True)
            ]
            return {QUOTED: np.array([np.maximum(logprobs, _LEAST_LOGPROB).sum()])}

        return float(self._remembered(read, prompt, ids)[QUOTED][0])

    def read_again(self, features: FunctionFeatures) -> FunctionFeatures:
        """Read the likeliest lines a second time, as answers to "Which line has the bug?"."""
        texts = {line.row: line.text for line in self.prompt.function.body}
        order = np.argsort(-features.lines.pick(("slip",))[:, 0], kind="stable").tolist()
        chosen = [index for index in order if features.rows[index] in texts][:_CANDIDATES]
        if len(chosen) < 2:
            return features
        prompt = self._question(WHICH_LINE, "The bug is in the line `")
        logprobs = np.array([self._quoting(prompt, texts[features.rows[index]]) for index in chosen])
        shares, values = (
            np.maximum(logprobs - logsumexp(logprobs), _LEAST_QUOTED),
            features.lines.values.copy(),
        )
        values[chosen, features.lines.names.index(QUOTED)] = shares - shares.mean()
        return replace(features, lines=Columns(features.lines.names, values))

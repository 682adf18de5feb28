"""Read code that is written already: divide it into chunks, and have the model predict each in turn."""

import bisect
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np
from safetensors.numpy import load, save

from caveat.core.context.sources import Project, sources_at
from caveat.core.features.disk_cache import DiskCache, key_of
from caveat.core.features.inner import FeatureCollector
from caveat.core.features.line_features import LineFeatures, features_of, with_rivals
from caveat.core.features.names import RIVALS
from caveat.core.features.rivals import NEAR
from caveat.core.features.spans import spans_of
from caveat.core.llm.decode_state import DecodeState
from caveat.core.llm.model import Model
from caveat.core.llm.ngram_rescoring import NgramRescorer
from caveat.core.llm.prompt import Prompt
from caveat.core.prompt.layouts import ANCHORED, LAYOUTS
from caveat.core.prompt.window import Anchoring, Window, window_at
from caveat.core.syntax.languages import Language
from caveat.core.syntax.scan import Line, scan_lines
from caveat.core.syntax.stop_criteria import FittedLine

_MOST_LINES = 24
_MOST_CHARACTERS = 1500
_LONGEST_GAP = 3  # lines that need no score, such as a docstring's
_MOST_TOKENS = 1024
_FINAL, _STATES = "final", "states"  # in a cache entry, beside the inner features


@dataclass(frozen=True)
class Chunk:
    window: Window  # what is read first; and, as `after`, the next line
    row: int  # of its first line, from 0
    lines: tuple[FittedLine, ...]
    below: str  # the lines after it
    question: str = ""  # if it is read as the answer to one, and not as part of a file
    preface: str = ""  # if it is read as part of a user's message, which begins so

    @property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines)


def _runs(lines: Sequence[Line], rows: Container[int]) -> Iterator[range]:
    run = range(0)
    for row, line in enumerate(lines):
        if row not in rows or not line.code.strip():
            continue
        near = run and row - run.stop <= _LONGEST_GAP and row - run.start < _MOST_LINES
        if near and line.end - lines[run.start].start <= _MOST_CHARACTERS:
            run = range(run.start, row + 1)
            continue
        if run:
            yield run
        run = range(row, row + 1)
    if run:
        yield run


def chunks(
    text: str,
    language: Language,
    rows: Container[int],
    layout: str = ANCHORED,
    project: Project | None = None,
    least: int | None = None,
) -> Iterator[Chunk]:
    """They hold each of these rows that has code. The text has LF line ends.

    With a project, even an empty one, n-grams are counted in it and in the text around each chunk.
    With `least`, a window begins so many characters above its chunk, and not at the layout's fixed strides.
    The next chunks share that beginning for as long as it is the shorter way to them.
    """
    lines, target, read = scan_lines(text, language), 0, 0
    fixed = LAYOUTS[layout].chunk
    for run in _runs(lines, rows):
        start, end = lines[run.start].start, lines[run.stop - 1].end + 1
        own = (
            FittedLine(line.text, line.code, line.start - start, line.end - start)
            for line in lines[run.start : run.stop]
        )
        following = "".join(line.text[:80] for line in lines[run.stop : run.stop + 1])
        if least is None:
            window = LAYOUTS[layout].above_chunk(text, start, language)
        else:
            if start - read > least or start - target > fixed.least + fixed.stride:
                target = max(start - least, 0)
            window, read = window_at(text, start, language, Anchoring(start - target, 1)), end
        sources = None if project is None else sources_at(text[:start] + text[end - 1 :], start, project)
        yield Chunk(
            replace(window, after=following, sources=sources), run.start, tuple(own), text[end : end + NEAR]
        )


def _tokens(model: Model, prompt: Prompt, chunk: Chunk) -> list[int]:
    """Up to the token that ends the last line, which may run on into the next line's indentation."""
    own = prompt.healed + chunk.text.encode(errors="replace") + b"\n"
    ids = model.tokenizer.encode_bytes(own + chunk.window.after.encode(errors="replace"))
    ends = list(accumulate(len(model.tokenizer.bytes_of([id])) for id in ids))
    return ids[: min(bisect.bisect_left(ends, len(own)) + 1, _MOST_TOKENS, model.context - len(prompt.ids))]


def _read(
    state: DecodeState,
    collector: FeatureCollector,
    ids: Sequence[int],
    lines: Sequence[FittedLine],
    cancelled: Callable[[], bool],
    cache: DiskCache | None,
) -> dict[str, np.ndarray]:
    """Add a step to the state for each token, and return the inner features of the lines.

    Nearly any edit in a project changes some n-gram count of each chunk, but not what the model reads. So the
    cache holds the model's states, and the counts and all else are computed anew from them.
    """
    model, prompt = collector.model, state.prompt
    key = key_of(model.version, prompt, ids, lines, collector.taken) if cache else b""
    if cache and (data := cache.get(key)):
        stored = load(data)
        replayed = model.replay(stored.pop(_FINAL), stored.pop(_STATES), cancelled)
        for id, prediction in zip(ids, replayed, strict=True):
            state.add(state.choose(prediction, id))
        return stored
    final = []
    for place, prediction in enumerate(
        model.score(prompt, ids, collector.layers, cancelled, collector.attention)
    ):
        # The last pass only reads the last token back.
        collector.see(prediction, ids[min(place, len(ids) - 1)])
        if place < len(ids):
            state.add(state.choose(collector.narrowed(prediction), ids[place]))
            final.append(prediction.final)
    features = collector.features(spans_of(state, lines), causal=False)
    if cache:
        states = np.stack([step.states for step in state.steps])
        cache.put(key, save(features | {_FINAL: np.array(final), _STATES: states}))
    return features


def extract_chunk_features(
    model: Model,
    chunk: Chunk,
    layers: Sequence[int],
    inner: Sequence[str],
    cancelled: Callable[[], bool] = lambda: False,
    cache: DiskCache | None = None,
) -> tuple[LineFeatures, DecodeState]:
    """A cache spares the model the tokens that it has read before, and changes no result."""
    window = replace(chunk.window, after="")
    if chunk.preface:
        prompt = model.message_prompt(chunk.preface + window.before)
    else:
        prompt = model.chat_prompt(chunk.question, window) if chunk.question else model.steady_prompt(window)
    rescorer = NgramRescorer(window.before, window.sources, model.tokenizer) if window.sources else None
    state, collector = (
        DecodeState(prompt, model.tokenizer, rescorer),
        FeatureCollector(model, prompt, layers, inner),
    )
    ids = _tokens(model, prompt, chunk)
    vectors = _read(state, collector, ids, chunk.lines, cancelled, cache if model.replays else None)
    if chunk.question:
        window = replace(window, before=f"{chunk.question}\n{window.before}")
    features = features_of(window, state, spans_of(state, chunk.lines), vectors)
    return with_rivals(features, window, state, chunk.below) if RIVALS in inner else features, state

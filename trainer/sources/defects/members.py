"""Have the model name members of the standard library's modules in real code, and look each up."""

import importlib
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from caveat.core.llm.completion_decoder import CompletionDecoder
from caveat.core.text import line_end
from caveat.trainer.data.rows import Patch, Sample
from caveat.trainer.sources.code.cuts import Cut, Passage

_SAMPLES = 5
_FEWEST_PLACES = 2  # to be worth a prefill
# Importing these opens a browser or a window, or prints.
_MODULES = sys.stdlib_module_names - {"antigravity", "this", "idlelib", "tkinter", "turtle", "turtledemo"}
_RECEIVER = re.compile(r"(?<![\w.\"'`])([a-z]\w+)\.(?=\w)")


def _has(module: str, member: str) -> bool | None:
    """None where this system lacks the module, or the member may be one that is imported by itself."""
    try:
        imported = importlib.import_module(module)
    except ImportError:
        return None
    return hasattr(imported, member) or (None if hasattr(imported, "__path__") else False)


def at_members(passages: Iterable[Passage]) -> Iterator[Passage]:
    """With the cursor after each dot that follows an imported module, greedy and sampled."""
    for passage in passages:
        text, typed = passage.text, {cut.offset for cut in passage.cuts}
        imported = _MODULES.intersection(re.findall(r"^import (\w+)$", passage.above, re.MULTILINE))
        places = [dot.end() for dot in _RECEIVER.finditer(text) if dot[1] in imported and dot.end() in typed]
        if len(places) >= _FEWEST_PLACES:
            cuts = (
                Cut(place, 1, "", text[place : line_end(text, place)], number and place * _SAMPLES + number)
                for place in places
                for number in range(_SAMPLES)
            )
            yield replace(passage, cuts=tuple(cuts), snippets=())


def judge_members(
    passage: Passage, samples: Sequence[Sample], decoders: Sequence[CompletionDecoder]
) -> Iterator[Sample]:
    """An invented member is broken, and the author's own line works. Of any other line nothing is known."""
    seen = set()
    for sample, decoder in zip(samples, decoders, strict=True):
        module = _RECEIVER.findall(decoder.window.left + "x")[-1]
        member = re.match(r"\w+", decoder.stop.text)
        if not member or not sample.lines or (sample.offset, decoder.stop.text) in seen:
            yield sample
        elif sample.lines[0].exact:
            yield replace(sample, passed=True)
        elif _has(module, member[0]) is False:
            yield replace(sample, passed=False, patch=Patch(((0, 0),)))
        else:
            yield sample
        seen.add((sample.offset, decoder.stop.text))

"""Play a typist through a data set's passages, with the partial suggestions that the editor would show."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from caveat.core.detectors.detector import Detector
from caveat.core.features.line_features import extract_features
from caveat.core.llm.completion_decoder import CompletionDecoder
from caveat.core.pipelines.partial import SURE, endings, sure_ending, text_up_to
from caveat.core.text import line_end
from caveat.trainer.data.dataset import read_manifest, read_rows
from caveat.trainer.data.rows import Row
from caveat.trainer.evaluation.typist import Typing, accepted, is_right, keystrokes
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.code.traces import load_traces, replayed, trace_name

Suggest = Callable[[float], str]  # from the least chance that is shown, to the suggestion


@dataclass(frozen=True)
class Replay:
    row: Row
    suggestions: list[Suggest]  # one for each sample

    def typed(self, least: float = SURE) -> Typing:
        """The typist passes over the pauses in what was accepted, so an easy line counts only once."""
        samples, text = self.row.samples, self.row.text
        position, end = samples[0].offset, line_end(text, samples[-1].offset)
        typing = Typing(keystrokes(text[position:end]))
        for sample, suggest in zip(samples, self.suggestions, strict=True):
            if sample.offset >= position:
                suggestion = suggest(least)
                taken = accepted(suggestion, sample.reference)[: end - sample.offset]
                right = is_right(suggestion, sample.reference)
                typing += Typing(0, 1, bool(suggestion), right, bool(taken), keystrokes(taken))
                position = sample.offset + len(taken)
        return typing


def _suggest(decoder: CompletionDecoder, detector: Detector) -> Suggest:
    features, lines = extract_features(decoder), decoder.stop.lines
    judged = list(zip(features.spans, detector.predict(features), strict=True)) if features else []
    window, possible = decoder.window, list(endings(decoder.state, judged))

    def suggest(least: float) -> str:
        ending = sure_ending(window, lines, possible, least)
        return text_up_to(lines, ending) if ending else ""

    return suggest


def replays(dataset: Path, split: str, detector: Detector, runner: Runner) -> Iterator[Replay]:
    """Of the passages that this model has generated. The detector may read only what their traces hold."""
    layout = read_manifest(dataset).layout
    for row in read_rows(dataset, split):
        if traces := load_traces(runner.cache(dataset) / trace_name(row.id)):
            begun = (
                CompletionDecoder.begin(runner.model, row.window(sample, layout), sample.max_lines)
                for sample in row.samples
            )
            yield Replay(row, [_suggest(decoder, detector) for decoder in map(replayed, begun, traces)])

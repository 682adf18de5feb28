"""Judge code a function at a time. Each gets one score, which its riskiest line carries."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from caveat.core.context.sources import Project
from caveat.core.detectors.detector import Detector
from caveat.core.features.disk_cache import DiskCache
from caveat.core.features.functions import ChunkReading, FunctionFeatures, FunctionReader
from caveat.core.llm.model import Model
from caveat.core.pipelines.scored_lines import Detectors, FunctionDetectors
from caveat.core.prompt.function_prompt import function_prompt
from caveat.core.prompt.window import scan_start
from caveat.core.records import Extent, Focus, ScoredLine, is_silenced
from caveat.core.requests import Check
from caveat.core.syntax.functions import Function, functions_in
from caveat.core.syntax.scan import scan_lines
from caveat.core.text import line_end

_LONG_FILE, _READ_BELOW = 300_000, 20_000  # characters. Of a longer file, only a stretch is parsed.
_SURE_OF_THE_WORD = 0.5  # From this risk by the line network, the doubt points at its word.


def read_function(
    reader: FunctionReader, network: Detector, readings: Sequence[ChunkReading]
) -> FunctionFeatures:
    return reader.features(readings, [value for one in readings for value in network.log_odds(one.features)])


def _stretch(text: str, texts: Sequence[str], rows: Sequence[int]) -> tuple[str, int]:
    """The part of the text around the rows, and its first row."""
    if len(text) <= _LONG_FILE:
        return text, 0
    first, last = (sum(map(len, texts[:row])) + row for row in (rows[0], rows[-1]))
    start = scan_start(text, first)
    return text[start : line_end(text, min(last + _READ_BELOW, len(text)))], text.count("\n", 0, start)


def _earlier_version(function: Function, check: Check) -> Function | None:
    """The function as it was, if most of it is still there."""
    code = {line.text.strip() for line in function.body}

    def shared(other: Function) -> int:
        return len(code & {line.text.strip() for line in other.body})

    candidates = (one for one in functions_in(check.earlier, check.language) if one.name == function.name)
    closest = max(candidates, key=shared, default=None)
    return closest if closest and 2 * shared(closest) >= len(code) else None


@dataclass(frozen=True)
class FunctionReviewer:
    model: Model
    detectors: FunctionDetectors
    project: Project
    check: Check
    cancelled: Callable[[], bool]
    cache: DiskCache | None

    def lines(self, texts: Sequence[str], rows: Sequence[int]) -> Iterator[list[ScoredLine]]:
        """Those of these rows, a function at a time. `texts` are the lines of the check's text."""
        text, shift = _stretch(self.check.text.removeprefix("\ufeff"), texts, rows) if rows else ("", 0)
        wanted = {row - shift for row in rows}
        for function in functions_in(text, self.check.language):
            if asked := wanted.intersection(function.rows):
                yield self._judged(text, function, asked, texts, shift)

    def _reader(self, text: str, function: Function) -> FunctionReader:
        prompt, spec = (
            function_prompt(text, function, self.check.language, self.project),
            self.detectors.for_others,
        )
        return FunctionReader(self.model, prompt, spec.probes.spec.layers, self.cancelled, self.cache)

    def _was_as_doubtful(self, function: Function, features: FunctionFeatures) -> bool:
        """The model compares better than it judges. A change is blamed only if it raised the doubt."""
        if not (earlier := self.check.earlier and _earlier_version(function, self.check)):
            return False
        reader, detector = self._reader(self.check.earlier, earlier), self.detectors.for_others
        before = read_function(reader, detector, list(reader.chunks(with_heading=False)))
        return detector.probes.score(before) >= detector.probes.score(features)

    def _judged(
        self, text: str, function: Function, asked: set[int], texts: Sequence[str], shift: int
    ) -> list[ScoredLine]:
        reader, body = self._reader(text, function), {line.row for line in function.body}
        # The odds of the model's own blocks hold where it wrote most of the function.
        is_own = self.check.generated and 2 * len(asked & body) >= len(body)
        detector = self.detectors.for_model if is_own else self.detectors.for_others
        readings = list(reader.chunks(with_heading=not asked <= body))
        network, lines = Detectors(detector, detector), dict[int, ScoredLine]()
        for one in readings:
            rows = [row + shift for row in one.rows]
            scored = network.read_lines(one.features, one.state, rows, texts, reader.prompt.code)
            lines |= {line.record.line - 1 - shift: line for line in scored}
        risks, carrier, belief = dict[int, float](), None, None
        if body:
            features = read_function(reader, detector, readings)
            doubted = detector.probes.risk(features) >= detector.card.thresholds.strict
            if doubted := doubted and not self._was_as_doubtful(function, features):
                features = reader.read_again(features)
            risks = detector.probes.line_risks(
                features, {row for row in asked & {*lines} if not lines[row].silenced}
            )
            carrier = next(iter(risks), None) if doubted else None
            belief = detector.probes.belief(features) if is_own else None
            own = (texts[row + shift] for row in function.rows)
            if any(is_silenced(line, scan_lines(line, self.check.language)[0].code) for line in own if line):
                carrier = None  # Otherwise the doubt would only move to the next line.
        thresholds = detector.card.thresholds
        if not (reader.prompt.is_self_contained or detector.probes.spec.marks_in_context):
            thresholds = replace(thresholds, quiet=1.0, balanced=1.0)
        return [
            replace(
                line,
                thresholds=thresholds,
                record=replace(line.record, belief=belief or line.record.belief),
                defect_risk=risks.get(row, 0.0),
                focus=line.focus if line.record.risk >= _SURE_OF_THE_WORD else Focus(line.start, line.end),
                reviewed=not is_own,
                outranked=row != carrier,
                extent=Extent(row - function.rows[0], function.rows[-1] - row, bool(function.name)),
            ).with_threshold(self.check.sensitivity)
            for row, line in lines.items()
            if row in asked
        ]

"""Label generated lines by a diff against the closest correct version."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from caveat.core.errors import CaveatError
from caveat.core.labels.align import align
from caveat.core.labels.renaming import renamed_keys
from caveat.core.syntax.languages import Language
from caveat.core.syntax.normalise import NormalLine, normal_lines

MAX_LINES = 20_000


@dataclass(frozen=True)
class Label:
    line: int
    text: str
    hallucinated: bool


def _as_written(line: NormalLine) -> list[Hashable]:
    # The parser can split the same text differently next to a syntax error.
    return [
        ("tokens", line.depth, tuple(token.text for token in line.tokens)),
        (line.depth, line.text.strip()),
    ]


def _diff(
    generated: Sequence[NormalLine], reference: Sequence[NormalLine], rename: bool, given: int, whole: bool
) -> tuple[int, list[Label]]:
    """The number of lines that the diff removes or inserts, and the labels."""
    ours, theirs = ([line for line in side if line.number > given] for side in (generated, reference))
    left, right = [_as_written(line) for line in ours], [_as_written(line) for line in theirs]
    if rename:
        for side, renamed in zip((left, right), renamed_keys(generated, reference, given), strict=True):
            for keys, key in zip(side, renamed, strict=True):
                keys.append(("renamed", key))
    pairs = align(left, right)
    wrong = [True] * len(ours)
    previous = -1, -1
    for index, partner in pairs:
        only_inserted = index == previous[0] + 1 and partner > previous[1] + 1
        wrong[index], previous = only_inserted, (index, partner)
    if whole and ours and previous[1] < len(theirs) - 1:
        wrong[-1] = True
    labels = [Label(line.number, line.text, flag) for line, flag in zip(ours, wrong, strict=True)]
    return len(ours) + len(theirs) - 2 * len(pairs), labels


def label_program(generated: str, references: Sequence[str], language: Language, rename: bool) -> list[Label]:
    """Label a whole program or function. Lines missing at its end mark its last line."""
    if not references:
        raise CaveatError("labelling needs at least one reference")
    if any(text.count("\n") > MAX_LINES for text in (generated, *references)):
        raise CaveatError(f"cannot label a file of over {MAX_LINES:,} lines")
    ours = normal_lines(generated, language)
    diffs = (_diff(ours, normal_lines(reference, language), rename, 0, True) for reference in references)
    return min(diffs, key=lambda diff: (diff[0], sum(label.hallucinated for label in diff[1])))[1]


def label_completion(before: str, completion: str, reference: str, language: Language) -> list[Label]:
    """Label the lines from the cursor's on, where `reference` is what the author wrote after `before`."""
    ours, theirs = normal_lines(before + completion, language), normal_lines(before + reference, language)
    return _diff(ours, theirs, True, before.count("\n"), False)[1]

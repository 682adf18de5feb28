"""Label generated lines by a diff against the closest correct version."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from caveat.core.alignment import align
from caveat.core.errors import CaveatError
from caveat.core.labels.variable_names import renamed_keys
from caveat.core.syntax.languages import Language
from caveat.core.syntax.normal_form import NormalLine, normal_lines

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
    return closest_labels(ours, [normal_lines(reference, language) for reference in references], rename)


def _loosely(lines: Sequence[NormalLine]) -> list[list[Hashable]]:
    """Keys that two lines share whenever some renaming makes them equal."""
    return [
        [
            *_as_written(line),
            (line.depth, tuple(None if token.scope else token.text for token in line.tokens)),
        ]
        for line in lines
    ]


def closest_labels(
    ours: Sequence[NormalLine], references: Sequence[Sequence[NormalLine]], rename: bool
) -> list[Label]:
    """Finding a renaming is slow, so a reference that could not be the closest under any is passed over."""
    keys = _loosely(ours)
    bounds = [len(ours) + len(other) - 2 * len(align(keys, _loosely(other))) for other in references]
    found: list[tuple[int, int, int, list[Label]]] = []
    for index in sorted(range(len(references)), key=bounds.__getitem__):
        if found and bounds[index] > min(found)[0]:
            break
        distance, labels = _diff(ours, references[index], rename, 0, True)
        found.append((distance, sum(label.hallucinated for label in labels), index, labels))
    return min(found)[3]


def label_completion(before: str, completion: str, reference: str, language: Language) -> list[Label]:
    """Label the lines from the cursor's on, where `reference` is what the author wrote after `before`."""
    ours, theirs = normal_lines(before + completion, language), normal_lines(before + reference, language)
    return _diff(ours, theirs, True, before.count("\n"), False)[1]

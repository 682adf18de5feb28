"""Flags follow the risk of a defect, and point at a word."""

from dataclasses import replace

import pytest

from caveat.core.context.segment import build_segment
from caveat.core.context.sources import Source
from caveat.core.detectors.card import DEFECT, OTHERS, Calibration
from caveat.core.evidence.checker_pool import CheckerPool
from caveat.core.features.chunks import chunks, extract_chunk_features
from caveat.core.pipelines.completion import Completer
from caveat.core.pipelines.review import Reviewer
from caveat.core.pipelines.scored_lines import Detectors
from caveat.core.records import Finding
from caveat.core.requests import Check, Request
from caveat.core.syntax.languages import named
from caveat.core.wording import explanation, in_hover, with_advice
from support.scripted import ScriptedModel, plain_detectors, probability_detector

PYTHON, START = named("python"), "def f(items, index, other):\n    "
CALM = Calibration(intercept=-4)


def complete(script, calibration=None):
    defect = probability_detector(role=DEFECT, calibration=calibration or Calibration())
    completer = Completer(ScriptedModel(script), Detectors(probability_detector(), defect))
    return completer.complete(Request(START, len(START), PYTHON)).lines


def marked(line):
    return line.record.text[slice(*line.record.span)]


def test_a_line_that_only_differs_from_the_authors_is_left_alone():
    (line,) = complete("return ¿index\n", CALM)
    assert line.record.risk > 0.7 and line.record.defect_risk < 0.1
    assert (line.record.flagged, line.record.verdict, line.record.span) == (False, "ok", None)
    assert in_hover(line, str) == f"Chance of a bug: {line.record.defect_risk:.0%}. No sign of a problem."


def test_in_a_check_the_defect_detector_gives_the_risk_too():
    reviewer = Reviewer(ScriptedModel("a = 1"), plain_detectors(OTHERS, calibration=CALM), CheckerPool())
    ((line,),) = reviewer.check(Check("a = b\n", PYTHON))
    assert line.record.flagged and line.record.risk == line.record.defect_risk > 0.9


def test_a_line_is_no_likelier_broken_than_different():
    (line,) = complete("return index\n", Calibration(intercept=9))
    assert line.record.defect_risk == line.record.risk < 0.1


def test_only_the_two_riskiest_lines_are_marked_and_none_for_following_one():
    lines = complete("a = ¿1\n    b = ¿2 + ¿3\n    c = a\n    d = ¿4 + ¿5 + ¿6\n")
    assert [line.record.flagged for line in lines] == [False, True, False, True]
    assert lines[0].record.defect_risk > 0.5 and "Only the riskiest" in in_hover(lines[0], str)


@pytest.mark.parametrize(
    ("script", "word"),
    [
        ("return items.pending_¿count", "pending_count"),
        ("return index ¿<= 1", "<="),
        ("return len¿(items[0]) + 1", "len(items[0])"),
        ("return items[index¿] + 1", "items[index]"),
        ("return items[index]¿", "items[index]"),
        ("while index < other¿:", "other"),
        ("return 'no ¿such' + other", "'no such'"),
        ("return '🙂é' + ¿index", "index"),
        ("¿start = index + 1", "start = index + 1"),  # The author may call it anything.
        ("return ¿index + ¿other + ¿items", "return index + other + items"),
    ],
)
def test_the_span_is_a_whole_word_or_expression(script, word):
    assert marked(complete(script + "\n")[0]) == word


def test_one_statement_has_one_percentage_and_whole_words():
    (line,) = complete("return ¿index\n")
    assert with_advice(line, line.problems[0]) == (
        f"Probably a bug ({line.record.defect_risk:.0%}): check `index`. "
        "The model was guessing here, and also considered `other` or `else`."
    )
    sure = replace(line, record=replace(line.record, belief="confident"))
    assert explanation(sure) == "The model is sure of this line, so asking again will not change it."


def test_evidence_is_certain_and_names_what_was_meant():
    (line,) = complete("return items.queue_count()\n", CALM)
    names = "dequeue", "pending_count", "__len__"
    line = line.with_findings(
        [
            Finding(
                "unknown-attribute", "Huey has no attribute 'queue_count'", 1, 17, 28, names, meant=names[1]
            )
        ]
    )
    assert (line.record.defect_risk, line.record.flagged, marked(line)) == (1, True, "queue_count")
    assert with_advice(line, line.problems[0]) == (
        "Huey has no attribute `queue_count`. Did you mean `pending_count`?"
    )
    assert explanation(line) == "This follows from the code, not from the model."
    assert line.with_findings([]).record.defect_risk < 0.05


def test_a_check_counts_n_grams_in_the_project_and_around_a_chunk_but_not_in_it():
    def longest(text, other):
        project = (Source(build_segment([("other.py", other)])),)
        (chunk,) = chunks(text, PYTHON, [0], project=project)
        features, _ = extract_chunk_features(ScriptedModel("x"), chunk, (), ())
        return features.tokens.pick(("file_longest", "project_longest"))[-2].tolist()

    line = "total = price * count\n"
    assert longest(line, "pass\n") == [0, 0]
    in_file, in_project = longest(f"{line}pass\n{line}", "pass\n"), longest(line, f"pass\n{line}")
    assert in_file[0] > 2 > in_file[1] and in_project[0] < 2 < in_project[1]

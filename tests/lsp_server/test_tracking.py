"""Which edits accept an offer, and how marks follow the text."""

from dataclasses import replace

import pytest
from lsprotocol import types

from caveat.core.records import Completion, Finding, Focus, LineRecord, ScoredLine, Thresholds
from caveat.lsp_server import diagnostics
from caveat.lsp_server.document import Document
from caveat.lsp_server.suggestions import Suggestion
from caveat.lsp_server.text import Text
from caveat.lsp_server.tracked_lines import TrackedLine, TrackedLines

BLOCK = "total = price * count\n    return total"


def scored(row, text, start=4):
    record = LineRecord(row + 1, text, 0.6, True, 0.2, "uncertain", "unaware")
    return ScoredLine(record, start, len(text), Focus(start, len(text)), 0.6, Thresholds())


def change(start, end, text):
    return types.TextDocumentContentChangePartial(
        types.Range(types.Position(*start), types.Position(*end)), text
    )


@pytest.fixture
def document():
    document = Document(
        types.TextDocumentItem("file:///a.py", "python", 0, "def f():\n    \nend\n"), "utf-16"
    )
    lines = scored(1, "    total = price * count"), scored(2, "    return total")
    document.suggest(Suggestion(1, Completion(BLOCK, lines), False, 1, 4, "", ""))
    return document


@pytest.fixture
def accepted(document):
    document.change(change((1, 4), (1, 4), BLOCK))
    return document


def marked(document):
    tracked_lines = sorted(document.tracked_lines.live, key=lambda tracked: tracked.row)
    return [
        (tracked.row, document.text.line(tracked.row)[tracked.scored.start : tracked.end])
        for tracked in tracked_lines
    ]


BOTH = [(1, "total = price * count"), (2, "return total")]


@pytest.mark.parametrize(
    "edit",
    [
        change((1, 4), (1, 4), BLOCK),
        change((1, 4), (1, 4), BLOCK.replace("\n", "\r\n")),
        change((1, 0), (2, 0), f"    {BLOCK}\n"),
        types.TextDocumentContentChangeWholeDocument(f"def f():\n    {BLOCK}\nend\n"),
    ],
)
def test_an_accept_is_recognised_however_it_is_sent(document, edit):
    document.change(edit)
    assert marked(document) == BOTH


def test_accepting_a_word_then_the_line_then_the_rest(document):
    document.change(change((1, 4), (1, 4), "total"))
    assert marked(document) == [(1, "total")]
    document.change(change((1, 9), (1, 9), " = price * count\n"))
    assert marked(document) == BOTH[:1]
    document.change(change((2, 0), (2, 0), "    return total"))
    assert marked(document) == BOTH


def test_typing_the_same_text_is_not_accepting_it(document):
    document.change(change((1, 4), (1, 4), "to"))  # two keys in one message
    for column, key in enumerate("tal = price * count", 6):
        document.change(change((1, column), (1, column), key))
    document.change(change((1, 25), (1, 25), "\n    "))
    assert marked(document) == []
    document.change(change((2, 4), (2, 4), "return total"))
    assert marked(document) == BOTH[1:]


def test_an_offer_ends_with_an_edit_that_leaves_it(document):
    document.change(change((1, 4), (1, 4), "x"))
    document.change(change((1, 4), (1, 5), ""))
    document.change(change((1, 4), (1, 4), BLOCK))
    assert marked(document) == []


def test_marks_move_with_edits_around_them(accepted):
    accepted.change(change((0, 0), (0, 0), "import os\n\n"))
    accepted.change(change((3, 25), (3, 25), "\n    log()"))
    assert marked(accepted) == [(3, BOTH[0][1]), (5, BOTH[1][1])]
    accepted.change(types.TextDocumentContentChangeWholeDocument(f"def g():\n    {BLOCK}\nother\n"))
    assert marked(accepted) == BOTH


def test_a_copy_of_a_marked_line_is_not_marked(accepted):
    accepted.change(change((2, 0), (2, 0), "    return total\n"))
    assert marked(accepted) == [BOTH[0], (3, BOTH[1][1])]


@pytest.mark.parametrize(
    ("edit", "undo"),
    [
        (change((1, 5), (1, 5), "x"), change((1, 5), (1, 6), "")),
        (change((1, 24), (1, 25), ""), change((1, 24), (1, 24), "t")),
        (change((1, 0), (2, 0), ""), change((1, 0), (1, 0), "    total = price * count\n")),
        (change((1, 9), (1, 9), "\n"), change((1, 9), (2, 0), "")),
    ],
)
def test_a_mark_goes_when_its_line_is_edited_and_comes_back_on_undo(accepted, edit, undo):
    accepted.change(edit)
    assert [text for _, text in marked(accepted)] == [BOTH[1][1]]
    accepted.change(undo)
    assert marked(accepted) == BOTH


def test_undoing_and_redoing_the_accept(accepted):
    accepted.change(change((1, 4), (2, 16), ""))
    assert marked(accepted) == []
    accepted.change(change((1, 4), (1, 4), BLOCK))
    assert marked(accepted) == BOTH


def test_retyping_a_deleted_line_does_not_bring_its_mark_back(accepted):
    accepted.change(change((2, 4), (2, 16), ""))
    for column, key in enumerate("return total", 4):
        accepted.change(change((2, column), (2, column), key))
    assert marked(accepted) == BOTH[:1]


def test_a_word_stays_text_in_a_hover():
    line, word = scored(0, "x", 0), "`](http://a)<b>\x1b"
    hover = diagnostics.hover(replace(line, focus=Focus(0, 1, (word,))), Text("x", "utf-16"), markdown=True)
    assert "`` `](http://a)<b>\\x1b ``" in hover.contents.value


def test_evidence_outlasts_riskier_lines_where_there_are_too_many_marks():
    line = scored(0, "x", start=0)
    safe, doubtful = (
        replace(line, record=replace(line.record, risk=risk, flagged=False)) for risk in (0, 0.1)
    )
    tracked_lines = TrackedLines()
    tracked_lines.add_checked([TrackedLine(0, "x", 1, safe.with_findings([Finding("syntax", "", 0, 0, 1)]))])
    tracked_lines.add_checked(TrackedLine(row, "x", 1, doubtful) for row in range(1, 3000))
    assert len(tracked_lines.live) == 2000 and tracked_lines.at(0)


def test_the_sensitivity_decides_what_is_flagged_now():
    tracked = TrackedLine(3, "x", 1, scored(0, "x"))
    quiet, strict = (
        diagnostics.as_it_stands(tracked, sensitivity).record for sensitivity in ("quiet", "strict")
    )
    assert (quiet.line, quiet.flagged, quiet.verdict) == (4, False, "ok")
    assert (strict.flagged, strict.verdict) == (True, "unaware")


@pytest.mark.parametrize("added", [" ", "  # why"])
def test_a_mark_stays_when_a_space_or_a_comment_is_typed_after_its_line(accepted, added):
    for column, key in enumerate(added, 25):
        accepted.change(change((1, column), (1, column), key))
    assert marked(accepted) == BOTH


def test_a_mark_follows_a_line_that_is_moved(accepted):
    accepted.change(change((2, 16), (2, 16), "\n    total = price * count"))
    accepted.change(change((1, 0), (2, 0), ""))
    assert [code for _, code in marked(accepted)].count("return total") == 1
    accepted.change(change((0, 0), (4, 0), "    return total\ndef f():\n    total = price * count\nend\n"))
    assert marked(accepted)[0] == (0, "return total")

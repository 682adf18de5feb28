"""Where a suggestion ends while the user types. `¿` marks a token that the model only guesses."""

import pytest

from caveat.core.pipelines.completion import Completer
from caveat.core.requests import Request
from caveat.core.syntax.languages import named
from support import split_at_cursor
from support.scripted import ScriptedModel, plain_detectors


def complete(marked, model, language="python", gate=True):
    before, after = split_at_cursor(marked)
    request = Request(before + after, len(before), named(language), gate=gate, partial=True)
    return Completer(ScriptedModel(model) if isinstance(model, str) else model, plain_detectors()).complete(
        request
    )


@pytest.mark.parametrize(
    ("marked", "script", "shown"),
    [
        ("‸", "total = price * ¿count\n", "total = price *"),
        ("‸", "total = unit_¿price * 2\n", "total ="),
        ("‸", "total = price¿ * count\n", "total = price"),
        ("‸", "total = price\nlimit = ¿9\n", "total = price\nlimit ="),
        ("‸", "total = price\n¿limit = 9\n", "total = price"),
        ("‸", "rows.append(¿row)\n", "rows.append("),
        ("‸", 'raise Full("no ¿room")\n', "raise Full("),
        ("‸", 'print("done", ¿end)\n', 'print("done",'),
        ('say("‸")', 'there is no ¿room")\n', "there is no"),
        ("show(‸)", "rows.pop(first, ¿0))\n", "rows.pop"),
        ("show(‸)", "rows.pop(0))\n", "rows.pop(0)"),
        ("‸", "total = 1  # the ¿sum\n", "total = 1  # the"),
        ("if ok:\n\tfirst()\n\t‸", "again()\n    later = ¿2\n", "again()\n\tlater ="),
        ("‸", "total = 1\nlimit = = 2\n", "total = 1"),
        ("‸", "x = ¿1\n", ""),
        ("f(g(h(i(a‸", "))))\n¿b\n", ""),
        ("‸", "¿total = 1\n", ""),
    ],
)
def test_it_ends_at_the_last_whole_word_that_is_sure(marked, script, shown):
    assert complete(marked, script).text == shown


def test_the_record_of_a_cut_line_describes_the_part_that_is_shown():
    whole, part = complete("‸", "total = price\nlimit = ¿9 + 1\n").lines
    assert (part.record.text, part.start, part.end, part.record.flagged) == ("limit =", 0, 7, False)
    assert part.record.risk < 0.02 < 0.98 < part.record.probability
    assert whole.record.text == "total = price"


def test_decoding_stops_at_the_first_doubt():
    model = ScriptedModel("¿total = price * count + tax - discount\n")
    complete("‸", model)
    assert model.backend.tokens_written == 1


def test_without_the_gate_lines_stay_whole():
    assert complete("‸", "total = ¿price\n", gate=False).text == "total = price"

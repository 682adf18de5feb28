"""A refusal makes Caveat more careful for a while."""

from itertools import pairwise

from caveat.core.edits.candidates import Situation
from caveat.core.edits.code import Code
from caveat.core.edits.guesses import ranked
from caveat.core.edits.history import History, Revision
from caveat.core.edits.refusals import Refusals
from caveat.core.syntax.languages import named

PYTHON = named("python")
TEXT = "".join(f"connect(port={n}, secure=False)\n" for n in range(20))


def test_a_refusal_lowers_the_chances_of_other_rules_for_ten_edits():
    history, texts = History(), (TEXT.replace("False", "flag", count) for count in range(13))
    refusals, is_lower = Refusals(), []
    for row, (before, after) in enumerate(pairwise(texts)):
        history.record(Revision("a.py", PYTHON, before, after))
        code = Code("a.py", after, PYTHON)
        plain, careful = (
            ranked(Situation(code, row, history.edits, lambda word: [], one))
            for one in (Refusals(), refusals)
        )
        if row == 1:
            refusals = refusals.with_one_more(plain[-1].site, ())
        is_lower.append(careful[0].chance < plain[0].chance)
    assert is_lower == [False] * 2 + [True] * 9 + [False]

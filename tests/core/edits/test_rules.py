"""What the rules of one edit propose elsewhere, before the detector has its say."""

import pytest

from caveat.core.edits.arguments import UNKNOWN
from caveat.core.edits.candidates import Situation, candidates
from caveat.core.edits.code import Code
from caveat.core.edits.history import Revision
from caveat.core.edits.lessons import lessons_of
from caveat.core.edits.sites import applied
from caveat.core.syntax.languages import named


def results(old, new, other, language="python"):
    """Each text that `other` may become, after `old` has become `new` above it."""
    before, after = (f"{text}\n\npass\n\n{other}\n" for text in (old, new))
    code = Code("a", after, named(language))
    found = candidates(Situation(code, 0, Revision("a", code.language, before, after).edits, lambda word: []))
    return {applied(code, one.site.proposal).partition("\n\npass\n\n")[2][:-1] for one in found}


@pytest.mark.parametrize(
    ("old", "new", "other", "wanted"),
    [
        ("acc = 0", "total = 0", "f(acc, acc + 1, access)", "f(total, total + 1, access)"),
        ("größe = 0", "maß = 0", "f('😀', größe)", "f('😀', maß)"),
        ("get_user(1)", "get_account(1)", "UserList(USER_ID)", "AccountList(ACCOUNT_ID)"),
        ("t.equal(a, 1)", "assert a == 1", "t.equal(f(b, c), [')'])", "assert f(b, c) == [')']"),
        ("a: Optional[int]", "a: int | None", "b: Optional[list[str]] = x", "b: list[str] | None = x"),
        ("get(url)", "get(url, wait=5)", "r = get(f(a), b=1).json()", "r = get(f(a), b=1, wait=5).json()"),
        ("get(url, wait=5)", "get(url)", "get(a, wait=f(1, 2), b=1)", "get(a, b=1)"),
        ("a = Field()", "a = Field(name='a')", "size = Field()", "size = Field(name='size')"),
        ("label = 'A'", "label = _('A')", "F(label = 'B c', d=1)", "F(label = _('B c'), d=1)"),
        ("x = 1  # noqa", "x = 1", "\ty = f(2)  # noqa", "\ty = f(2)"),
        ("f('a')", 'f("a")', "g('b c', 'd')", 'g("b c", "d")'),
        ("  f(old)", "    f(new)", "  g(old)", "    g(new)"),
        (
            "a = open(p)",
            "a = open(p)\na.seek(0)",
            "if x:\n    b = open(q)",
            "if x:\n    b = open(q)\n    b.seek(0)",
        ),
        ("print('x', a)\nf()", "f()", "g()\nprint('y')\nh()", "g()\nh()"),
        ("f(a)", "f(a, 3)", "f(\n    b,\n)", "f(\n    b,\n    3,\n)"),
        ("def f(a): ...", "def f(a, n): ...", "def g(n):\n    f(1)", "def g(n):\n    f(1, n)"),
        ("def f(a): ...", "def f(a, n=0): ...", "def g(n):\n    f(a=1)", "def g(n):\n    f(a=1, n=n)"),
        ("def f(a): ...", "def f(a, n): ...", "f(1)", f"f(1, {UNKNOWN})"),
        ("def f(a, b, c): ...", "def f(a, c): ...", "f(1, g(2, 3), 4)", "f(1, 4)"),
        ("def f(a, b): ...", "def f(a): ...", "f(b=2, a=1)", "f(a=1)"),
        ("def f(a, z): ...", "def f(a, n, z): ...", "n = 1\nf(a=1, z=2)", "n = 1\nf(a=1, n=n, z=2)"),
        ("f(1)", "f(1, job.owner)", "def f(a): ...", "def f(a, owner): ..."),
        ("f(a=1, z=2)", "f(a=1, n=3, z=2)", "def f(a=0, z=0): ...", "def f(a=0, n=None, z=0): ..."),
        ("def g(n: int):\n f(1)", "def g(n: int):\n f(1, n)", "def f(a: A): ...", "def f(a: A, n: int): ..."),
        ("f(1)", "f(1, n=2)", "def f(a: A): ...", f"def f(a: A, n: {UNKNOWN}): ..."),
        ("id = 1", "key = 1", "f(id=id, s='id', t=row.id)", "f(id=key, s='id', t=row.id)"),
        ("x = load(a)", "x = load(\n    a,\n)", "if c:\n  y = load(b)", "if c:\n  y = load(\n      b,\n  )"),
    ],
)
def test_an_edit_is_proposed_where_it_fits(old, new, other, wanted):
    assert wanted in results(old, new, other)


@pytest.mark.parametrize(
    ("language", "old", "new", "other", "wanted"),
    [
        (
            "typescript",
            "function f(a: A) {}",
            "function f(a: A, n: N) {}",
            "const g = (n) => f(1);",
            "const g = (n) => f(1, n);",
        ),
        ("go", "func f(a A) {}", "func f(n N, a A) {}", "func g(n N) { f(1) }", "func g(n N) { f(n, 1) }"),
        ("ruby", "acc = 0", "total = 0", "puts acc", "puts total"),
    ],
)
def test_other_languages(language, old, new, other, wanted):
    assert wanted in results(old, new, other, language)


@pytest.mark.parametrize(
    ("old", "new", "other"),
    [
        ("x = load()", "x = await load()", "y = await load()"),
        ("get(url)", "get(url, wait=5)", "get(a, wait=5)"),
        ("a = open(p)", "a = open(p)\nlock()", "a = open(p)\nlock()"),
        ("acc = 0", "total = 0", "f(acc, " + "x, " * 200 + ")"),
    ],
)
def test_nothing_is_done_twice_or_in_a_very_long_line(old, new, other):
    assert results(old, new, other) <= {other}


@pytest.mark.parametrize(
    ("call", "parameters"),
    [
        ("f(1, n=2)", "a=0, n=0"),
        ("f(1, n=2)", "a=0, **more"),
        ("f(1, n)", "a=0"),
        ("f(1, job.n)", "a=0, b=0"),
    ],
)
def test_no_parameter_is_added_for_an_argument_that_fits_or_is_half_typed(call, parameters):
    assert not any("None" in one for one in results("f(1)", call, f"def f({parameters}): ..."))


@pytest.mark.parametrize(
    ("old", "new", "is_renamed"),
    [
        ("def load(a): ...", "def read(a): ...", True),
        ("from db import Session", "from db import Connection", True),
        ("from db import Session", "from db import Session, select", False),
        ("def load(path): ...", "def load(path: str): ...", False),
        ("load(a)", "read(a)", False),
    ],
)
def test_only_a_new_name_for_a_definition_is_a_renaming_that_uses_must_follow(old, new, is_renamed):
    lessons = lessons_of(Revision("a", named("python"), old, new).edits)
    assert any(lesson.renames_a_definition for lesson in lessons) == is_renamed

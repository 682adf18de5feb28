from itertools import pairwise

from caveat.core.prompt.layouts import ANCHORED, LAYOUTS
from caveat.core.syntax.languages import named
from caveat.core.syntax.scan import state_at_end
from caveat.core.syntax.validity import first_error

PYTHON = named("python")
BODY = "".join(f"        total += weigh(item, {number})\n" for number in range(300))
SOURCE = (
    "import os\nfrom a import (\n    b,\n)\n\nclass Cart:\n    def skipped(self):\n        pass\n\n"
    "    def price(\n        self, item\n    ):\n" + BODY
)


def test_a_short_file_is_read_whole():
    window = LAYOUTS[ANCHORED].at_cursor("a = 1\nb = 2\n", 8, PYTHON)
    assert (window.before, window.after, window.left, window.right) == ("a = 1\nb ", "= 2\n", "b ", "= 2")


def test_the_header_holds_the_imports_and_what_encloses_the_anchor():
    before = LAYOUTS[ANCHORED].at_cursor(SOURCE, len(SOURCE), PYTHON).before
    header = (
        "import os\nfrom a import (\n    b,\n)\n\nclass Cart:\n    def price(\n        self, item\n    ):\n"
    )
    assert before.startswith(header + "        total")
    assert SOURCE.endswith(before.removeprefix(header))
    assert first_error(before, PYTHON) is None


def test_the_header_of_a_language_with_braces():
    opening = "class Cart\n{\n  int price(int a,\n      int b) {\n"
    source = "package shop;\n" + opening.replace("  int price", "  void skipped() {\n  }\n  int price")
    source += BODY.replace(")\n", ");\n")
    assert (
        LAYOUTS[ANCHORED]
        .at_cursor(source, len(source), named("java"))
        .before.startswith(f"package shop;\n\n{opening}   ")
    )


def test_an_anchor_inside_a_string_keeps_its_opening():
    source = 'TEXT = """\n' + "some words\n" * 600
    assert (
        LAYOUTS[ANCHORED].at_cursor(source, len(source), PYTHON).before.startswith('TEXT = """\nsome words')
    )


def test_typing_only_extends_the_prompt_but_for_a_rare_new_anchor():
    befores = [
        LAYOUTS[ANCHORED].at_cursor(SOURCE[:offset], offset, PYTHON).before
        for offset in range(0, len(SOURCE), 13)
    ]
    jumps = sum(not later.startswith(earlier) for earlier, later in pairwise(befores))
    assert jumps == (len(SOURCE) - 1400) // 1800


def test_the_window_does_not_grow_with_the_file():
    source = SOURCE * 300
    window = LAYOUTS[ANCHORED].at_cursor(source, len(source) // 2, PYTHON)
    assert 1000 < len(window.before) < 4500
    assert len(window.after) < 2100


def test_a_window_in_a_long_class_does_not_take_code_for_a_docstring():
    method = '    def f(self):\n        """One.\n\n        Two.\n\n        """\n        return 1\n\n'
    text, python = "class A:\n" + method * 1200, named("python")
    for offset in range(len(text) - 9 * 1800, len(text), 1800):
        window = LAYOUTS[ANCHORED].at_cursor(text, text.rindex("return", 0, offset), python)
        assert state_at_end(window.before, python).inside is None

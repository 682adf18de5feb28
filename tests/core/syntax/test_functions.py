"""How a text is divided for the large model, and what that reads of each piece."""

from pathlib import Path

import pytest

from caveat.core.context.segment import build_segment
from caveat.core.context.sources import Source
from caveat.core.prompt.function_prompt import function_prompt
from caveat.core.syntax.chatter import is_placeholder
from caveat.core.syntax.functions import MOST_LINES, functions_in
from caveat.core.syntax.languages import named, of_file
from caveat.core.syntax.scan import scan_lines

ROOT = Path(__file__).parents[3]
SHOP = '''import json
import os
from prices import net_price

LIMIT = 3 * 4


class Shop:
    # Called once a day.
    @cached
    def total(
        self, items
    ):
        """Add the prices up."""
        # This is certainly correct.
        paid = [net_price(item) for item in items]  # so is this

        return json.dumps(sum(paid))

    def later(self):
        raise NotImplementedError
'''


def shown(text, name, language="python", project=()):
    (function,) = (one for one in functions_in(text, named(language)) if one.name == name)
    return function_prompt(text, function, named(language), project).asking("?")


@pytest.mark.parametrize(
    "name",
    [
        "core/context/snippets.py",
        "core/syntax/languages.py",
        "core/evidence/providers/Javac.java",
        "core/llm/backends/cpu/kernel/forward.c",
        "vscode-client/src/server.ts",
        "tests/editors/vscode.mjs",
        "neovim-client/lua/caveat/ghost.lua",
    ],
)
@pytest.mark.parametrize("share", [1, 0.61])
def test_each_line_of_code_is_in_one_short_piece_even_where_the_file_breaks_off(name, share):
    text, language = (ROOT / name).read_text("utf-8"), of_file(Path(name))
    text = text[: int(share * len(text))]
    functions = functions_in(text, language)
    code = [row for row, line in enumerate(scan_lines(text, language)) if line.code.strip()]
    assert [row for function in functions for row in function.rows] == code
    assert max(len(function.body) for function in functions) <= MOST_LINES


def test_code_between_functions_is_judged_unless_it_computes_nothing():
    judged = [(one.name, [line.row for line in one.body]) for one in functions_in(SHOP, named("python"))]
    assert judged == [("", [4]), ("", []), ("total", [15, 17]), ("later", [])]
    assert not any(one.body for one in functions_in("from a import (\n  b,\n)\nclass A:\n", named("python")))


def test_a_function_is_read_with_what_it_needs_and_without_its_comments():
    project = (Source(build_segment([("prices.py", "def net_price(item):\n    return item.gross / 1.2\n")])),)
    assert shown(SHOP, "total", project=project) == (
        "Defined elsewhere:\n```python\ndef net_price(item):\n    return item.gross / 1.2\n```\n\n"
        "```python\nimport json\nfrom prices import net_price\nclass Shop:\n    # Called once a day.\n"
        '    @cached\n    def total(\n        self, items\n    ):\n        """Add the prices up."""\n'
        "        paid = [net_price(item) for item in items]\n        return json.dumps(sum(paid))\n```\n?"
    )


def test_a_method_s_class_is_closed():
    text = "class A\n{\n  /** Twice. */\n  int twice(int x) {\n    return 2 * x;\n  }\n  int y;\n}\n"
    assert shown(text, "twice", "java").endswith(
        "class A {\n  /** Twice. */\n  int twice(int x) {\n    return 2 * x;\n  }\n}\n```\n?"
    )


def test_a_long_function_is_cut_between_statements_and_each_part_has_its_signature():
    text = "def long(x):\n" + "".join(f"    if x > {n}:\n        x -= 1\n        x *= 2\n" for n in range(30))
    parts = functions_in(text, named("python"))
    assert [part.body[0].text[:7] for part in parts] == ["    if "] * 3
    assert [(part.lead[:1], bool(part.tail)) for part in parts] == [
        ((), True),
        (("def long(x):",), True),
        (("def long(x):",), False),
    ]


def test_each_test_of_a_long_suite_is_a_function():
    tests = "".join(f"  it('{n}', () => {{\n    check({n});\n  }});\n" for n in range(20))
    found = functions_in(f"describe('all', () => {{\n{tests}}});\n", named("typescript"))
    assert [len(one.rows) for one in found if one.name] == [3] * 20


@pytest.mark.parametrize(
    ("code", "stands_in"),
    [
        ("pass", True),
        ("raise NotImplementedError('later')", True),
        ('throw new Error("Not implemented");\n}', True),
        ("todo!()", True),
        ("passed = 1", False),
        ("raise TypeError('read-only')", False),
        ("if x:\n    raise NotImplementedError\nreturn 1", False),
    ],
)
def test_placeholders(code, stands_in):
    assert is_placeholder(code) == stands_in


def test_a_first_statement_that_cannot_be_parsed_is_in_the_body():
    (function,) = functions_in(
        "def f(x):\n    return t \ufffd u v \ufffd [] w\ufffd []8 t\x1a", named("python")
    )
    assert [line.row for line in function.body] == [1]

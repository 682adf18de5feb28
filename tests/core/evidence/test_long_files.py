"""In a long file a checker is given an excerpt, and the findings are still right."""

import ast
import random
import re
import shutil
import sysconfig
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from caveat.core.evidence import checker_pool
from caveat.core.evidence.checker_pool import LONGEST_WHOLE
from caveat.core.evidence.excerpt import Excerpts
from caveat.core.evidence.providers.javac import Javac
from caveat.core.evidence.providers.lsp import LanguageServer
from caveat.core.pipelines.completion import Completer
from caveat.core.pipelines.prevention import redecode_unknown_names
from caveat.core.requests import Origin, Request
from caveat.core.syntax import line_table
from caveat.core.syntax.languages import named
from caveat.core.syntax.tree import parse
from support.detectors import shipped_detectors
from support.evidence import EXAMINER, question
from support.long_files import FORMS

PYTHON = named("python")
SIZE = LONGEST_WHOLE + 20_000
BODIES = {
    "python": "return os.path.«joinpath»(first_helper(name), last_helper(folder), price_500([], 1), «nope»)",
    "python class": (
        "return os.path.«joinpath»(self.first_helper(name), self.last_helper(folder), self.price_500(1), "
        "self.«nope», self.items.«push»)"
    ),
    "typescript": "return name.«joinpath»(first_helper(name), last_helper(folder), price_500([]), «nope»);",
    "typescript class": "return name.«joinpath»(this.first_helper(name), this.last_helper, this.«nope»);",
    "go": "return strings.«Joinpath»(first_helper(name), last_helper(folder), price_500(nil), «nope»)",
    "java class": "return name.«joinpath»() + first_helper(name) + this.last_helper(folder) + this.«nope»;",
    "cpp": "name.«joinpath»; «nope»(); return first_helper(last_helper(folder));",
}
PROGRAMS = {"typescript": "tsc", "go": "gopls", "java": "javac", "cpp": "clangd"}


@pytest.fixture
def shown(monkeypatch):
    """The texts that the checkers are given."""
    texts = []

    def spy_on(provider):
        show = provider.show
        monkeypatch.setattr(
            provider,
            "show",
            lambda self, source, others: texts.append(source.text) or show(self, source, others),
        )

    spy_on(LanguageServer)
    spy_on(Javac)
    return texts


def asked_about(marked, line, path, language="python"):
    text = re.sub("[«»]", "", marked)
    row = marked.count("\n", 0, marked.index(line))
    return replace(question(text, path, language), rows=(row,))


def report_on(marked, line, path, language="python"):
    """Of the one line, in which `«name»` is what must be found."""
    asked = asked_about(marked, line, path, language)
    report, text = EXAMINER.examine(asked), asked.text.split("\n")[asked.rows[0]]
    assert [text[found.start : found.end] for found in report.findings] == re.findall(r"«(\w+)»", line), (
        report
    )
    assert {found.row for found in report.findings} <= {*asked.rows}
    return report


@pytest.mark.parametrize("form", FORMS)
def test_invented_names_are_found_and_distant_ones_pass(form, tmp_path, shown):
    language, body = form.split()[0], BODIES[form]
    if language in PROGRAMS and not shutil.which(PROGRAMS[language]):
        pytest.skip(f"{PROGRAMS[language]} is not on PATH")
    (tmp_path / "go.mod").write_text("module orders\n")
    (path := tmp_path / FORMS[form].name).write_text("package orders\n" if language == "go" else "")
    for share in (0, 0.5, 1):
        assert not report_on(FORMS[form].text(SIZE, share, body), body, path, language).unchecked
    assert 0 < max(map(len, shown)) < 5000


def test_a_name_that_is_defined_four_megabytes_away(tmp_path, shown):
    body = "return last_helper(name), last_helper(name).«nope», «last_helpers»"
    marked = FORMS["python"].text(4_200_000, 0, body).replace("last_helper(name):", "last_helper(name: str):")
    assert not report_on(marked, body, tmp_path / "a.py").unchecked
    assert max(map(len, shown)) < 5000


@pytest.mark.real
def test_an_invented_member_is_prevented(small_model, tmp_path, shown):
    body = "".join(f"{name} = os.path.joinpath(folder, name)\n    " for name in "abc") + "d = os.path."
    text = FORMS["python"].text(SIZE, 0.5, body)
    origin = Origin(str(tmp_path / "a.py"))
    request = Request(text, text.index(body) + len(body), PYTHON, max_lines=1, origin=origin)
    completer = Completer(small_model, shipped_detectors(small_model))
    first = completer.complete(request)
    assert first.text.startswith("joinpath(")
    assert redecode_unknown_names(completer, request, first, EXAMINER, 120).text.startswith("join(")
    assert max(map(len, shown)) < 5000


def in_a_class(body, **members):
    """Each member stands above the method with that number, far from the body."""
    marked = FORMS["python class"].text(SIZE, 0, body)
    for method, member in members.items():
        marked = marked.replace(f"    def {method}(", f"    {member}\n\n    def {method}(")
    return marked


@pytest.mark.parametrize(
    ("body", "member"),
    [
        ("return self.limit", "low, limit = 1, 2"),
        ("return self.limit", "def load(self):\n        self.low, self.limit = 1, 2"),
        ("return self.limit", "def load(self, key):\n        setattr(self, key, 1)"),
        ("return self.limit", "def __getattr__(self, key):\n        return 1"),
        ("return LIMIT", "def load(self):\n        global LIMIT\n        LIMIT = 1"),
        ("return LIMIT", "def load(self, key):\n        globals()[key] = 1"),
        ("return os.limit", "def load(self):\n        os.limit = 1"),
        ("return self.items.popleft()", "def load(self):\n        self.items = deque()"),
    ],
)
def test_what_a_distant_line_may_define_is_no_finding(body, member, tmp_path):
    report_on(in_a_class(body, price_700=member), body, tmp_path / "a.py")


@pytest.mark.skipif(not shutil.which("clangd"), reason="clangd is not on PATH")
def test_a_member_that_shares_its_line_in_a_long_struct_or_enum_is_no_finding(tmp_path):
    fields = "".join(f"  int left_{n}, right_{n};\n" for n in range(300))
    values = "".join(f"  red_{n}, blue_{n},\n" for n in range(300))
    types = f"typedef struct {{\n{fields}}} Wide;\nenum class Colour {{\n{values}}};\n"
    body = "wide.right_150 = (int) Colour::blue_150 + wide.«nope»;"
    above = "Wide wide; wide.right_150 = (int) Colour::blue_150;\n  "
    report_on(types + FORMS["cpp"].text(SIZE, 0.5, above + body), body, tmp_path / "a.cpp", "cpp")


def test_a_withheld_finding_is_told_as_not_checked(tmp_path):
    marked = in_a_class("return LIMIT", price_700="def load(self, key):\n        globals()[key] = 1")
    (gap,) = report_on(marked, "return LIMIT", tmp_path / "a.py").unchecked
    assert gap.sentence.startswith("names were not checked: this file is too long to be read whole")


def test_a_library_lacks_a_member_even_if_the_file_defines_one_of_that_name(tmp_path):
    body = "return os.path.«joinpath»(name), self.items.«joinpath»(name)"
    report_on(in_a_class(body, price_700="def joinpath(self): ..."), body, tmp_path / "a.py")


def test_distant_members_are_offered_for_an_invented_one(tmp_path):
    body = "return self.«last_helpers»(name)"
    assert "last_helper" in report_on(in_a_class(body), body, tmp_path / "a.py").findings[0].names


def test_a_call_is_checked_against_a_distant_signature(tmp_path):
    body = "return self.«price_700»(), self.price_701(1)"
    report_on(in_a_class(body), body, tmp_path / "a.py")


def test_a_constructor_may_take_fields_that_are_left_out(tmp_path):
    fields = "".join(f"    field_{number}: int\n" for number in range(300))
    body = f"return Row({', '.join('0' * 300)})"
    row = f"from dataclasses import dataclass\n\n\n@dataclass\nclass Row:\n{fields}"
    report_on(FORMS["python"].text(SIZE, 0, body) + row, body, tmp_path / "a.py")


def test_a_bracket_that_is_still_open_hides_nothing_below(tmp_path):
    body = "return os.path.«joinpath»(self.last_helper(name), "
    assert not report_on(in_a_class(body), body, tmp_path / "a.py").unchecked


def test_a_statement_that_cannot_be_cut_is_told_as_not_checked(tmp_path, shown):
    text = "import os\nvalue = (os.nope\n" + "    + 1\n" * 30_000 + ")\n"
    (gap,) = report_on(
        text.replace("(os.nope\n", "os.nope\\\n").replace("1\n", "1\\\n"), "value", ""
    ).unchecked
    assert ("so is the statement" in gap.reason, shown) == (True, [])


def test_an_import_is_added_to_the_whole_text(tmp_path):
    asked = asked_about(FORMS["python"].text(SIZE, 0.5, "return json.loads(name)"), "json", tmp_path / "a.py")
    text = EXAMINER.with_imports(asked, EXAMINER.examine(asked).findings[0])[0]
    assert text.index("import json\n") < 20
    assert text.replace("import json\n", "") == asked.text


def test_a_syntax_error_is_found_without_a_checker(tmp_path):
    asked = asked_about(FORMS["python"].text(SIZE, 0.5, "return name + )"), "name + )", tmp_path / "a.py")
    asked = replace(asked, origin=replace(asked.origin, checkers=(("python", ()),)))
    assert [(found.kind, found.row) for found in EXAMINER.examine(asked).findings] == [
        ("syntax", *asked.rows)
    ]


def test_warming_gives_an_excerpt_and_a_review_the_whole_text(tmp_path, shown, monkeypatch):
    monkeypatch.setattr(checker_pool, "LONGEST_WHOLE", 10_000)
    text = FORMS["python"].text(20_000, 0.5, "return name")
    asked = replace(question(text, tmp_path / "a.py", reviewed=True), rows=(0,))
    EXAMINER.warm(asked)
    EXAMINER.examine(asked)
    assert ("import os" in shown[0], len(shown[0]) < 2000, shown[-1]) == (True, True, text)


@pytest.mark.parametrize("module", ["argparse", "tarfile", "pydoc"])
def test_an_excerpt_of_real_python_parses_and_has_the_row(module):
    text, excerpts = Path(sysconfig.get_path("stdlib"), f"{module}.py").read_text("utf-8"), Excerpts()
    for row in random.Random(module).sample(range(text.count("\n")), 4):
        excerpt = excerpts.of("", text, PYTHON, (row,))
        ast.parse(excerpt.text)
        assert row in excerpt.rows and len(excerpt.text) < len(text) * 0.6


def test_an_excerpt_cuts_no_declaration_or_string_in_two():
    entries = "".join(f"  entry_{n}(a) {{\n    return `\n}}\n${{a}}`;\n  }},\n" for n in range(1000))
    names = "".join(f"  name_{n} = {n},\n" for n in range(400))
    text = f"const first = 0,\n{names}  last = 1;\nconst table = {{\n{entries}}};\nuse(table, name_200);\n"
    language = named("javascript")
    for row in (200, 1203, text.count("\n") - 1):
        excerpt = Excerpts().of("", text, language, (row,))
        assert not parse(excerpt.text, language).root_node.has_error
        assert "name_200 =" in excerpt.text or row == 1203
        assert excerpt.text.count("entry_") < 60


def test_nesting_without_end_gives_a_short_excerpt():
    text = "{\n" * 2000 + "x;\n" * 70_000 + "}\n" * 2000
    excerpt = Excerpts().of("", text, named("c"), (30_000,))
    assert 30_000 in excerpt.rows and len(excerpt.text) < 20_000


def test_a_scan_after_edits_equals_a_fresh_one(monkeypatch):
    monkeypatch.setattr(line_table, "_BLOCK", 200)
    chance, text, blocks, reused = random.Random(0), FORMS["python"].text(3000, 0.5, "pass"), [], 0
    for _ in range(150):
        start = chance.randrange(len(text))
        new = chance.choice(['"""', "(", ")", "\n", "\\\n", "# ", "x = 1\n", ""])
        text = text[:start] + new + text[start + chance.randrange(4) :]
        earlier, blocks = blocks, line_table.blocks_of(text, PYTHON, blocks)
        reused += len({*blocks} & {*earlier})
        cached, fresh = (
            np.concatenate([block.lines for block in each])
            for each in (blocks, line_table.blocks_of(text, PYTHON))
        )
        assert np.array_equal(cached, fresh)
    assert reused > 300

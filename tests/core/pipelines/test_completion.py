"""From a document and what the model writes, to the document after accepting."""

import pytest

from caveat.core.pipelines.completion import Completer
from caveat.core.pipelines.scored_lines import Detectors
from caveat.core.prompt.layouts import LAYOUTS, Layout
from caveat.core.prompt.window import Anchoring
from caveat.core.records import Thresholds
from caveat.core.requests import Request
from caveat.core.syntax.languages import named
from support import split_at_cursor
from support.scripted import FILE_SEP, FOREVER, ScriptedModel, plain_detectors, probability_detector


def complete(marked, model, language="python", **options):
    before, after = split_at_cursor(marked)
    model = ScriptedModel(model) if isinstance(model, str) else model
    return Completer(model, plain_detectors()).complete(
        Request(before + after, len(before), named(language), **options)
    )


def check(marked, script, expected, language="python", **options):
    """`expected` is the document after accepting, or None for no item."""
    completion = complete(marked, script, language, **options)
    assert (completion.text.join(split_at_cursor(marked)) if completion.text else None) == expected
    for line in completion.lines:
        assert expected.split("\n")[line.record.line - 1] == line.record.text


@pytest.mark.parametrize(
    ("marked", "script", "expected"),
    [
        ("print(sum(‸))", "costs))\n", "print(sum(costs))"),
        ("show(‸)", "load(1)", "show(load(1))"),
        ('say("‸")', 'ok :)")\n', 'say("ok :)")'),
        ("show(load(‸)", "1))\n", "show(load(1))"),
        ("show([1, ‸)", "2])\n", "show([1, 2])"),
        ("n = len(‸) + 1", "rows) * 2\n", "n = len(rows) + 1"),
        ("x = first(‸)", "a).then(b)\n", "x = first(a)"),
        ("if ‸:", "ready:\n    go()\n", "if ready:"),
        ("x = ‸ + offset", "base + offset\n", "x = base + offset"),
        ("call(‸)\n", "\n    a,\n    b,\n)\nmore()\n", "call(\n    a,\n    b,\n)\n"),
        ("call(\n    a,\n    ‸\n)\n", "b)\n", "call(\n    a,\n    b\n)\n"),
        ("x = f(a)‸", ")\n", None),
        ("print(‸)", ")\n", None),
    ],
)
def test_closers(marked, script, expected):
    check(marked, script, expected)


def test_text_below():
    marked = "def f(a):\n    ‸\n    a.sort()\n    return a\n"
    check(marked, "a = list(a)\n    a.sort()\n    return a\n", marked.replace("‸", "a = list(a)"))
    check(marked, "a.sort()\n    return a\n", None)


def test_a_deeper_line_is_no_repeat_of_the_one_below():
    marked = "def f(a):\n    ‸\n    return a\n"
    check(
        marked,
        "if not a:\n        return a\n    return a\n",
        marked.replace("‸", "if not a:\n        return a"),
    )


def test_indentation():
    go = "func f(n int) {\n\tn++\n\t‸\n}"
    check(go, "if n > 0 {\n        n--\n    }", go.replace("‸", "if n > 0 {\n\t\tn--\n\t}"), "go")
    check("if ok:\n    ‸", "a = 1\n\tb = 2", "if ok:\n    a = 1\n    b = 2")


def test_a_string_keeps_its_own_indentation():
    check("if ok:\n    s = ‸", '"""\n\ttabbed \n"""\n', 'if ok:\n    s = """\n\ttabbed \n"""')


def test_special_tokens():
    text = 'USAGE = "pack <filename>"\nEND = "<|im_end|>"\nprint('
    model = ScriptedModel("USAGE)\n")
    complete(text + "‸", model)
    prompt, tokenizer = model.last_prompt, model.tokenizer
    assert tokenizer._tokenizer.token_to_id("<filename>") in tokenizer.special
    assert not tokenizer.special & set(prompt.ids)
    assert tokenizer.bytes_of(prompt.ids) + prompt.healed == text.encode()
    check("x = ‸", f"1{FILE_SEP}y = 2", "x = 1")


def test_fences_and_prose():
    marked = "def twice(n):\n    ‸"
    check(marked, "return 2 * n\n```\nThis doubles n.", "def twice(n):\n    return 2 * n")
    check(marked, "return 2 * n```\n", "def twice(n):\n    return 2 * n")
    check(marked, "Sure, here is the function you need:", None)
    check(marked, "The function doubles its argument.\n", None)
    check("```sh\nmake‸", "\n```\n", "```sh\nmake\n```", "markdown")
    check("FENCE = ‸", '"```"\n', 'FENCE = "```"')
    check("class A {\n  ‸\n}", "String first, second;\n", "class A {\n  String first, second;\n}", "java")


def test_loops():
    model = ScriptedModel(FOREVER + "0, ")
    assert complete("pad = [‸", model).text == ""
    assert model.backend.tokens_written <= 40
    check("def f():\n    ‸", FOREVER + "a()\n    b()\n    ", "def f():\n    a()\n    b()")
    check("def f():\n    ‸", FOREVER + "a()\n    b()\n    ", "def f():\n    a()\n    b()", max_lines=3)
    check("def f():\n    ‸", "go()\n    " + FOREVER + "a()\n    ", "def f():\n    go()\n    a()")
    check(
        "def f():\n    ‸",
        "if a:\n        if a:\n            if a:\n                if a:\n",
        "def f():\n    if a:",
    )
    assert complete("def f():\n    ‸", FOREVER + "a()\n    ").unfinished
    assert not complete("def f():\n    ‸", "a()\n\n\ndef g():\n").unfinished
    check("origin = ‸", "(0, 0, 0, 0)", "origin = (0, 0, 0, 0)")
    check("‸", "# " + "-" * 70 + "\n", "# " + "-" * 70)
    check("x = 1‸", FOREVER + "\n", None)


BRACED = {
    "java": ("class A {\n    int f(int n) {\n        ‸", "    int g() {", "    }"),
    "javascript": ("function f(n) {\n        ‸", "function g() {", "}"),
    "typescript": ("function f(n: number): number {\n        ‸", "function g() {", "}"),
    "go": ("func f(n int) int {\n        ‸", "func g() {", "}"),
    "rust": ("fn f<'a>(n: &'a i32) -> i32 {\n        ‸", "fn g() {", "}"),
    "c": ("int f(int n) {\n        ‸", "int g() {", "}"),
    "cpp": ("template <class T>\nint f(T n) {\n        ‸", "int g() {", "}"),
    "kotlin": ("fun f(n: Int): Int {\n        ‸", "fun g() {", "}"),
}


@pytest.mark.parametrize("language", BRACED)
def test_it_ends_with_the_enclosing_block(language):
    marked, another, closer = BRACED[language]
    body = "if (n == '}') { // }\n            return 0;\n        }\n        return n;"
    script = f"{body}\n{closer}\n\n{another}\n"
    check(marked, script, marked.replace("‸", f"{body}\n{closer}"), language)
    check(f"{marked}\n{closer}\n", script, marked.replace("‸", f"{body}\n{closer}\n"), language)


def test_a_brace_below_that_belongs_further_out_is_not_taken_for_ours():
    marked = "function f(n) {\n  if (n) {‸\n}\n"
    check(marked, "\n    go();\n  }\n}\n", "function f(n) {\n  if (n) {\n    go();\n  }\n}\n", "javascript")


@pytest.mark.parametrize(
    ("language", "marked", "kept", "dropped"),
    [
        ("python", "def f(a):\n    ‸", "b = a\n\n    return b", "\n\ndef g():\n    pass\n"),
        ("python", "def f(‸", "a):\n    return a", "\nprint(f(1))\n"),
        (
            "python",
            "class A:\n    ‸",
            "@property\n    def f(self):\n        return 1",
            "\n\n    def g(self):\n",
        ),
        (
            "python",
            "def f(a):\n    ‸",
            "if a:\n        a = 1\n    else:\n        a = 2\n    return a",
            "\nx = 1\n",
        ),
        ("python", "import os\n‸", "import re\nimport sys", "\n\nprint(1)\n"),
        ("python", "def f():\n    ‸", 's = """\nleft\n"""\n    return s', "\nx = 1\n"),
        ("java", "class A {\n  ‸\n}", "int f() {\n    return 1;\n  }", "\n  int g() {\n    return 2;\n  }\n"),
        ("rust", "impl A {\n  ‸\n}", "fn f() {\n    go();\n  }", "\n  fn g() {\n  }\n"),
        ("c", "void f() {\n  ‸\n}", "a();\n#ifdef B\n  b();\n#endif\n  c();", "\n}\n"),
        ("ruby", "def f(a)\n  ‸\nend\n", "a.each do |b|\n    puts b\n  end", "\nend\n\ndef g\n"),
        ("ruby", "def f(a)\n  ‸", "puts a\nend", "\n\ndef g\n"),
        ("fortran", "do i = 1, 3\n  ‸", "print *, i", "\nprint *, 0\n"),
        ("shellscript", "case $1 in\n  ‸", "start) go ;;", "\n"),
    ],
)
def test_it_ends_with_the_construct(language, marked, kept, dropped):
    check(marked, kept + dropped, marked.replace("‸", kept), language)


def test_max_lines_does_not_count_blank_ones():
    check(
        "def f():\n    ‸", "a = 1\n\n    b = 2\n    c = 3\n", "def f():\n    a = 1\n\n    b = 2", max_lines=2
    )


def test_records_are_for_code_lines_only():
    script = '"""Doc."""\n    # Note.\n\n    a = ¿1  # why\n    return a\n'
    first, second = complete("def f():\n    ‸", script).lines
    assert first.record.to_json() == {
        "line": 5,
        "text": "    a = 1  # why",
        "risk": first.record.risk,
        "flagged": True,
        "probability": pytest.approx(0.2, abs=0.01),
        "belief": "uncertain",
        "verdict": "unaware",
        "evidence": [],
        "defect_risk": first.record.risk,
        "span": [8, 9],
        "suspect": False,
    }
    assert first.record.text[first.start : first.end] == "a = 1"
    assert (second.record.line, second.record.belief, second.record.verdict) == (6, "confident", "ok")


def test_a_flagged_line_that_the_model_was_sure_of_is_overconfident():
    detector = Detectors(
        probability_detector(), probability_detector(role="defect", thresholds=Thresholds(strict=0.0))
    )
    request = Request("x = ", 4, named("python"), sensitivity="strict")
    (line,) = Completer(ScriptedModel("1\n"), detector).complete(request).lines
    assert line.record.verdict == "overconfident"


def test_the_gate_cuts_before_the_first_doubtful_line_and_stops_decoding():
    model = ScriptedModel("a = 1\n    b = ¿2\n" + "".join(f"    c{n} = 3\n" for n in range(9)))
    assert complete("def f():\n    ‸", model, gate=True).text == "a = 1"
    assert model.backend.tokens_written < 14
    check("def f():\n    ‸", "a = ¿1\n    b = 2\n", None, gate=True)
    check("def f():\n    ‸", "# ¿Guess.\n    b = 2\n", None, gate=True)


def test_the_gate_cuts_before_a_line_that_breaks_the_syntax():
    check("def f():\n    ‸", "a = 1\n    b = = 2\n    c = 3\n", "def f():\n    a = 1", gate=True)
    check("def f():\n    ‸", "try:\n        a = (1,\n", "def f():\n    try:\n        a = (1,", gate=True)


def test_the_gate_is_quiet_with_more_than_closers_to_the_right():
    model = ScriptedModel("base + offset\n")
    assert complete("x = ‸offset", model, gate=True).text == ""
    assert model.backend.tokens_written == 0
    check("f(‸):", "a):\n", "f(a):", gate=True)


def test_a_byte_order_mark_is_not_shown_to_the_model():
    model = ScriptedModel("1\n")
    (line,) = complete("\ufeffx = ‸", model).lines
    assert model.tokenizer.bytes_of(model.last_prompt.ids) == b"x ="
    assert line.record.text[line.start : line.end] == "1"


def test_the_detectors_card_chooses_the_prompts_layout(monkeypatch):
    monkeypatch.setitem(LAYOUTS, "short-1", Layout(Anchoring(1, 1), Anchoring(1, 1)))
    text = "".join(f"a{number} = 1\n" for number in range(99)) + "x = "
    for layout, whole in (("anchored-1", True), ("short-1", False)):
        model = ScriptedModel("1\n")
        Completer(model, plain_detectors(layout=layout)).complete(Request(text, len(text), named("python")))
        assert (b"a50 = 1" in model.tokenizer.bytes_of(model.last_prompt.ids)) == whole


@pytest.mark.parametrize(
    ("script", "kept"),
    [
        (f"rows = []\n    {FOREVER}rows.append(1)\n    ", "rows = []\n    rows.append(1)"),
        ("if a:\n        if a:\n            if a:\n                if a:\n", "if a:"),
    ],
)
def test_a_block_stops_at_a_loop_and_says_that_it_is_unfinished(script, kept):
    completion = complete("def f():\n    ‸", script)
    assert (completion.text, completion.unfinished) == (kept, True)
    assert not complete("def f():\n    ‸", "a = 1\n    return a\n\n\ndef g():\n").unfinished

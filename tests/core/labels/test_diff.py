import random

import pytest

from caveat.core.alignment import align
from caveat.core.labels.diff import label_completion, label_program
from caveat.core.syntax.languages import named


def wrong(generated, *references, language="python", rename=True):
    labels = label_program(generated, references, named(language), rename)
    return [label.text.strip() for label in labels if label.hallucinated]


def test_a_removed_line_is_hallucinated():
    assert wrong("a()\nx()\nb()\n", "a()\nb()\n") == ["x()"]


def test_an_insertion_marks_the_line_after_it():
    assert wrong("a()\nc()\nd()\n", "a()\nb()\nc()\nd()\n") == ["c()"]


def test_an_insertion_after_a_removal_marks_nothing_more():
    assert wrong("a()\nx()\nd()\n", "a()\nb()\nc()\nd()\n") == ["x()"]


def test_lines_missing_at_the_end_mark_a_program_but_not_a_completion():
    assert wrong("a()\nb()\n", "a()\nb()\nc()\n") == ["b()"]
    labels = label_completion("a()\n", "b()", "b()\nc()", named("python"))
    assert [(label.line, label.hallucinated) for label in labels] == [(2, False)]


def test_spacing_quotes_comments_and_docstrings_do_not_count():
    generated = "def f(a):\n  '''Ours.'''\n  # note\n\n  return g(a+1,'it\\'s')  # why\n"
    reference = 'def f(a):\n    r"""Theirs,\n    longer."""\n    return g(a + 1, "it\'s")\n'
    labels = label_program(generated, [reference], named("python"), False)
    assert [(label.line, label.hallucinated) for label in labels] == [(1, False), (5, False)]


def test_space_inside_a_string_counts():
    assert wrong("say('a b')\n", "say('a  b')\n") == ["say('a b')"]
    assert wrong("say('# a')\n", "say('# b')\n") == ["say('# a')"]


def test_block_depth_counts_in_python_only():
    assert wrong("if a:\n    b()\n    c()\n", "if a:\n    b()\nc()\n") == ["c()"]
    assert wrong("f(a,\n  b)\n", "f(a,\n        b)\n") == []
    assert wrong("if (a) {\nb();\n}\n", "if (a) {\n    b();\n}\n", language="javascript") == []


TOTAL = "def total(xs):\n    s = 0\n    for x in xs:\n        s += x\n    return s\n"
RENAMED = "def total(items):\n    acc = 0\n    for item in items:\n        acc += item\n    return acc\n"


def test_a_renaming_matches_unless_raw():
    assert wrong(RENAMED, TOTAL) == []
    assert len(wrong(RENAMED, TOTAL, rename=False)) == 5


def test_one_extra_variable_does_not_shift_the_others():
    extra = RENAMED.replace("    acc = 0\n", "    n = len(items)\n    acc = 0\n")
    assert wrong(extra, TOTAL) == ["n = len(items)"]


def test_a_wrong_binding_line_does_not_condemn_the_uses():
    assert wrong("def f():\n    a = 1\n    return a\n", "def f():\n    b = 2\n    return b\n") == ["a = 1"]


def test_parameters_pair_by_position():
    assert wrong("def f(a, b):\n    return b - a\n", "def f(a, b):\n    return a - b\n") == ["return b - a"]
    assert wrong("def f(x, y):\n    return y - x\n", "def f(a, b):\n    return a - b\n") == ["return y - x"]
    assert wrong("def f(b, a):\n    return b - a\n", "def f(a, b):\n    return a - b\n") == []


def test_a_line_equal_as_written_always_matches():
    assert wrong("def f(b, a):\n    return a - b\n", "def f(a, b):\n    return a - b\n") == []


def test_the_map_is_one_to_one():
    generated = "def f():\n    a = g()\n    a = h()\n    return a + a\n"
    assert wrong(generated, "def f():\n    x = g()\n    y = h()\n    return x + y\n") == [
        "a = h()",
        "return a + a",
    ]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("return a.a", "return b.b"),
        ("return g(a=a)", "return g(b=b)"),
        ("return min(a)", "return max(b)"),
        ("import os", "import re"),
        ("return 'a'", "return 'b'"),
    ],
)
def test_what_is_never_renamed(ours, theirs):
    assert wrong(f"def f(a):\n    {ours}\n", f"def f(b):\n    {theirs}\n") == [ours]


def test_names_inside_interpolations_are_renamed():
    assert wrong("def f(a):\n    return f'é{a}!'\n", 'def f(b):\n    return f"é{b}!"\n') == []


def test_each_function_has_its_own_map():
    ours = "def f(a):\n    return a\ndef g(a):\n    return -a\n"
    assert wrong(ours, "def f(x):\n    return x\ndef g(y):\n    return -y\n") == []


@pytest.mark.parametrize(
    ("language", "source"),
    [
        ("java", "class K {\nint f(int P, int Q) {\nint V = P.size;\nreturn V - Q;\n}\n}"),
        ("javascript", "function f(P, Q) {\nconst [V] = P.size;\nreturn V - Q;\n}"),
        ("typescript", "function f(P: T, Q?: number) {\nlet V = P.size;\nreturn V - Q;\n}"),
        ("go", "func f(P T, Q int) int {\nV := P.size\nreturn V - Q\n}"),
        ("rust", "fn f(P: T, Q: i32) -> i32 {\nlet mut V = P.size;\nreturn V - Q;\n}"),
        ("c", "int f(T *P, int Q) {\nint V = P->size;\nreturn V - Q;\n}"),
        ("cpp", "int f(const T &P, int Q) {\nauto V = P.size;\nreturn V - Q;\n}"),
    ],
)
def test_renaming_in_every_language(language, source):
    ours, theirs = (source.translate(str.maketrans("PQV", names)) for names in ("abc", "xyz"))
    assert wrong(ours, theirs, language=language) == []
    assert len(wrong(ours.replace("c - b", "b - c"), theirs, language=language)) == 1
    assert len(wrong(ours.replace("size", "length"), theirs, language=language)) == 1


def test_a_completion_may_name_new_variables_but_not_swap_known_ones():
    def labels(before, ours, theirs):
        return [label.hallucinated for label in label_completion(before, ours, theirs, named("python"))]

    assert labels("def f(a):\n    ", "out = []\n    out.append(a)", "r = []\n    r.append(a)") == [
        False,
        False,
    ]
    assert labels("def f(a, b):\n    ", "a = 0", "b = 0") == [True]
    assert labels("import os\n", "LIMIT = 1", "SIZE = 1") == [True]


def test_the_closest_reference_is_used():
    assert wrong("a()\nb()\nx()\n", "p()\nq()\n", "a()\nb()\nc()\n") == ["x()"]


def test_a_language_without_a_grammar_compares_words():
    assert wrong("x = 1 # a\nputs  x\n", "x=1\nputs y\n", language="ruby") == ["puts  x"]


def test_popular_lines_in_a_long_file_are_not_junk():
    lines = ["step()" if number % 2 else f"go({number})" for number in range(600)]
    changed = [*lines[:300], "new()", *lines[301:]]
    assert wrong("\n".join(changed), "\n".join(lines)) == ["new()"]


def test_the_alignment_is_a_longest_one():
    rng = random.Random(0)
    for _ in range(500):
        left, right = (
            [set(rng.sample(range(6), rng.randint(1, 2))) for _ in range(rng.randint(0, 9))] for _ in "lr"
        )
        table = [[0] * (len(right) + 1) for _ in range(len(left) + 1)]
        for i, one in enumerate(left):
            for j, other in enumerate(right):
                table[i + 1][j + 1] = max(table[i][j + 1], table[i + 1][j], table[i][j] + bool(one & other))
        pairs = align(left, right)
        assert len(pairs) == table[-1][-1]
        assert all(left[i] & right[j] for i, j in pairs)
        assert all(list(side) == sorted(set(side)) for side in zip(*pairs, strict=True))

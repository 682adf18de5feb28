"""Which lines of failing code must change."""

import subprocess

import pytest

from caveat.core.syntax.languages import named
from caveat.trainer.data.defects import Defects, defects_of_answer
from caveat.trainer.data.rows import Answer, AnswerLine, Patch
from caveat.trainer.data.task import Task
from caveat.trainer.sources.defects.answers import with_patches
from caveat.trainer.sources.defects.fixes import fixes_in_history, row_of
from caveat.trainer.sources.defects.patches import small_patch
from caveat.trainer.sources.tasks.attempts import Attempt, labelled
from support.repositories import git, repository, write

SOLUTION = "def mean(xs):\n    total = sum(xs)\n    count = len(xs)\n    return total / count\n"
FAILING = (
    "def mean(xs):\n    total = sum(x for x in xs)\n\n    count = len(xs) - 2\n    return total / count\n"
)
TASK = Task("1", "means", "python", "def mean(xs):\n", SOLUTION, "assert mean([1, 3]) == 2")


def test_tests_drop_the_hunk_that_is_only_another_spelling(tmp_path):
    row = labelled(TASK, [Attempt("m", FAILING, False), Attempt("m", SOLUTION, True)], [SOLUTION])
    assert set(defects_of_answer(row.answers[0]).broken) == {2, 4}
    failing, passing = with_patches(row, [SOLUTION], tmp_path).answers
    assert failing.patch == Patch(((4, 19),), blamed=5)
    assert defects_of_answer(failing) == Defects(frozenset({2, 5}), {4: 19})
    assert defects_of_answer(passing) == Defects(frozenset({2, 3, 4}))


def test_the_nearest_solution_is_taken_and_a_missing_line_blames_the_next():
    far, code = (
        "def mean(xs):\n    import statistics as s\n    return s.mean(xs)\n",
        SOLUTION.replace("    count = len(xs)\n", ""),
    )
    assert small_patch(code, [far, SOLUTION], named("python")) == Patch(((3, None),))


def test_of_a_rewrite_only_the_tracebacks_line_is_known():
    lines = tuple(AnswerLine(number, "x", True, False) for number in range(1, 7))
    patch = Patch(tuple((number, None) for number in range(2, 7)), blamed=3)
    found = defects_of_answer(Answer("m", "x\n" * 6, False, "", lines, patch=patch))
    assert found == Defects(frozenset({1}), {3: None}, frozenset({2, 4, 5, 6}))


@pytest.fixture
def commit(tmp_path):
    def commit(message, text):
        (tmp_path / "stats.py").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
        identity = "-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"
        for command in (("init", "-q"), ("add", "."), ("commit", "-qm", message)):
            subprocess.run(["git", *identity, *command], cwd=tmp_path, check=True)

    return commit


def test_small_fixes_are_mined_and_typos_messages_and_features_are_not(commit, tmp_path):
    commit("Begin", SOLUTION.replace("len(xs)", "len(xs) - 1"))
    commit("Fix the count", SOLUTION)
    commit("Fix a typo", SOLUTION.replace("def mean", "def average"))
    commit("Round it", SOLUTION.replace("/", "//"))
    commit("Greet", SOLUTION + "print('Helo')\n")
    commit("Fix the greeting", SOLUTION + "print('Hello')\n")
    (fix,) = fixes_in_history(tmp_path)
    buggy, fixed = row_of(fix, 10).answers
    assert [(line.text, line.wrong_at) for line in buggy.lines if line.hallucinated] == [
        ("    count = len(xs) - 1", 19)
    ]
    assert fixed.code.strip() == SOLUTION.strip() and not fixed.failing


def test_a_fix_of_the_indentation_alone_is_mined(commit, tmp_path):
    early = "def total(xs):\n    found = 0\n    for x in xs:\n        found += x\n        return found\n"
    commit("Begin", early)
    commit("Fix the total", early.replace("        return", "    return"))
    (fix,) = fixes_in_history(tmp_path)
    assert [line.text for line in row_of(fix, 10).answers[0].lines if line.hallucinated] == [
        "        return found"
    ]


def test_history_leaves_out_what_may_not_be_read_under_any_of_its_names(tmp_path):
    names = "a.py", "vendor/b.py", ".tools/c.py", "local.py", "private/d.py", "moved.py"
    rules = {".gitignore": "local.py", "caveat.toml": 'exclude = ["private/"]'}
    root = repository(tmp_path, rules)
    for sign, message in (("<", "Begin"), (">", "Fix the order")):
        for name in names:
            git(write(root, {name: f"{name!r} {sign} b\n"}), "add", "--force", name)
            git(root, "commit", "-m", message)
    for old, new in (("moved.py", "twice.py"), ("twice.py", "private/moved.py"), ("a.py", "e.py")):
        git(root, "mv", old, new)
        git(root, "commit", "-m", "Move")
    assert [fix.names for fix in fixes_in_history(root)] == [("a.py", "e.py")]

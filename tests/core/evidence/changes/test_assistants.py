"""What assistants do, and no checker sees."""

from pathlib import Path

import pytest

from caveat.core.evidence.changes.change import FileChange
from caveat.core.evidence.changes.dropped_code import dropped_code
from caveat.core.evidence.changes.weakened_tests import weakened_tests
from caveat.core.project_settings import Overrides
from caveat.core.syntax.languages import of_file
from support.changes import lay, review

BODY = "def f(a):\n    b = a + 1\n\n    c = b * 2\n    return c\n"
NO_TSC = Overrides(checkers=(("typescript", ()),))


def change(name, before, after):
    return FileChange(Path(name), Path(name), before, after, of_file(Path(name)))


@pytest.mark.parametrize(
    ("comment", "is_found"),
    [
        ("...", True),
        ("... existing code ...", True),
        ("… rest of the methods unchanged …", True),
        ("Rest of the function remains the same", True),
        ("(previous implementation)", True),
        ("validation omitted for brevity", True),
        ("The caller does the rest.", False),
        ("Existing users keep their old rate.", False),
        ("Wait for the other threads...", False),
    ],
)
def test_a_comment_in_place_of_removed_code(comment, is_found):
    found = dropped_code(change("a.py", BODY, f"def f(a):\n    # {comment}\n\n    return a\n"))
    assert [(one.row, one.start) for one in found] == [(1, 4)] * is_found
    assert not [*dropped_code(change("a.py", BODY, BODY.replace("\n\n", f"\n    # {comment}\n")))]


def test_such_a_comment_in_jsx_and_such_a_string():
    before = "const a = (\n  <p>\n    <b>{one}</b>\n    <i>{two}</i>\n  </p>\n);\n"
    assert [*dropped_code(change("a.tsx", before, "const a = (\n  <p>\n    {/* ... */}\n  </p>\n);\n"))]
    assert not [*dropped_code(change("a.py", BODY, 'def f(a):\n    return "# ... existing code ..."\n'))]


PYTHON = "class TestA:\n    def test_sum(self):\n        a = total()\n        assert a == 2\n"
SCRIPT = 'describe("a", () => {\n  it("sums", () => {\n    expect(total()).toBe(2);\n  });\n});\n'
GO = "package a\nfunc TestSum(t *testing.T) {\n\tif total() != 2 {\n\t\tt.Fatal(1)\n\t}\n}\n"
JAVA = "class ATest {\n  @Test\n  void sums() {\n    assertEquals(2, total());\n  }\n}\n"


@pytest.mark.parametrize(
    ("name", "before", "old", "new", "said"),
    [
        ("a.py", PYTHON, "assert a == 2", "pass", "no longer checks"),
        ("a.py", PYTHON, "assert a == 2", "assert True", "no longer checks"),
        ("a.py", PYTHON, "assert a == 2", "# assert a == 2", "no longer checks"),
        ("a.py", PYTHON, "assert a == 2", "compare(a, 2)", ""),
        ("a.py", PYTHON, "    def", "    @pytest.mark.skip(reason='flaky')\n    def", "skips"),
        ("a.py", PYTHON, "class", "@unittest.skip('later')\nclass", "skips"),
        ("a.py", PYTHON, "    def", "    @pytest.mark.skipif(WINDOWS)\n    def", ""),
        ("a.py", PYTHON, "a = total()", "pytest.skip()\n        a = total()", "skips"),
        ("a.ts", SCRIPT, "it(", "it.skip(", "skips"),
        ("a.js", SCRIPT, "describe(", "xdescribe(", "skips"),
        ("a.ts", SCRIPT, "expect(total()).toBe(2);", "expect(true).toBe(true);", "no longer checks"),
        ("a.ts", SCRIPT, "toBe(2)", "toBe(3)", ""),
        ("a.go", GO, "\tif", '\tt.Skip("later")\n\tif', "skips"),
        ("A.java", JAVA, "@Test", "@Disabled @Test", "skips"),
        ("A.java", JAVA, "assertEquals(2, total());", "", "no longer checks"),
    ],
)
def test_a_test_that_is_skipped_or_emptied(name, before, old, new, said):
    after = before.replace(old, new)
    assert [said in one.message for one in weakened_tests(change(name, before, after))] == [True] * bool(said)
    assert not [*weakened_tests(change(name, after, after + "\n"))]


def test_a_dependency_that_is_neither_installed_nor_locked(tmp_path):
    site = ".venv/lib/python3.11/site-packages"
    lay(
        tmp_path,
        {".venv/pyvenv.cfg": "", f"{site}/Real_One-1.0.dist-info/METADATA": "", "node_modules/real/a.js": ""},
    )
    before = {
        "requirements.txt": "requests\n",
        "requirements-docs.txt": "sphinx\n",
        "package.json": '{"dependencies": {}}',
        "yarn.lock": "locked@^1:\n",
    }
    after = {
        "requirements.txt": "requests\nreal-one\n«requests-pager»==2\ncolorama; os_name == 'nt'\n",
        "requirements-docs.txt": "sphinx\nfuro\n",
        "pull.py": "import requests\nfrom «requests_pager» import pages\nimport «request»\n",
        "package.json": '{"dependencies": {"real": "", "locked": "", "near": "file:a", "«use-pager»": "2"}}',
        "pull.ts": 'import pager from "«use-pager»/hooks";\n',
    }
    found = review(tmp_path, before, after, overrides=NO_TSC)
    assert {code for code, one in found.items() if one.kind != "new-dependency"} == {"request"}


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("package.json", '{\n"name": "a"\n}\n', '{\n"name": "a"\n«"version": "1"»\n}\n'),
        ("pyproject.toml", '[project]\nname = "a"\n', '[project]\nname = "a"\n«version = one»\n'),
    ],
)
def test_a_manifest_that_no_longer_parses(tmp_path, name, before, after):
    (found,) = review(tmp_path, {name: before}, {name: after}, overrides=NO_TSC).values()
    assert found.message.startswith("no installer can read this file: ") and not found.cause


def test_a_new_project_need_not_have_installed_anything(tmp_path):
    review(tmp_path, {}, {"pyproject.toml": '[project]\ndependencies = ["one-thing", "another"]\n'})

"""A checker follows imports into files that must not be read. Nothing of theirs reaches a finding."""

import shutil

import pytest

from support.evidence import EXAMINER, check, question
from support.repositories import repository, write

KEYS = """
class HushedClient:
    hushed_member = 1
    shared = 2

hushed_token = 1
client = HushedClient()
"""
RULES = [{"caveat.toml": 'exclude = ["keys.*"]'}, {".gitignore": "keys.*"}]
USES = """
    import os
    import keys
    keys.«token»
    keys.client.«member»
    os.path.«joinpath»
"""


@pytest.mark.parametrize("rule", RULES)
def test_its_names_are_not_offered_or_quoted(tmp_path, rule):
    root = repository(tmp_path, {"keys.py": KEYS, "other.py": "shared = 1\n"})
    assert str(check(USES, root / "app.py")).lower().count("hushed") == 4
    module, member, library = findings = check(USES, write(root, rule) / "app.py")
    assert "hushed" not in str(findings).lower()
    assert (module.message, member.message) == (
        "keys has no attribute 'token'",
        "'member' does not exist here",
    )
    assert "shared" in member.names and "join" in library.names


def test_the_users_own_globs_count_and_an_ignored_file_keeps_its_own_names(tmp_path):
    root = repository(tmp_path, {"keys.py": KEYS, ".gitignore": "scratch.py"})
    assert "hushed" not in str(check(USES, root / "app.py", exclude=("keys.py",))).lower()
    write(root, {"scratch.py": (text := "class Mine:\n    lonely = 1\n")})
    assert "lonely" in check(text + "Mine().«lonly»\n", root / "scratch.py")[0].names


def test_no_import_is_offered_from_it(tmp_path):
    root = repository(tmp_path, {"keys.py": "def fetch_all(): ...\n"})
    asked = question("fetch_all()\n", root / "app.py")
    (finding,) = EXAMINER.findings(asked)
    assert EXAMINER.with_imports(asked, finding) == ["from keys import fetch_all\nfetch_all()\n"]
    write(root, RULES[0])
    assert EXAMINER.with_imports(asked, finding) == []


@pytest.mark.skipif(not shutil.which("tsc"), reason="tests/checkers installs it")
@pytest.mark.parametrize("value", ["hushed", "the type", "hushed" * 90])
def test_typescript_does_not_quote_its_values(tmp_path, value):
    files = {"tsconfig.json": "{}", "keys.ts": f'export const TOKEN = "{value}";\n'}
    text = 'import { TOKEN } from "./keys";\nTOKEN.«nope»;\n'
    (finding,) = check(text, repository(tmp_path, files | RULES[0]) / "app.ts", language="typescript")
    assert finding.message == "'nope' does not exist here"

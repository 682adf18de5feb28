"""What a project's TOML says of its Python and its dependencies."""

import pytest

from caveat.core.evidence.languages.python.declarations import is_declared, least_version


@pytest.mark.parametrize(
    ("required", "least"),
    [
        ('">=3.10"', (3, 10)),
        ('"<4, >=3.9.2"', (3, 9)),
        ('"==3.12.*"', (3, 12)),
        ('"<4"', ()),
        ('"new"', ()),
        ("3", ()),
    ],
)
def test_the_least_version(tmp_path, required, least):
    (tmp_path / "pyproject.toml").write_text(f"[project]\nrequires-python = {required}\n")
    assert least_version(tmp_path / "a.py", tmp_path) == least


@pytest.mark.parametrize(
    ("toml", "declared"),
    [
        ('[project.optional-dependencies]\nweb = ["requests[socks]>=2"]', True),
        ('[tool.poetry.group.dev.dependencies]\nrequests = "^2"', True),
        ('[dependency-groups]\ndev = ["requests"]', True),
        ('[project]\ndependencies = ["requests", ', True),
        ('[project]\ndescription = "It answers requests."', False),
    ],
)
def test_only_a_dependency_excuses_an_import(tmp_path, toml, declared):
    (tmp_path / "pyproject.toml").write_bytes(toml.replace("\n", "\r\n").encode("utf-8-sig"))
    assert is_declared("requests", "", tmp_path, ()) == declared

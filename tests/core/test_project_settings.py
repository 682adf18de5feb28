"""One resolver of settings serves the command line, the server and the Python API."""

import pytest

from caveat import core
from caveat.core.project_settings import FileSettings, Overrides, resolve_settings
from support.repositories import repository, write


@pytest.fixture
def root(tmp_path):
    write(tmp_path, {"caveat.toml": "evidence = false"})  # Outside the repository only `exclude` counts.
    settings = {
        "pyproject.toml": '[tool.caveat]\nsensitivity = "quiet"\ncontext = "file"\ncheckers = { go = false }',
        "web/caveat.toml": 'sensitivity = "strict"\ncheckers = { java = false }',
    }
    return repository(tmp_path / "shop", settings)


def test_each_key_comes_from_the_nearest_file_that_sets_it(root):
    resolved = resolve_settings(root / "web/a.py", Overrides())
    assert resolved == FileSettings("strict", "file", True, (), (("go", ()), ("java", ())))
    assert resolve_settings(root / "a.py", Overrides()).sensitivity == "quiet"


def test_the_user_overrules_the_project(root):
    resolved = resolve_settings(root / "a.py", Overrides("balanced", "project", False))
    assert (resolved.sensitivity, resolved.context, resolved.evidence) == ("balanced", "project", False)


def test_a_wrong_value_is_refused_or_passed_over_and_the_other_keys_hold(root):
    write(root, {"web/caveat.toml": 'sensitivity = "Quiet"\ncontext = "open"'})
    with pytest.raises(core.CaveatError, match="sensitivity must be one of"):
        resolve_settings(root / "web/a.py", Overrides())
    resolved = resolve_settings(root / "web/a.py", Overrides(), (heard := []).append)
    assert (resolved.sensitivity, resolved.context, len(heard)) == ("quiet", "open", 1)


def test_below_settings_that_do_not_parse_no_other_file_is_read(root):
    write(root, {"web/caveat.toml": "exclude = ["})
    resolved = resolve_settings(root / "web/a.py", Overrides(context="project"), print)
    assert (resolved.context, resolved.evidence) == ("file", False)


def test_the_python_api_obeys_the_projects_settings(root, tiny):
    def evidence(path, **keywords):
        return bool(core.check("undefined_name()\n", path=path, model=tiny(), **keywords)[0].evidence)

    write(root, {"web/caveat.toml": 'evidence = false\nexclude = ["keys.py"]'})
    found = evidence(root / "a.py"), evidence(root / "web/a.py"), evidence(root / "web/a.py", evidence=True)
    assert found == (True, False, True)
    for name in ("web/keys.py", ".env"):
        with pytest.raises(core.CaveatError, match=f"{name} is skipped"):
            core.complete("a = ", path=root / name, model="never/loaded")

"""Which files may be read, and which a folder lists."""

import os

import pytest

from caveat.core.errors import CaveatError
from caveat.core.files.listing import names_in
from caveat.core.files.policy import Policy, UnreadableSettings
from support.repositories import commit, git, repository, write


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    return repository(
        tmp_path / "shop", dict.fromkeys(["app.py", "private/keys.py", "web/page.py"], "a = 1\n")
    )


def listed(folder, **options):
    return [name for name in names_in(folder, **options) if name.endswith(".py")]


@pytest.mark.parametrize(
    "name", [".env", ".ENV.local", "deep/a.pem", "id_rsa.pub", ".ssh/config", ".git/config", "lib/.git/HEAD"]
)
def test_a_secret_file_is_refused(root, name):
    assert Policy().refusal(root / name) == "it may hold secrets"


def test_names_that_only_resemble_secret_ones_are_read(root):
    names = "env.py", "keys.py", "secrets.py", "credentials/load.py", ".github/build.py", ".gitignore"
    assert [name for name in names if Policy().refusal(root / name)] == []


def test_a_secret_folder_counts_from_inside_it_too(tmp_path):
    assert Policy(root=tmp_path / ".ssh").refusal(tmp_path / ".ssh" / "config")


@pytest.mark.parametrize(
    "glob", ["private", "private/", "/private/", "./private/*.py", "PRIVATE/**", "keys.py", "shop/private"]
)
def test_the_spellings_of_a_glob(root, glob):
    assert listed(root, exclude=[glob]) == ["app.py", "web/page.py"]
    assert listed(root, exclude=[str(root / "private")]) == ["app.py", "web/page.py"]


def test_an_empty_glob_and_the_folders_above_the_project_exclude_nothing(root):
    assert len(listed(root, exclude=["", " ", "shop", root.parent.name])) == 3


def test_only_the_user_can_let_a_file_in(root):
    assert Policy(("!.env.example",)).refusal(root / ".env.example") is None
    write(root, {"caveat.toml": 'exclude = ["!.env"]'})
    assert not Policy().allows(root / ".env")


def test_every_exclude_above_a_file_holds_also_past_its_repository(root):
    write(
        root, {"caveat.toml": 'exclude = ["private/"]', "pyproject.toml": 'tool.caveat.exclude = ["app.py"]'}
    )
    write(root, {"web/caveat.toml": 'sensitivity = "quiet"', "web/private/a.py": "", "web/b.py": ""})
    write(root, {"web/pyproject.toml": '[tool."caveat"]\nexclude = ["page.py"]', "page.py": ""})
    inner = repository(root / "private" / "inner", {"a.py": ""})
    assert listed(root) == ["page.py", "web/b.py"]
    assert Policy().refusal(inner / "a.py") == f"it is excluded by {root / 'caveat.toml'}"


def test_both_ends_of_a_link_count(root, tmp_path):
    write(root, {"caveat.toml": 'exclude = ["private/"]'})
    (tmp_path / "outside.py").symlink_to(root / "private/keys.py")
    (root / "private/link.py").symlink_to(root / "app.py")
    assert not any(map(Policy().allows, [tmp_path / "outside.py", root / "private/link.py"]))
    assert Policy().allows(root / "private/../app.py")


@pytest.mark.parametrize(
    "text",
    [
        'exclude = ["private/"',
        'exclude = "private/"',
        'exclude = ["private/", 3]',
        'excludes = ["private/"]',
        '[tool.caveat]\nexclude = ["private/"]',
    ],
)
def test_settings_that_cannot_be_read_close_everything_below_them(root, text):
    write(root, {"caveat.toml": text})
    for name in ("private/keys.py", "app.py"):
        with pytest.raises(UnreadableSettings) as raised:
            Policy().refusal(root / name)
        assert raised.value.mentions_file == (name != "app.py")
    with pytest.raises(UnreadableSettings, match=r"caveat\.toml"):
        listed(root)
    assert listed(root, unreadable=(heard := []).append) == [] and heard


def test_a_settings_file_that_links_to_nothing_closes_too(root):
    (root / "web/caveat.toml").symlink_to("gone.toml")
    assert listed(root, unreadable=print) == ["app.py", "private/keys.py"]


def test_a_broken_pyproject_counts_only_if_it_names_caveat(root):
    assert len(listed(write(root, {"pyproject.toml": "[project"}))) == 3
    assert listed(write(root, {"pyproject.toml": "[tool.caveat"}), unreadable=print) == []


def test_a_change_of_the_settings_is_seen_whatever_their_size_and_time(root):
    for glob, left in (("keys.py", "web/page.py"), ("page.py", "private/keys.py")):
        os.utime(write(root, {"caveat.toml": f'exclude = ["{glob}"]'}) / "caveat.toml", (1, 1))
        assert listed(root) == ["app.py", left]


def test_all_of_gits_rules_hold_in_a_linked_worktree_and_for_committed_files(root, tmp_path):
    commit(write(root, {"a.py": "", ":b.py": ""}))
    write(tmp_path, {"config/git/ignore": "page.py\n", "shop/.git/info/exclude": "private/\n:b.py\n"})
    git(root, "worktree", "add", linked := tmp_path / "linked")
    write(linked, {".gitignore": "a.py\n"})
    assert listed(linked) == ["app.py"]
    files = [linked / name for name in ("a.py", ":b.py", "app.py", "private/new.py", "web/page.py")]
    assert Policy().context_among(files, linked) == [linked / "app.py"]
    assert all(map(Policy().allows, files))


def test_outside_a_repository_gitignore_holds_and_each_repository_has_its_own_rules(root, tmp_path):
    write(tmp_path, {"loose.py": "", "plain/.gitignore": "b.py", "plain/a.py": "", "plain/sub/b.py": ""})
    write(root, {".gitignore": "private/\nweb/"})
    assert listed(tmp_path) == ["loose.py", "plain/a.py", "shop/app.py"]
    assert listed(tmp_path, nested=False) == ["loose.py", "plain/a.py"]
    files = [tmp_path / name for name in ("plain/a.py", "plain/sub/b.py", "shop/app.py")]
    assert Policy().context_among(files, tmp_path) == files[:1]


def test_a_hidden_or_ignored_folder_is_listed_where_the_user_names_it(root):
    write(root, {".gitignore": "web/", ".tools/a.py": "", ".tools/.b.py": ""})
    assert (listed(root / "web"), listed(root / ".tools")) == (["page.py"], ["a.py"])


def test_without_git_only_a_folder_that_has_no_rules_is_listed(root, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert listed(write(tmp_path / "plain", {"a.py": ""})) == ["a.py"]
    with pytest.raises(CaveatError, match="needs git"):
        listed(root)

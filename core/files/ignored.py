"""Ask git which files it ignores: by .gitignore, .git/info/exclude and the user's global ignore file.

The rules alone decide, so a file that matches one counts as ignored even where it has been committed.
"""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from caveat.core.files.folders import INSTALLED
from caveat.core.files.git import (
    ANOTHER_REPOSITORY,
    Environment,
    failure,
    git_path,
    names_from,
    run_git,
    try_git,
)

GITIGNORE = ".gitignore"


def _is_root(folder: Path) -> bool:
    """Of a repository. Some tools make an empty `.git` to mark a project, which git passes over."""
    return os.path.isfile(folder / ".git") or os.path.exists(folder / ".git" / "HEAD")  # noqa: PTH110, PTH113


def _repository_around(folder: Path) -> Path | None:
    return next(filter(_is_root, (folder, *folder.parents)), None)


@contextmanager
def _work_tree(root: Path, own: bool) -> Iterator[Environment]:
    """With an empty index. A folder that is not a repository of its `own` borrows an empty one."""
    with tempfile.TemporaryDirectory(prefix="caveat-") as scratch:
        environment = {**ANOTHER_REPOSITORY, "GIT_INDEX_FILE": str(Path(scratch, "index"))}
        if not own:
            run_git(Path(scratch), "init", "--quiet", "--bare", "--template=", environment=environment)
            environment["GIT_DIR"] = scratch
        yield environment | {"GIT_WORK_TREE": str(root)}


def _ignored_in(root: Path, paths: list[Path], own: bool) -> set[Path]:
    # The prefix keeps git from reading a name that begins with a colon as an order.
    names = {f"./{path.relative_to(root).as_posix()}": path for path in paths}
    with _work_tree(root, own) as environment:
        given = os.fsencode("".join(f"{name}\0" for name in names))
        done = try_git(root, "check-ignore", "-z", "--stdin", given=given, environment=environment)
    if done.returncode > 1:
        raise failure(root, done)
    return {names[name] for name in names_from(done.stdout)}


def governing_repository(folder: Path) -> Path | None:
    """The one whose rules hold in a folder that the user has named. They do not if they ignore it whole."""
    root = _repository_around(folder)
    return None if root and root != folder and _ignored_in(root, [folder], own=True) else root


def has_rules(folder: Path) -> bool:
    """Whether git has a say from here down, in a folder that no repository governs."""
    return _is_root(folder) or os.path.exists(folder / GITIGNORE)  # noqa: PTH110


def ignored_among(paths: Iterable[Path], project: Path) -> set[Path]:
    """The paths lie in the project's folder, and have no links in them. They need not exist."""
    paths = list(paths)
    trees = {project: governing_repository(project) if paths else None}

    def tree_of(folder: Path) -> Path | None:
        """The root of the work tree whose rules hold in it."""
        if folder not in trees:
            trees[folder] = folder if _is_root(folder) else tree_of(folder.parent)
        if trees[folder] is None and has_rules(folder):
            trees[folder] = folder
        return trees[folder]

    asked = defaultdict[Path, list[Path]](list)
    for path in paths:
        if root := tree_of(path.parent):
            asked[root].append(path)
    return {path for root, inside in asked.items() for path in _ignored_in(root, inside, own=_is_root(root))}


def unignored_in(folder: Path, repository: Path | None) -> list[str]:
    """Relative to the folder, without hidden and installed ones. An inner repository's name ends in /."""
    passed_over = [f"--exclude={name}" for name in (".*", *INSTALLED)]
    prefix = folder.relative_to(repository).parts if repository else ()
    if any(name.startswith(".") or name in INSTALLED for name in prefix):
        passed_over = []  # They would take away the very folder that was asked for.
    with _work_tree(repository or folder, own=repository is not None) as environment:
        flags = "-z", "--others", "--exclude-standard", *passed_over
        return names_from(run_git(folder, "ls-files", *flags, environment=environment))


def global_rule_files(folder: Path) -> list[Path]:
    """Besides each .gitignore, the files whose change can change what is ignored here."""
    user = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git")
    files = [user / "ignore", user / "config", Path.home() / ".gitconfig"]
    if root := _repository_around(folder):
        files += [git_path(root, name, ANOTHER_REPOSITORY) for name in ("info/exclude", "config")]
        named = try_git(root, "config", "-z", "--path", "core.excludesFile", environment=ANOTHER_REPOSITORY)
        files += [root / name for name in names_from(named.stdout)]
    return files

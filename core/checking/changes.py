"""The change between two versions that git knows, or from some earlier texts to the files."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from types import MappingProxyType

from caveat.core.checking.targets import (
    Selection,
    Target,
    holds_code,
    policy_with,
    read_file,
    target_of,
    whole_file,
)
from caveat.core.checksums import digest
from caveat.core.errors import CaveatError
from caveat.core.evidence.changes.change import Change, FileChange, Overlay, is_read_by_checkers
from caveat.core.files.folders import repository_of
from caveat.core.files.git import root_of
from caveat.core.files.policy import Policy
from caveat.core.files.repository import INDEX, WORKING_TREE, Pair, Repository, merge_base
from caveat.core.syntax.languages import of_file

_NOTHING: Overlay = MappingProxyType({})
Read = Callable[[Path], str]


def shown(path: Path) -> Path:
    return Path(os.path.relpath(path))


def is_within(path: Path, within: Sequence[Path]) -> bool:
    place = Path(os.path.normpath(path.absolute()))
    return not within or any(place.is_relative_to(folder.resolve()) for folder in within)


def _require(paths: Sequence[Path]) -> None:
    for path in paths:
        if not path.exists():
            raise CaveatError(f"cannot read {path}: there is no such file or folder")


def file_change(old: Path | None, new: Path, target: Target) -> FileChange:
    return FileChange(old, new, target.earlier, target.text, target.language, target.notebook is not None)


def _changed(
    pairs: Sequence[Pair],
    before: Read,
    after: Read,
    selection: Selection,
    policy: Policy,
    on_disk: bool = True,
) -> Iterator[FileChange]:
    """Those files that hold code also join the selection, or are named there as skipped."""

    def load(old: Path | None, new: Path) -> Target:
        return target_of(shown(new), new, after(new), before(old) if old else "")

    for old, new in pairs:
        old = old if old and policy.allows(old) else None
        if new and holds_code(new, policy, None if on_disk else partial(after, new)):
            target = cache(partial(load, old, new))
            if selection.admits(shown(new), policy) and selection.add(shown(new), target):
                yield file_change(old, new, target())
        elif (
            (place := new or old)
            and policy.allows(place)
            and ((is_read := is_read_by_checkers(place)) or old != new)
        ):
            with suppress(
                CaveatError
            ):  # It is gone, or no code, so there is no line to report as not checked.
                texts = (
                    read(path) if path and is_read else "" for read, path in ((before, old), (after, new))
                )
                yield FileChange(old, new, next(texts), next(texts), of_file(place))


def _is_a_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _pairs(repository: Repository, earlier: Overlay, later: Overlay) -> list[Pair]:
    """git's, corrected for the files whose texts are given."""
    given = {path for path in (*earlier, *later) if path.is_relative_to(repository.root)}
    pairs = [pair for pair in repository.pairs if given.isdisjoint(pair)]
    created = {new for old, new in repository.pairs if old != new}
    for path in sorted(
        given.union(path for pair in repository.pairs if not given.isdisjoint(pair) for path in pair if path)
    ):
        existed = earlier[path] is not None if path in earlier else path not in created
        pairs.append((path if existed else None, path if path in later or _is_a_file(path) else None))
    return pairs


def _as_the_target_has_them(repository: Repository, policy: Policy) -> Overlay:
    overlay: dict[Path, str | None] = {}
    for old, new in repository.from_target_to_disk():
        with suppress(CaveatError):  # Then the checker reads the one on disk, as it does an excluded one.
            if old is None and new:
                overlay[new] = None
            elif old and policy.allows(old) and (is_read_by_checkers(old) or new is None):
                overlay[old] = repository.text(old) if is_read_by_checkers(old) else ""
    return overlay


def _in_repository(
    repository: Repository,
    is_wanted: Callable[[Pair], bool],
    policy: Policy,
    selection: Selection,
    earlier: Overlay,
    later: Overlay,
) -> Change:
    def before(path: Path) -> str:
        return (earlier[path] or "") if path in earlier else repository.earlier(path, policy)

    def after(path: Path) -> str:
        if path in later:
            return later[path] or ""
        return repository.text(path) if repository.target else read_file(shown(path), policy)

    every = _pairs(repository, earlier, later)
    pairs = list(filter(is_wanted, every))
    repository.prefetch(
        path for pair in pairs for path in pair if path and is_read_by_checkers(path) and policy.allows(path)
    )
    found = _changed(pairs, before, after, selection, policy, on_disk=not repository.target)
    files = tuple(file for file in found if file.old_path != file.path or file.before != file.after)
    own = {path: text for path, text in later.items() if path.is_relative_to(repository.root)}
    overlay = {**_as_the_target_has_them(repository, policy), **own}
    known = digest(repository.base, sorted(earlier.items())) if len(pairs) == len(every) else ""
    return Change(repository.root, files, overlay, known)


def in_git(
    within: Sequence[Path],
    exclude: Sequence[str],
    base: str = "",
    target: str = WORKING_TREE,
    earlier: Overlay = _NOTHING,
    later: Overlay = _NOTHING,
    all_removals: bool = False,
) -> Selection:
    """From the base, by default the last commit, to the target. That may be nothing.

    `earlier` and `later` correct the two for some files. `all_removals` takes in those outside `within`.
    """

    def is_wanted(pair: Pair) -> bool:
        return (all_removals and pair[1] is None) or any(is_within(path, within) for path in pair if path)

    policy = policy_with(exclude)
    _require(within if target == WORKING_TREE else ())
    folders, selection = dict.fromkeys(path if path.is_dir() else path.parent for path in within), Selection()
    for root in dict.fromkeys(map(root_of, folders or [Path.cwd()])):
        repository = Repository(root, base, target)
        for path in filter(lambda path: is_within(path, within), repository.nested):
            selection.skip(shown(path), "it is a repository of its own: run the check inside it")
        selection.changes.append(_in_repository(repository, is_wanted, policy, selection, earlier, later))
    return selection


def in_files(earlier: Overlay, exclude: Sequence[str]) -> Selection:
    """From these texts to the files as they are now. It needs no git."""
    selection, policy, by_root = Selection(), policy_with(exclude), defaultdict[Path, list[Pair]](list)
    for path, text in earlier.items():
        root = repository_of(path) or (Path.cwd() if path.is_relative_to(Path.cwd()) else path.parent)
        by_root[root].append((None if text is None else path, path if path.is_file() else None))
    for root, pairs in by_root.items():
        files = _changed(
            pairs, lambda path: earlier[path] or "", lambda path: read_file(path, policy), selection, policy
        )
        selection.changes.append(Change(root, tuple(files)))
    return selection


def for_pre_commit(paths: Sequence[Path], exclude: Sequence[str]) -> Selection:
    """pre-commit names a range in the environment, and no removed file. Only the paths show `--all-files`."""
    first, last = (os.environ.get(f"PRE_COMMIT_{name}_REF") for name in ("FROM", "TO"))
    if first and last:
        return in_git(paths, exclude, merge_base(root_of(Path.cwd()), first, last), last, all_removals=True)
    _require(paths)
    named = {path.resolve() for path in paths if _is_a_file(path)}
    staged = Repository(Path.cwd(), target=INDEX)
    if named <= {*staged.changed()} - {new for _, new in staged.from_target_to_disk()}:
        return in_git(paths, exclude, target=INDEX, all_removals=True)
    if named <= {*Repository(Path.cwd()).changed()}:
        return in_git(paths, exclude, all_removals=True)
    selection, policy = Selection(), policy_with(exclude)
    for path in paths:
        if holds_code(path, policy) and selection.admits(path, policy):
            selection.add(path, partial(whole_file, path, policy))
    return selection

"""Find the source files of a folder, and split them so that related code stays on one side."""

import hashlib
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from caveat.core.errors import CaveatError
from caveat.core.files.copies import renew
from caveat.core.files.listing import Listing, names_in
from caveat.core.files.source import read_source
from caveat.core.syntax.languages import of_file
from caveat.trainer.data.splits import SPLITS, in_turn, shuffled

FEWEST_FILES = len(SPLITS)

_T = TypeVar("_T")
_PACKAGES_TO_SPLIT_BY = 10
# Groups take these splits in turn: 70%, 10% and 20%, and each split has a group as soon as there are three.
_TURNS = "train test validation train train train test train train train".split()  # noqa: SIM905


@dataclass(frozen=True)
class SourceFile:
    path: Path
    name: str  # relative to the folder
    group: str  # its package, or itself where the folder has few packages
    split: str
    project: Path | None = None  # the folder whose other files the model may draw on

    @property
    def name_in_project(self) -> str:
        return self.path.relative_to(self.project).as_posix() if self.project else self.name


def spread(
    files: Sequence[SourceFile],
    parts_of: Callable[[SourceFile, str], Iterator[_T]],
    skipped: Callable[[str], None],
) -> Iterator[_T]:
    """The parts of each file's text, from the groups in turn, so that any first few cover all of them."""
    seen: set[bytes] = set()

    def of_file_once(file: SourceFile) -> Iterator[_T]:
        try:
            text = read_source(file.path)
        except CaveatError as error:
            skipped(str(error))
            return
        digest = hashlib.sha256(text.encode()).digest()
        if digest not in seen:  # A copy could land in another split.
            seen.add(digest)
            yield from parts_of(file, text)

    groups: dict[str, list[SourceFile]] = defaultdict(list)
    for file in files:
        groups[file.group].append(file)
    return in_turn([in_turn([of_file_once(file) for file in group]) for group in groups.values()])


def source_names(folder: Path, exclude: Sequence[str] = ()) -> list[str]:
    return [name for name in names_in(folder, exclude) if of_file(Path(name)).grammar]


def record_sources(dataset: Path, folder: Path, exclude: Sequence[str]) -> None:
    """Any file of the folder may give a passage or a snippet."""
    renew(dataset, Listing.of(folder.resolve(), source_names(folder, exclude), exclude))


def source_files(folder: Path, exclude: Sequence[str] = ()) -> list[SourceFile]:
    """The files in a tree-sitter language, but for hidden, ignored, vendored, secret and excluded ones."""
    names = shuffled(source_names(folder, exclude))
    if not names:
        raise CaveatError(f"{folder} holds no Python, Java, JavaScript, TypeScript, Go, Rust, C or C++ file")
    packages = Counter(name.partition("/")[0] for name in names if "/" in name)
    by_package = len(packages) >= _PACKAGES_TO_SPLIT_BY and 2 * max(packages.values()) < len(names)
    groups = {name: name.partition("/")[0] if by_package else name for name in names}

    languages: dict[str, Counter[str]] = defaultdict(Counter)
    for name, group in groups.items():
        languages[group][of_file(Path(name)).name] += 1
    # Dealing the groups out language by language gives each split its share of each.
    order = sorted(shuffled(list(languages)), key=lambda group: languages[group].most_common(1)[0][0])
    splits = {group: _TURNS[turn % len(_TURNS)] for turn, group in enumerate(order)}
    projects = {name: folder / groups[name] if groups[name] != name else folder for name in names}
    files = [
        SourceFile(folder / name, name, groups[name], splits[groups[name]], projects[name]) for name in names
    ]
    return _splits_in_turn(files)


def _splits_in_turn(files: list[SourceFile]) -> list[SourceFile]:
    """The files, ordered so that the first few groups already hold each split's share."""
    queues = {split: deque(dict.fromkeys(f.group for f in files if f.split == split)) for split in SPLITS}
    rank: dict[str, int] = {}
    while any(queues.values()):
        for split in _TURNS:
            if queues[split]:
                rank[queues[split].popleft()] = len(rank)
    return sorted(files, key=lambda file: rank[file.group])

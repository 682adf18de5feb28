"""The texts and lines that a check scores, and those of files and folders. No model is needed."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from caveat.core.errors import CaveatError, FileSkipped
from caveat.core.evidence.changes.change import Change
from caveat.core.files import notebooks
from caveat.core.files.listing import names_in
from caveat.core.files.policy import Policy
from caveat.core.files.repository import added_rows
from caveat.core.files.source import decoded, read_source, refusal
from caveat.core.records import FILE, Unchecked
from caveat.core.requests import Check, Origin, Scope
from caveat.core.syntax.languages import Language, named, of_file


@dataclass(frozen=True)
class Surroundings:
    """For a text that an editor or a program hands over. A file's follow from its place and settings."""

    sensitivity: str
    scope: Scope
    origin: Origin | None
    interactive: bool = False


@dataclass(frozen=True)
class Target:
    path: Path  # as it is shown
    place: Path  # where it is, or would be
    text: str
    language: Language
    rows: Sequence[int] = Check.rows
    earlier: str = ""  # its text before the change
    numbers: tuple[int, ...] = ()  # where only a patch's hunks are known: each line's number in the file
    notebook: notebooks.Notebook | None = None
    surroundings: Surroundings | None = None

    def position(self, row: int) -> dict[str, int]:
        """Its line, from 1; in a notebook, its cell and its line there."""
        if self.notebook:
            return dict(zip(("cell", "line"), self.notebook.place(row), strict=True))
        return {"line": self.numbers[row] if self.numbers else row + 1}


Loader = Callable[[], Target]  # A folder's texts are not all held at once.


@dataclass
class Selection:
    loaders: list[Loader] = field(default_factory=list)
    unchecked: list[Unchecked] = field(default_factory=list)
    refused: list[Unchecked] = field(default_factory=list)  # those of them that the user wants left out
    changes: list[Change] = field(default_factory=list)  # With these, their review gives all the findings.
    failure: CaveatError | None = None  # of the last file that was skipped

    def skip(self, path: Path, reason: str) -> None:
        self.failure = FileSkipped(path, reason)
        self.unchecked.append(Unchecked(str(path), FILE, reason))

    def admits(self, path: Path, policy: Policy) -> bool:
        """Whether the file may be read. If not, it is named with the reason."""
        if reason := policy.refusal(path):
            self.skip(path, reason)
            self.refused.append(self.unchecked[-1])
        return not reason

    def add(self, path: Path, load: Loader) -> bool:
        """False for a file that cannot be read, which is named. One with no line to check is passed over."""
        try:
            self.loaders += [load] if load().rows else []
        except CaveatError as error:
            self.skip(path, error.reason if isinstance(error, FileSkipped) else str(error))
            self.failure = error
            return False
        return True


def target_of(path: Path, place: Path, text: str, earlier: str | None = None) -> Target:
    """With an earlier text, of the lines that it lacks."""
    notebook, language = None, of_file(path, text)
    if path.suffix == notebooks.SUFFIX:
        notebook = notebooks.notebook_in(text, path)
        text, language = notebook.script, named(notebook.language)
        if reason := refusal(text):
            raise FileSkipped(path, reason)
        try:
            earlier = earlier and notebooks.notebook_in(earlier, path).script
        except CaveatError:  # Then every line counts as added.
            earlier = ""
    rows = Check.rows if earlier is None else added_rows(earlier, text)
    return Target(path, place, text, language, rows, earlier or "", notebook=notebook)


def policy_with(exclude: Iterable[str]) -> Policy:
    return Policy(tuple(exclude), Path.cwd())


def read_file(path: Path, policy: Policy) -> str:
    """The limits of a source file hold for a notebook's cells, and not for its outputs."""
    policy.require(path)
    if path.suffix != notebooks.SUFFIX:
        return read_source(path)
    try:
        if path.stat().st_size > notebooks.MAX_BYTES:
            raise FileSkipped(path, f"it is over {notebooks.MAX_BYTES // 10**6} MB")
        return decoded(path.read_bytes(), str(path))
    except OSError as error:
        raise CaveatError(f"cannot read {path}: {error.strerror}") from error


def whole_file(path: Path, policy: Policy) -> Target:
    return target_of(path, path, read_file(path, policy))


def holds_code(path: Path, policy: Policy, read: Callable[[], str] | None = None) -> bool:
    """By its suffix; or, without a known one, by its first line. `read` stands in for the file."""
    language = of_file(path)
    if language.suffixes or path.suffix == notebooks.SUFFIX:
        return language.is_code or path.suffix == notebooks.SUFFIX
    if policy.refusal(path):
        return False
    try:
        if read:
            return not path.suffix and of_file(path, read()).is_code
        with path.open("rb") as file:
            is_script = b"#!" in file.read(8).replace(b"\0", b"")
        return is_script and of_file(path, read_source(path)).is_code
    except (OSError, CaveatError):  # Nothing says that it is code.
        return False


def in_paths(paths: Sequence[Path], exclude: Sequence[str]) -> Selection:
    """A file that is there but cannot be checked is named, unless none can."""
    files, policy, selection = list[Path](), policy_with(exclude), Selection()
    for path in paths:
        if path.is_dir():
            found = [path / name for name in names_in(path, exclude)]
            files += [file for file in found if holds_code(file, policy)]
            if not found and (reason := policy.folder_refusal(path)):
                selection.skip(path, reason)
        elif not path.exists():
            raise CaveatError(f"cannot read {path}: there is no such file or folder")
        elif not path.is_file():
            raise CaveatError(f"{path} is neither a file nor a folder")
        else:
            files.append(path)
    files = [path for path in dict.fromkeys(files) if selection.admits(path, policy)]
    distinct = {os.path.realpath(path): path for path in reversed(files)}
    for path in files:
        if distinct[os.path.realpath(path)] == path:
            selection.add(path, partial(whole_file, path, policy))
    if not selection.loaders and selection.failure:
        raise selection.failure
    if not selection.loaders:
        raise CaveatError(f"there is no source file in {paths[0]} that is not ignored")
    return selection

"""Remember how a project stood when an agent's turn began, so that the agent hears only of its own work.

That is a commit, and the texts of the files that differed from it. They are kept until the turn ends.
"""

import json
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from caveat.cli.agents.edits import Undo
from caveat.core.checking import changes
from caveat.core.checking.targets import Selection, holds_code, policy_with, read_file
from caveat.core.checksums import digest, read_sealed, sealed
from caveat.core.errors import CaveatError
from caveat.core.evidence.changes.change import is_read_by_checkers
from caveat.core.files.copies import LOCK, record, turns_folder
from caveat.core.files.folders import repository_of
from caveat.core.files.git import try_git
from caveat.core.files.listing import Listing
from caveat.core.files.policy import Policy
from caveat.core.files.repository import EMPTY, Repository
from caveat.core.storage import check_format, delete_unused, make_private, write_atomically

_FORMAT = 1
_SECONDS_KEPT = 24 * 3600  # of a turn that never ended
_BRINGING_OTHERS_WORK = ("checkout", "pull", "merge", "rebase")  # in git's log of HEAD


@dataclass
class _Start:
    root: str  # empty outside git
    commit: str = EMPTY
    moves: int = 0  # of HEAD, until then
    texts: dict[str, str | None] = field(default_factory=dict)  # by path; None for a file that was missing


def _moves(root: Path) -> list[tuple[str, str]]:
    """Each commit that HEAD has been at, with the command that took it there; the latest last."""
    lines = os.fsdecode(
        try_git(root, "log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs").stdout
    ).splitlines()
    return [(line.partition(" ")[0], line.partition(" ")[2]) for line in reversed(lines)]


def _text(path: Path, policy: Policy) -> str | None:
    if not path.is_file():
        return None
    with suppress(CaveatError):  # Then it is not checked at the turn's end either, and that is told.
        return read_file(path, policy) if is_read_by_checkers(path) or holds_code(path, policy) else ""
    return ""


class Turn:
    def __init__(self, session: str, exclude: Sequence[str]) -> None:
        self._folder, self._exclude, self._policy = (
            turns_folder() / digest(session),
            exclude,
            policy_with(exclude),
        )

    def _stored(self) -> _Start | None:
        if not (data := read_sealed(self._folder / "start")):
            return None
        check_format(fields := json.loads(data), _FORMAT, self._folder)
        return _Start(**fields["start"])

    def _store(self, start: _Start) -> None:
        root = Path(start.root or Path.cwd().anchor)
        names = (
            Path(path).relative_to(root).as_posix() for path in start.texts if Path(path).is_relative_to(root)
        )
        record(self._folder, Listing.of(root, names, self._exclude))
        write_atomically(
            self._folder / "start", sealed(json.dumps({"format": _FORMAT, "start": asdict(start)}).encode())
        )

    def _as_it_stands(self) -> _Start:
        if repository_of(Path.cwd()) is None:
            return _Start("")
        repository = Repository(Path.cwd())
        paths = (path for pair in repository.pairs for path in pair if path and self._policy.allows(path))
        texts = {str(path): _text(path, self._policy) for path in paths}
        return _Start(str(repository.root), repository.base or EMPTY, len(_moves(repository.root)), texts)

    def begin(self) -> None:
        self.end()
        self._store(self._as_it_stands())
        delete_unused(turns_folder().iterdir(), _SECONDS_KEPT)

    def end(self) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self._folder)

    @staticmethod
    def _base(start: _Start) -> str:
        """After a pull or a switch of branches, what that brought is not the agent's."""
        base = last = start.commit
        for commit, command in _moves(Path(start.root))[start.moves :]:
            base, last = (
                commit if commit != last and command.startswith(_BRINGING_OTHERS_WORK) else base,
                commit,
            )
        return base

    def _add(self, start: _Start) -> None:
        """The hooks of several edits may run at once, and what one has stored stays."""
        from filelock import FileLock  # Most edits store nothing, and need not wait for its import.

        make_private(self._folder)
        with FileLock(self._folder / LOCK):
            start.texts |= (self._stored() or start).texts
            self._store(start)

    def in_edited_files(self, edits: Sequence[tuple[Path, Undo]]) -> Selection:
        """All that the turn has done to these files. If its start was not seen, it began with this edit."""
        undone = {
            path: undo(_text(path, self._policy) or "") for path, undo in edits if self._policy.allows(path)
        }
        start = (stored := self._stored()) or self._as_it_stands()
        for path, text in () if stored else undone.items():
            start.texts.pop(str(path), None)
            start.texts |= {} if text is None else {str(path): text or None}
        unknown, earlier = [path for path in undone if str(path) not in start.texts], dict[Path, str | None]()
        if start.root and unknown:
            repository = Repository(Path(start.root), self._base(start))
            pairs = ((old, new) for old, new in repository.pairs if new and new in unknown)
            earlier = {new: repository.earlier(new, self._policy) if old else None for old, new in pairs}
        # git knows nothing of an ignored file, or of one outside it.
        others = [path for path in unknown if path not in earlier and not self._is_tracked(path, start)]
        start.texts |= {str(path): undone[path] or None for path in others}
        if others or not stored:
            self._add(start)
        earlier |= {path: start.texts[str(path)] for path in undone if str(path) in start.texts}
        return changes.in_files(earlier, self._exclude)

    @staticmethod
    def _is_tracked(path: Path, start: _Start) -> bool:
        return (
            bool(start.root)
            and not try_git(
                Path(start.root), "--literal-pathspecs", "ls-files", "--error-unmatch", "--", str(path)
            ).returncode
        )

    def everything(self) -> Selection:
        """If neither its start nor an edit was seen, that is all that is not committed."""
        start = self._stored()
        if start is None:
            return changes.in_git([], self._exclude) if repository_of(Path.cwd()) else Selection()
        earlier = {Path(path): text for path, text in start.texts.items()}
        if not start.root:
            return changes.in_files(earlier, self._exclude)
        selection = changes.in_git([Path(start.root)], self._exclude, self._base(start), earlier=earlier)
        outside = changes.in_files(
            {path: text for path, text in earlier.items() if not path.is_relative_to(start.root)},
            self._exclude,
        )
        selection.loaders += outside.loaders
        selection.changes += outside.changes
        return selection

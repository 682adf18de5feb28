"""Remember what an agent has been told. Only digests are stored, and no code."""

from collections.abc import Iterable
from pathlib import Path

from caveat.cli.terminal import warn
from caveat.core.checksums import digest
from caveat.core.storage import PRIVATE, cache_folder, delete_unused, make_private

_SECONDS_REMEMBERED = 24 * 3600


def _name(file: Path | None, what: object) -> str:
    return f"{digest(str(file.resolve())) if file else ''}-{digest(what)}"


class Memory:
    def __init__(self, listener: object) -> None:
        """A subagent is another listener than the agent that started it."""
        self._folder = cache_folder() / "told" / digest(listener)

    def is_new(self, what: object, file: Path | None = None) -> bool:
        """True only the first time. With a file, that is until `forget_mended` finds it gone."""
        mark = self._folder / _name(file, what)
        try:
            if not self._folder.is_dir():
                make_private(self._folder)
                delete_unused(self._folder.parent.iterdir(), _SECONDS_REMEMBERED)
            mark.touch(PRIVATE, exist_ok=False)
        except FileExistsError:
            return not mark.exists()
        except OSError as error:
            warn(f"findings may be repeated, since {self._folder} cannot be written: {error.strerror}")
        return True

    def forget_mended(self, files: Iterable[Path] | None, left: Iterable[tuple[object, Path]]) -> None:
        """All that was told of these files, or of any, except what is left. It is news if it comes again."""
        kept = {_name(file, what) for what, file in left}
        starts = ["[0-9a-f]"] if files is None else [_name(file, "").partition("-")[0] for file in files]
        for mark in (
            mark for start in starts for mark in self._folder.glob(f"{start}*") if mark.name not in kept
        ):
            mark.unlink(missing_ok=True)

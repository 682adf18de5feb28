"""Count what suggestions and squiggles were worth. The counts stay on this machine, and hold no code."""

import json
from dataclasses import asdict, dataclass
from datetime import date
from pathlib import Path

from filelock import FileLock

from caveat.core.errors import CaveatError
from caveat.core.storage import check_format, home, make_private, structured, write_atomically

_FORMAT = 1


@dataclass
class Stats:
    since: str = ""  # the day of the first count
    shown: int = 0  # suggestions
    accepted: int = 0  # those of which any part was
    kept: int = 0  # those of which any part was still there a minute later
    characters_accepted: int = 0
    characters_saved: int = 0  # still there a minute later
    squiggled_lines: int = 0  # of accepted code
    squiggled_lines_edited: int = 0  # within that minute
    other_lines: int = 0
    other_lines_edited: int = 0
    edits_shown: int = 0  # next edits
    edits_accepted: int = 0

    @property
    def sentences(self) -> list[str]:
        if not (self.shown or self.edits_shown):
            return ["Nothing has been counted yet."]
        said = [
            f"Since {self.since}, suggestions have saved {self.characters_saved:,} characters.",
            f"Of {self.shown:,} shown, you accepted {self.accepted:,}, "
            f"and {self.kept:,} were still there a minute later.",
        ]
        if self.edits_shown:
            said.append(
                f"Of {self.edits_shown:,} next edits that were offered, you made {self.edits_accepted:,}."
            )
        if self.squiggled_lines:
            said.append(
                f"You then edited {self.squiggled_lines_edited:,} of {self.squiggled_lines:,} "
                f"squiggled lines, and {self.other_lines_edited:,} of {self.other_lines:,} others."
            )
        return said


def _path() -> Path:
    return home() / "stats.json"


def read_stats() -> Stats:
    try:
        stored = json.loads(_path().read_bytes())
        check_format(stored, _FORMAT, _path())
        return structured(stored, Stats)
    except FileNotFoundError:
        return Stats()
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise CaveatError(f"{_path()} is damaged: `caveat stats --delete` starts anew") from error


def add_stats(more: Stats) -> Stats:
    """Returns the sums. Several servers may count at once."""
    try:
        make_private(home())
        with FileLock(_path().with_suffix(".lock")):
            old = asdict(read_stats())
            since = old.pop("since") or date.today().isoformat()
            sums = Stats(since, **{name: count + getattr(more, name) for name, count in old.items()})
            write_atomically(_path(), json.dumps({"format": _FORMAT} | asdict(sums)).encode())
    except OSError as error:
        raise CaveatError(f"cannot write {_path()}: {error.strerror}") from error
    return sums


def delete_stats() -> None:
    try:
        _path().unlink(missing_ok=True)
    except OSError as error:
        raise CaveatError(f"cannot delete {_path()}: {error.strerror}") from error

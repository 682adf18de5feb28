"""Put findings briefly enough for a model to act on, and never the same one twice."""

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache

from caveat.cli.reports.checked import Checked
from caveat.cli.terminal import warn
from caveat.core.storage import PRIVATE, cache_folder, make_private
from caveat.core.text import printable
from caveat.core.wording import advice, statements

_MOST_FINDINGS = 12
_LONGEST_LINE = 140
_SECONDS_REMEMBERED = 24 * 3600
_HEADING = "Caveat doubts these lines. Correct them, or leave any that you have made sure is right:"

IsNew = Callable[..., bool]


def memory_of(session: str) -> IsNew:
    """The result says whether this session hears of something for the first time. No code is stored."""
    folder = cache_folder() / "told"

    @cache
    def forget_old() -> None:
        make_private(folder)
        for old in folder.iterdir():
            with suppress(FileNotFoundError):  # Another hook was quicker.
                old.unlink() if old.stat().st_mtime < time.time() - _SECONDS_REMEMBERED else None

    def is_new(*what: object) -> bool:
        mark = folder / hashlib.sha256(ascii((session, what)).encode()).hexdigest()[:24]
        try:
            forget_old()
            mark.touch(PRIVATE, exist_ok=False)
        except FileExistsError:
            return not mark.exists()
        except OSError as error:
            warn(f"findings may be repeated, since {folder} cannot be written: {error.strerror}")
        return True

    return is_new


def findings_in(checked: Checked, is_new: IsNew = lambda *what: True) -> str:
    """Evidence comes first. What does not fit is told the next time."""
    told: list[str] = []
    for file, line in sorted(checked.flagged, key=lambda pair: -pair[1].score):
        code, kinds = line.record.text.strip(), [finding.message for finding in line.findings] or [""]
        for kind, said, help in zip(kinds, statements(line), advice(line), strict=True):
            if len(told) < _MOST_FINDINGS and is_new(str(file.place.absolute()), code, kind):
                finding = f"{printable(file.location(line))}: {said} {help}".rstrip()
                told.append(f"{finding}\n    {printable(code)[:_LONGEST_LINE]}")
    return "\n".join([_HEADING, *told]) if told else ""

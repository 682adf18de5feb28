"""Put findings and suspects briefly enough for a model to act on, and never the same one twice."""

from collections.abc import Callable, Iterable
from functools import cache

from caveat.cli.terminal import warn
from caveat.core.checking.report import CheckedFile, Report
from caveat.core.checksums import digest
from caveat.core.records import ScoredLine
from caveat.core.storage import PRIVATE, cache_folder, delete_unused, make_private
from caveat.core.text import printable
from caveat.core.wording import with_advice

_MOST_FINDINGS = 12
_LONGEST_LINE = 140
_SECONDS_REMEMBERED = 24 * 3600
_HEADING = "Caveat doubts these lines. Correct them, or leave any that you have made sure is right:"
_ADVICE = "Worth a look, though such doubts are often wrong. Change the code only if you see a mistake:"
_LIKELY_ENOUGH = 0.5

IsNew = Callable[..., bool]


def memory_of(session: str) -> IsNew:
    """The result says whether this session hears of something for the first time. No code is stored."""
    folder = cache_folder() / "told"

    @cache
    def forget_old() -> None:
        make_private(folder)
        delete_unused(folder.iterdir(), _SECONDS_REMEMBERED)

    def is_new(*what: object) -> bool:
        mark = folder / digest(session, what)
        try:
            forget_old()
            mark.touch(PRIVATE, exist_ok=False)
        except FileExistsError:
            return not mark.exists()
        except OSError as error:
            warn(f"findings may be repeated, since {folder} cannot be written: {error.strerror}")
        return True

    return is_new


def _told(heading: str, lines: Iterable[tuple[CheckedFile, ScoredLine]], is_new: IsNew) -> str:
    """What does not fit is told the next time."""
    told: list[str] = []
    for file, line in lines:
        code = line.record.text.strip()
        for problem in line.problems:
            if len(told) < _MOST_FINDINGS and is_new(str(file.place.absolute()), code, problem.message):
                finding = f"{printable(file.location(line))}: {with_advice(line, problem)}"
                told.append(f"{finding}\n    {printable(code)[:_LONGEST_LINE]}")
    return "\n".join([heading, *told]) if told else ""


def findings_in(checked: Report, is_new: IsNew = lambda *what: True) -> str:
    """Evidence comes first."""
    return _told(_HEADING, sorted(checked.flagged, key=lambda pair: -pair[1].score), is_new)


def advice_in(checked: Report, is_new: IsNew = lambda *what: True) -> str:
    """The suspects. An agent acts on what it is told, so of the small model's it hears only the likelier."""
    likely = (pair for pair in checked.suspects if pair[1].extent or pair[1].score >= _LIKELY_ENOUGH)
    return _told(_ADVICE, likely, is_new)

"""Put the hook into an agent's settings, or take it out, and leave every other byte as it is.

A change is written only after it has been parsed again and found to keep all that the user had.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from caveat.cli.agents.aider_settings import AiderSettings
from caveat.cli.agents.commands import command_for, is_own
from caveat.cli.agents.json_settings import JsonSettings
from caveat.cli.agents.receipts import Receipt, delete_receipt, read_receipt, write_receipt
from caveat.cli.agents.settings_file import SettingsFile
from caveat.cli.agents.splicing import Unsupported
from caveat.cli.agents.table import AGENTS, AIDER, AIDER_SETTINGS
from caveat.core.errors import CaveatError


class Format(Protocol):
    """How an agent keeps its hooks. Each method may raise Unsupported."""

    def commands(self, text: str) -> list[str]:
        """Those that run the hook, be they Caveat's own or the user's."""

    def others(self, text: str) -> object:
        """All that the settings mean apart from Caveat's own entries, to compare before and after."""

    def is_blank(self, text: str) -> bool:
        """Whether a file with this text is not worth keeping."""

    def with_hook(self, text: str, command: str, receipt: Receipt) -> str:
        """It records in the receipt what `without_hook` will need."""

    def without_hook(self, text: str, receipt: Receipt) -> str: ...

    def example(self, command: str) -> str:
        """What to add by hand."""

    def notes(self, text: str) -> list[str]:
        """What the user should know once the hook is in these settings."""


@dataclass(frozen=True)
class Outcome:
    path: Path
    changed: bool
    notes: list[str]


def _settings_of(name: str, root: Path) -> tuple[Path, Format]:
    if name == AIDER:
        return root / AIDER_SETTINGS, AiderSettings()
    return root / AGENTS[name].settings, JsonSettings(AGENTS[name])


@contextmanager
def _refusing(path: Path, advice: str) -> Iterator[None]:
    try:
        yield
    except (Unsupported, RecursionError) as error:
        reason = error if isinstance(error, Unsupported) else "it is nested too deeply"
        raise CaveatError(f"{path} is left as it is: {reason}. {advice}") from error
    except OSError as error:
        raise CaveatError(f"cannot change {path}: {error.strerror}. {advice}") from error


def install(name: str, root: Path, flags: Sequence[str]) -> Outcome:
    (path, settings), command = _settings_of(name, root), command_for(name, flags)
    with _refusing(path, f"To install the hook by hand, add: {settings.example(command.text)}"):
        file = SettingsFile(path, root)
        old, present = file.text, settings.commands(file.text)
        own, users = (
            [line for line in present if is_own(line)],
            [line for line in present if not is_own(line)],
        )
        for line in users:
            if command.flags not in line:
                raise Unsupported(f"your own command `{line}` runs the hook without {command.flags}")
        if own:
            receipt = read_receipt(file.path)
            original = settings.without_hook(old, receipt)
        else:
            receipt, original = (
                Receipt(file.path.parent.is_dir(), file.exists and settings.is_blank(old)),
                old,
            )
        new = settings.with_hook(old, command.text, receipt)
        if new != old:
            if settings.others(new) != settings.others(old) or not settings.commands(new):
                raise Unsupported("the hook cannot be added without changing another setting")
            if settings.without_hook(new, receipt) != original:
                raise Unsupported("the hook could not be taken out again without a trace")
            write_receipt(file.path, receipt)
            file.write(new)
        notes = [f"It replaces `{line}`." for line in dict.fromkeys(own) if line != command.text]
        notes += [f"Your own command `{line}` runs the hook already, and is kept." for line in users]
        if not command.is_portable:
            notes.append("The command holds a path of this machine, so it will not run for your teammates.")
        return Outcome(file.path, new != old, notes + settings.notes(new))


def uninstall(name: str, root: Path) -> Outcome:
    path, settings = _settings_of(name, root)
    with _refusing(path, "If a command in it runs `caveat hook`, remove that by hand"):
        file = SettingsFile(path, root)
        present = settings.commands(file.text)
        notes = [
            f"Your own command `{line}` is kept, and still runs it." for line in present if not is_own(line)
        ]
        if not any(map(is_own, present)):
            return Outcome(file.path, False, notes)
        receipt = read_receipt(file.path)
        new = settings.without_hook(file.text, receipt)
        if settings.others(new) != settings.others(file.text):
            raise Unsupported("the hook cannot be taken out without losing a comment or a setting")
        if settings.is_blank(new) and not receipt.had_blank_file:
            file.delete(with_folder=not receipt.had_folder)
        else:
            file.write(new)
        delete_receipt(file.path)
        return Outcome(file.path, True, notes)

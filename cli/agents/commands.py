"""Spell the hook's command for the shell that an agent uses, and recognize it again in the settings."""

import re
import shlex
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from caveat.cli.agents.table import AIDER, NAMES
from caveat.core.errors import CaveatError

_WINDOWS = sys.platform == "win32"

# Gemini CLI takes a missing program's status for "deny". This ending works in bash and in PowerShell.
# The other agents stop only at status 2, and Cursor appends its payload to the command: they get no ending.
_ALWAYS_SUCCEED = "; exit 0"
# aider appends the file's name, and takes any status but 0 for a finding. So its command first runs the hook
# on no file, and ends if that fails. sh starts the second command after `;`, and cmd.exe after `&`.
_OR_GIVE_UP = " || exit 0; : & "
# Started from PowerShell, aider has that run the first command, which therefore cannot be a quoted path.
_DO_NOTHING = "cd . && "

_BARE = r"""[^\s;&|<>()$`'"]"""
_WORD = rf"""(?:{_BARE}|'[^']*'|"[^"$`]*"|`\W)+"""  # without a variable or an operator
_SCRIPT = r"caveat(?:\.exe)?"
_PROGRAM = "|".join(
    (
        rf"{_WORD}(?: -P)? -m caveat\.cli",
        rf"(?:{_BARE}*[/\\])?{_SCRIPT}",
        rf"'[^']*[/\\]{_SCRIPT}'",
        rf'"[^"$`]*[/\\]{_SCRIPT}"',
    )
)
_OWN = re.compile(
    rf"(?:{re.escape(_DO_NOTHING)})?(?:(?:{_PROGRAM}) hook {AIDER}{re.escape(_OR_GIVE_UP)})?"
    rf"(?:{_PROGRAM}) +hook(?P<gemini> gemini)?(?: +(?!#){_WORD})*(?(gemini)(?:{_ALWAYS_SUCCEED})?)"
)
_ARGUMENT = "|".join(("--", *NAMES))
_CALL = re.compile(rf"""(?<![\w-])caveat(?:\.exe|\.cli)?["']?\s+hook(?:\s+(?:{_ARGUMENT})|\s*(?:$|[;&|)]))""")


@dataclass(frozen=True)
class Command:
    text: str
    flags: str  # as they are quoted in the text
    is_portable: bool  # It names no path of this machine.


def runs_hook(command: str) -> bool:
    """Whether a command runs the hook, alone or as one of its steps."""
    return bool(_CALL.search(command))


def is_own(command: str) -> bool:
    """Whether it runs the hook and nothing else. Any other command is the user's, and is never changed."""
    return runs_hook(command) and bool(_OWN.fullmatch(command.strip()))


def _for_powershell(word: str) -> str:
    if '"' in word or word.endswith("\\"):  # Its versions disagree on how a program gets these.
        raise CaveatError(f'{word} cannot be passed through PowerShell: leave out its `"` or its last `\\`')
    if re.fullmatch(r"[\w./\\:-]+", word):
        return word
    return "'" + re.sub("(['\u2018-\u201b])", r"\1\1", word) + "'"  # It takes curly quotes for straight ones.


def _for_aider(word: str) -> str:
    """Double quotes mean the same to sh and to cmd.exe, so a team can share the command."""
    if re.fullmatch(r"[\w./-]+", word):
        return word
    if not re.search(r'["%$`]|\\$' if _WINDOWS else r'["$`\\]', word):
        return f'"{word}"'
    if _WINDOWS:
        raise CaveatError(f'{word} cannot be passed through cmd.exe: leave out any " % $ ` and a last \\')
    return shlex.quote(word)


def _quoting_for(name: str) -> Callable[[str], str]:
    """On Windows, Claude Code uses Git Bash, aider uses cmd.exe, and the others use PowerShell."""
    if name == AIDER:
        return _for_aider
    return _for_powershell if _WINDOWS and name != "claude" else shlex.quote


def _program() -> list[str]:
    """The settings are shared with a team, so a path is written only where `caveat` would not be found."""
    found = shutil.which("caveat")
    in_environment = found and Path(found).parent == Path(sys.executable).parent  # It may not stay active.
    return ["caveat"] if found and not in_environment else [sys.executable, "-P", "-m", "caveat.cli"]


def command_for(name: str, flags: Sequence[str]) -> Command:
    """A command that lets the agent go on where Caveat is not installed."""
    words, quote = _program(), _quoting_for(name)
    program, quoted = " ".join(map(quote, words)), " ".join(map(quote, flags))
    if name == AIDER:  # The flags come first, since none may stand between the agent's name and the file's.
        start = _DO_NOTHING if _WINDOWS and program.startswith('"') else ""
        parts = [f"{start}{program} hook {AIDER}{_OR_GIVE_UP}{program} hook", quoted, AIDER, "--"]
    else:
        if quote is _for_powershell:  # A quoted program needs `&`, which only some versions of Cursor add.
            program = " ".join(re.sub(r"[^\w./\\:-]", r"`\g<0>", word) for word in words)
        parts = [program, "hook", name, quoted]
    text = " ".join(filter(None, parts)) + (_ALWAYS_SUCCEED if name == "gemini" else "")
    return Command(text, quoted, not any(Path(word).is_absolute() for word in (*words, *flags)))

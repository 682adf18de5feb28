"""Decide which program checks a text, and how it is started."""

import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from caveat.core.evidence.check_context import Checker
from caveat.core.evidence.project import nearest
from caveat.core.evidence.providers.base import CheckerFailed, Launch
from caveat.core.files.folders import repository_of
from caveat.core.files.programs import find_program, search_path
from caveat.core.records import NO_CHECKER
from caveat.core.requests import Origin
from caveat.core.syntax.languages import named


def path_for(origin: Origin, language: str) -> Path:
    """Checkers go by the suffix, which a script or a notebook lacks. An unsaved text stands alone."""
    suffixes = named(language).suffixes.split()
    path = Path(origin.path or Path(tempfile.gettempdir(), "caveat-unsaved", "unsaved")).absolute()
    return path if path.suffix in suffixes else path.with_name(path.name.replace(".", "_") + suffixes[0])


def named_command(checker: Checker, language: str, origin: Origin) -> tuple[str, ...] | None:
    """The user's own; empty where they have turned the checker off."""
    chosen = dict(origin.checkers)
    return chosen.get(language, chosen.get(checker.languages[0]))


def launch_for(checker: Checker, language: str, origin: Origin) -> Launch:
    """CheckerFailed says why there is none, and a CaveatError that the user's Python is unusable."""
    path, given = path_for(origin, language), named_command(checker, language, origin)
    root = nearest(path, checker.marks) or repository_of(path) or path.parent
    real = origin.real(root)  # No program is taken from the project, whichever version of it is checked.
    command = checker.command if given is None else given
    if given == ():
        raise CheckerFailed(f"the checker for {language} is turned off", NO_CHECKER)
    if not command:
        raise CheckerFailed(checker.install)
    program = None
    for name in (*(() if given else checker.needs), command[0]):
        # To name a program is to trust it, and Caveat's own may be installed in the project's environment.
        own = bool(given) or Path(name).is_absolute()
        program = shutil.which(name) if own else find_program(name, real, origin.trusted)
        if program is None and not own and find_program(name, real, trusted=True):
            raise CheckerFailed(
                f"the only {name} is the project's own: pass --trust or trust it in the editor, "
                f"or {checker.install}"
            )
        if program is None:
            raise CheckerFailed(f"{name} was not found" + ("" if given else f": {checker.install}"))
    environment = os.environ | {"PATH": search_path(real, origin.trusted)}
    launch = Launch((str(Path(program or "").absolute()), *command[1:]), root, environment)
    launch = checker.configure(launch, path, origin)
    return replace(launch, real_root=origin.real(launch.root))

"""The protocol that every checker is reached through, and the process behind it."""

import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Timer
from typing import Any, Protocol

import psutil

from caveat.core.records import LATE

SECONDS_TO_ANSWER = 90.0  # gopls reads a large module before its first answer
_SECONDS_BETWEEN_LOOKS = 0.01


class CheckerFailed(Exception):
    """The checker could not start, ended, or did not answer. The message says which, for the user."""

    def __init__(self, message: str, cause: str = "") -> None:
        """`cause` is as in `Unchecked`."""
        super().__init__(message)
        self.cause = cause


@dataclass(frozen=True)
class Source:
    path: Path
    text: str
    language: str


@dataclass(frozen=True)
class Diagnostic:
    code: str
    message: str
    start: tuple[int, int]  # a row and a column in characters, both from 0
    end: tuple[int, int]
    own: Any = field(default=None, compare=False)  # what the provider needs to be asked about it


@dataclass(frozen=True)
class Launch:
    """How to start a checker. Texts with equal launches share a process."""

    command: tuple[str, ...]
    root: Path  # the folder whose files it reads
    environment: Mapping[str, str] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)  # LSP's initialization options
    settings: Mapping[str, Any] = field(default_factory=dict)  # its answer to every request for configuration
    real_root: Path = Path()  # the same as `root`, unless that lies in a mirror


class Provider(Protocol):
    """One thread at a time may use it. Every method may raise CheckerFailed."""

    def show(self, source: Source, others: Sequence[Source]) -> None:
        """The other methods are about `source`. `others` stand in for their files."""

    def files_changed(
        self, created: Sequence[Path], changed: Sequence[Path], gone: Sequence[Path]
    ) -> None: ...

    def diagnostics(self) -> list[Diagnostic]: ...

    def survey(self, sources: Sequence[Source]) -> Iterator[tuple[Path, Diagnostic]]:
        """The diagnostics of many saved files. Another text must be shown afterwards."""

    def names(self, diagnostic: Diagnostic, place: tuple[int, int]) -> list[str]:
        """Those that could stand at the place which the diagnostic blames."""

    def with_import(self, diagnostic: Diagnostic) -> list[str]:
        """The text again, once for each import that the checker offers against the diagnostic."""

    def close(self) -> None:
        """Any thread may call this."""


class Process:
    """A checker's process. It runs in an empty folder, so that nothing of the project passes for its own."""

    def __init__(self, launch: Launch, folder: tempfile.TemporaryDirectory[str] | None = None) -> None:
        self.name = Path(launch.command[0]).stem
        self._folder = folder or tempfile.TemporaryDirectory(prefix="caveat-", ignore_cleanup_errors=True)
        self._log, self._late = Path(self._folder.name, "log"), False
        with self._log.open("ab") as log:
            self._child = subprocess.Popen(
                launch.command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=self._folder.name,
                env=launch.environment,
            )
        assert self._child.stdin and self._child.stdout
        self.input, self.output = self._child.stdin, self._child.stdout

    @contextmanager
    def answering(self) -> Iterator[None]:
        """The process is ended if the block takes too long."""
        watchdog = Timer(SECONDS_TO_ANSWER, self._give_up)
        watchdog.daemon = True
        watchdog.start()
        try:
            yield
        finally:
            watchdog.cancel()
            with suppress(OSError):  # Checkers log what they are asked, and the file would grow for days.
                self._log.write_bytes(b"") if self._log.stat().st_size > 1_000_000 else None

    def reply_to(self, line: bytes) -> Iterator[bytes]:
        """For a process that reads a line and answers in lines. The caller knows which is the last."""
        with self.answering():
            try:
                self.input.write(line + b"\n")
                self.input.flush()
            except (OSError, ValueError) as error:
                raise self.failure() from error
            yield from iter(self.output.readline, b"")
        raise self.failure()

    def finish(self, should_stop: Callable[[], bool]) -> bool:
        """For a process that ends by itself. False if it is to stop before then."""
        while self._child.poll() is None and not should_stop():
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        return self._child.poll() is not None

    def _give_up(self) -> None:
        self._late = True
        self._kill()

    def failure(self) -> CheckerFailed:
        """For when its output has ended."""
        if self._late:
            return CheckerFailed(f"{self.name} did not answer within {SECONDS_TO_ANSWER:g} s", LATE)
        self._kill()
        said = self._log.read_text(errors="replace").splitlines() if self._log.exists() else []
        cause = next((line for line in said if "error" in line.lower()), "").strip()[:200]
        return CheckerFailed(
            f"{self.name} ended with status {self._child.returncode}" + f": {cause}" * bool(cause)
        )

    def _kill(self) -> None:
        if self._child.poll() is None:
            with suppress(psutil.NoSuchProcess):  # tsc is a script that starts the real program.
                for child in psutil.Process(self._child.pid).children(recursive=True):
                    with suppress(psutil.NoSuchProcess):
                        child.kill()
            self._child.kill()
        self._child.wait()

    def close(self) -> None:
        self._kill()
        with suppress(OSError):  # What it has not read is of no use now.
            self.input.close()
        self._folder.cleanup()

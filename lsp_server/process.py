"""The server as a process: nothing but the protocol on standard output, and no life after its client's."""

import contextlib
import io
import logging
import os
import re
import signal
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

import psutil
from lsprotocol import types

from caveat.core.model_pool import Loader
from caveat.core.storage import cache_folder, home
from caveat.lsp_server.handlers import register
from caveat.lsp_server.server import Server
from caveat.lsp_server.settings import Settings

_SECONDS_BETWEEN_LOOKS = 2


class _Input(io.BufferedReader):
    def readline(self, size: int | None = -1, /) -> bytes:
        """A header. pygls passes over a length that it cannot read, and then finds no message ever again."""
        header = super().readline(size)
        if header.lower().startswith(b"content-length") and not re.fullmatch(
            rb"Content-Length: \d{1,10}\r\n", header
        ):
            print(
                "caveat: the client sent a Content-Length header that is not valid",
                file=sys.stderr,
                flush=True,
            )
            _end(1)
        return header


def _private_streams() -> tuple[BinaryIO, BinaryIO]:
    """The client's pipes, moved out of reach of libraries and child processes."""
    streams = _Input(io.FileIO(os.dup(0))), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return streams


def _end(status: int) -> NoReturn:
    """At once: the model's thread may be in a download or a load that nothing can interrupt."""
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            child.kill()
    os._exit(status)


def _end_with(process_id: int) -> None:
    try:
        client = psutil.Process(process_id)
    except (psutil.Error, ValueError):
        return  # A client in another container gives a number that means nothing here.
    with contextlib.suppress(psutil.NoSuchProcess):
        while client.is_running() and client.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
    _end(1)


class _Process(Server):
    def begin(self, options: Any) -> None:
        super().begin(options)
        if self.process_id:
            threading.Thread(target=_end_with, args=(self.process_id,), daemon=True).start()

    def shutdown(self) -> None:
        """pygls calls this when standard input closes, and would wait here for its threads."""
        _end(1)


def _leave_the_workspace(flags: Settings) -> Settings:
    """Editors start the server in the workspace, where a folder named like the model would pass for it."""
    names = {key: name for key in ("model", "large_model", "detector") if (name := getattr(flags, key))}
    folders: dict[str, Any] = {
        key: str(Path(name).resolve()) for key, name in names.items() if Path(name).is_dir()
    }
    flags = replace(flags, **folders)
    os.environ.update(CAVEAT_HOME=str(home().resolve()), CAVEAT_CACHE=str(cache_folder()))
    os.chdir(Path(__file__).parent)
    return flags


def serve(flags: Settings, loader: Loader | None = None) -> NoReturn:
    stdin, stdout = _private_streams()
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("caveat").setLevel(logging.INFO)
    logging.getLogger("pygls").setLevel(logging.CRITICAL)  # It quotes whole messages, and so users' files.
    signal.signal(signal.SIGTERM, lambda *_: _end(1))

    server = _Process(_leave_the_workspace(flags), loader)
    register(server)
    server.feature(types.EXIT)(lambda was_shut_down: _end(0 if was_shut_down else 1))
    server.start_io(stdin, stdout)
    _end(1)

"""Read and write an agent's settings file, and keep its encoding, its mode and any link to it."""

import codecs
import json
import os
import stat
from pathlib import Path

from caveat.cli.agents.splicing import Unsupported
from caveat.core.storage import SHARED, write_atomically

_MARK = "\ufeff"
_MAX_BYTES = 1_000_000


def read_settings(path: Path) -> tuple[str, str, str]:
    """The byte-order mark, the text and the encoding. Bytes that are not valid survive as surrogates."""
    if not path.is_file() or path.stat().st_size > _MAX_BYTES:
        raise Unsupported("it is not an ordinary file of at most 1 MB")
    data = path.read_bytes()
    encoding = json.detect_encoding(data).removesuffix("-sig")  # YAML has the same rule.
    if encoding in ("utf-16", "utf-32"):
        encoding += "-le" if data.startswith(codecs.BOM_LE) else "-be"
    try:
        text = data.decode(encoding, "surrogateescape" if encoding == "utf-8" else "strict")
    except UnicodeError as error:
        raise Unsupported(f"it begins like {encoding}, but is not") from error
    return _MARK if text.startswith(_MARK) else "", text.removeprefix(_MARK), encoding


class SettingsFile:
    """A file that is missing reads as empty."""

    def __init__(self, path: Path, root: Path) -> None:
        self.path, self._root = Path(os.path.realpath(path)), root.resolve()
        # A cloned repository chooses where its links lead.
        if not self.path.is_relative_to(self._root) or ".git" in self.path.relative_to(self._root).parts:
            raise Unsupported(f"it links to {self.path}, which is not one of the project's files")
        self.exists = os.path.lexists(self.path)
        self._mark, self.text, self._encoding = read_settings(self.path) if self.exists else ("", "", "utf-8")

    def write(self, text: str) -> None:
        data = (self._mark + text).encode(self._encoding, "surrogateescape")
        if not self.exists:
            self.path.parent.mkdir(exist_ok=True)
            write_atomically(self.path, data, SHARED)
            return
        status = self.path.stat()
        if status.st_nlink > 1:
            raise Unsupported("it has a hard link, which replacing the file would break")
        write_atomically(self.path, data, stat.S_IMODE(status.st_mode))
        self.path.chmod(stat.S_IMODE(status.st_mode))  # The umask may have narrowed it.

    def delete(self, with_folder: bool) -> None:
        self.path.unlink()
        if with_folder and self.path.parent != self._root and not any(self.path.parent.iterdir()):
            self.path.parent.rmdir()

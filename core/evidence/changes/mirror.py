"""Show a checker another version of a project, in a temporary folder. The project itself is never written."""

import os
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from caveat.core.evidence.changes.change import Overlay
from caveat.core.evidence.providers.base import CheckerFailed


def _link(entry: os.DirEntry[str], link: Path) -> None:
    if sys.platform != "win32":
        link.symlink_to(entry.path)
    elif entry.is_dir():  # Windows allows symbolic links only to administrators.
        import _winapi

        _winapi.CreateJunction(entry.path, str(link))
    else:
        shutil.copyfile(entry.path, link)


def _fill(root: Path, mirror: Path, overlay: Overlay, sources: Iterable[Path]) -> None:
    folders = {root}
    for path in (*sources, *overlay):
        while (path := path.parent) not in folders:
            folders.add(path)
    own = defaultdict[Path, set[str]](set)
    for path in (*folders, *overlay, root / ".git"):
        own[path.parent].add(path.name)
    for folder in sorted(folders):
        (copy := mirror / folder.relative_to(root)).mkdir(exist_ok=True)
        for entry in list(os.scandir(folder)) if folder.is_dir() else ():
            if entry.name not in own[folder] and entry.name != "__pycache__":
                _link(entry, copy / entry.name)
    for path, text in overlay.items():
        if text is not None and path not in folders:
            (mirror / path.relative_to(root)).write_bytes(text.encode(errors="replace"))
    for folder in sorted({parent for path in overlay for parent in path.parents} & folders, reverse=True):
        if folder != root and not any((copy := mirror / folder.relative_to(root)).iterdir()):
            copy.rmdir()  # Python would take it for a package.
    (mirror / ".git").mkdir()  # It marks the root.


@contextmanager
def mirrored(root: Path, overlay: Overlay, sources: Iterable[Path]) -> Iterator[Path]:
    """The root of the version. It consists of links, but for the overlay's files and the sources' folders."""
    if not overlay:
        yield root
        return
    with tempfile.TemporaryDirectory(prefix="caveat-", ignore_cleanup_errors=True) as folder:
        mirror = Path(folder).resolve() / (root.name or "project")
        try:
            _fill(root, mirror, overlay, sources)
        except OSError as error:
            raise CheckerFailed(
                f"cannot lay out another version of {root} in {folder}: {error.strerror}"
            ) from error
        yield mirror

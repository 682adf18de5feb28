"""What a project says of itself: its dependencies, its Python version, and the folders that it imports from.

The files are searched for words and not parsed: they come in many dialects, and only excuse an import.
"""

import re
from collections.abc import Iterable
from pathlib import Path

from caveat.core.evidence.project import text_at

_SETTINGS = (
    "pyproject.toml",
    "pytest.ini",
    "setup.cfg",
    "tox.ini",
    "mypy.ini",
    "pyrefly.toml",
    "pyrightconfig.json",
)
_REQUIREMENTS = (
    *("pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "Pipfile", "environment.y*ml", "*.lock"),
    *("*requirements*.txt", "*requirements*.in", "*/requirements*.txt", "requirements/*.txt"),
)
_ROOTS = re.compile(
    r'^\s*"?(?:pythonpath|mypy_path|search[-_]path|extra-paths|extraPaths)"?\s*[=:]'
    r"(\s*\[[^\]]*|.*(?:\n[ \t]+\S.*)*)",
    re.MULTILINE,
)
_SCRIPT = re.compile(r"^# /// script\n(.*?)^# ///$", re.MULTILINE | re.DOTALL)
# Well-known modules whose distribution's name does not hold their own.
_DISTRIBUTIONS = {
    "pil": "pillow",
    "bs4": "beautifulsoup",
    "cv2": "opencv",
    "sklearn": "scikitlearn",
    "skimage": "scikitimage",
    "fitz": "pymupdf",
    "mysqldb": "mysqlclient",
    "pkgresources": "setuptools",
    "restframework": "djangorestframework",
    "mpltoolkits": "matplotlib",
    "win32api": "pywin32",
}


def import_roots(root: Path) -> list[Path]:
    """Such as pytest's `pythonpath`."""
    values = (value for name in _SETTINGS for value in _ROOTS.findall(text_at(root / name)))
    return [root / entry for value in values for entry in re.findall(r"[\w./-]+", value)]


def least_version(path: Path, root: Path) -> tuple[int, ...]:
    texts = (*_SCRIPT.findall(text_at(path)), text_at(root / "pyproject.toml"))
    found = (re.search(r"""requires-python\s*=\s*["'][>~=]=\s*3\.(\d+)""", text) for text in texts)
    pinned = re.match(r"3\.(\d+)", text_at(root / ".python-version"))
    return next(((3, int(match[1])) for match in (pinned, *found) if match), ())


def _plain(name: str) -> str:
    return re.sub(r"[-_.]", "", name.lower())


def is_declared(module: str, text: str, root: Path, installed: Iterable[Path]) -> bool:
    """Whether the script, its project, or the installed package around it asks for the module."""
    texts = [*_SCRIPT.findall(text), *(text_at(path) for name in _REQUIREMENTS for path in root.glob(name))]
    texts += re.findall(r"(?:pip|conda|mamba) install (.*)", text)
    if root.parent in installed:
        about = (text_at(path) for path in root.parent.glob("*.dist-info/METADATA"))
        texts += (line for text in about for line in re.findall(r"(?m)^Requires-Dist: \S+", text))
    name = _plain(module)
    # As yaml is from PyYAML, dateutil from python-dateutil, and google from google-cloud-storage.
    fitting = re.compile(rf"(?:py|python|django|flask)?{re.escape(_DISTRIBUTIONS.get(name, name))}")
    words = {word for text in texts for word in re.findall(r"[A-Za-z][\w.-]*", text)}
    return any(fitting.match(_plain(word)) for word in words)

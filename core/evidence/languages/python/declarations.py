"""What a project says of itself: its dependencies, its Python version, and the folders that it imports from.

TOML is parsed. Other files come in many dialects and only excuse an import, so they are searched for words.
"""

import re
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from packaging.specifiers import SpecifierSet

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
    *("setup.cfg", "setup.py", "tox.ini", "Pipfile", "environment.y*ml", "*.lock"),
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
    "djangofilters": "djangofilter",
    "attr": "attrs",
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


def _descriptions(text: str, root: Path) -> list[str]:
    """The TOML in a script's comments, and that of its project."""
    scripts = (re.sub(r"(?m)^# ?", "", block) for block in _SCRIPT.findall(text))
    return [*scripts, text_at(root / "pyproject.toml")]


def _dependencies(table: dict[str, object]) -> Iterator[str]:
    """Each tool has its own table for them. The project's own name counts too, since it may be installed."""
    for key, value in table.items():
        if re.search("depend|require|^name$|^packages$", key):
            yield str(value)
        elif isinstance(value, dict):
            yield from _dependencies(value)


def least_version(path: Path, root: Path) -> tuple[int, ...]:
    if pinned := re.match(r"3\.(\d+)", text_at(root / ".python-version")):
        return 3, int(pinned[1])
    for toml in _descriptions(text_at(path), root):
        with suppress(ValueError, TypeError, AttributeError, RecursionError):  # Then it names no version.
            table = tomllib.loads(toml)
            allowed = SpecifierSet(table.get("project", table).get("requires-python", ""))
            minors = [n for n in range(100) if f"3.{n}" in allowed or f"3.{n}.99" in allowed]
            if minors and minors[0]:
                return 3, minors[0]
    return ()


def plain_name(name: str) -> str:
    return re.sub(r"[-_.]", "", name.lower())


def provides(distribution: str, module: str, whole: bool = False) -> bool:
    """By their names, as PyYAML has yaml. Unless `whole`, google-cloud-storage has google too."""
    parts, name = re.split(r"[-_.]", distribution.lower()), plain_name(module)
    starts = ["".join(parts[:count]) for count in range(len(parts) if whole else 1, len(parts) + 1)]
    name = re.escape(_DISTRIBUTIONS.get(name, name))
    return any(
        re.fullmatch(rf"(?:py|python|django|flask)?{name}(?:py|python|\d)?", start) for start in starts
    )


def is_declared(module: str, text: str, root: Path, installed: Iterable[Path]) -> bool:
    """Whether the script, its project, or the installed package around it asks for the module."""
    texts = [text_at(path) for name in _REQUIREMENTS for path in root.glob(name)]
    for toml in _descriptions(text, root):
        try:
            texts += _dependencies(tomllib.loads(toml))
        except (tomllib.TOMLDecodeError, RecursionError):  # It may be in the middle of an edit.
            texts.append(toml)
    texts += re.findall(r"(?:pip|conda|mamba) install (.*)", text)
    if root.parent in installed:
        about = (text_at(path) for path in root.parent.glob("*.dist-info/METADATA"))
        texts += (line for text in about for line in re.findall(r"(?m)^Requires-Dist: \S+", text))
    return any(
        provides(word, module)
        for word in {word for text in texts for word in re.findall(r"[A-Za-z][\w.-]*", text)}
    )

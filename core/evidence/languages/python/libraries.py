"""The source of the installed packages that define a class, and of those that extend them."""

import re
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property, lru_cache
from pathlib import Path

from caveat.core.evidence.languages.python.uses import Use, has_use, stored_on, templates_in, uses_in
from caveat.core.evidence.project import text_at

_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
_BUNDLED = "pyrefly_bundled_"  # the folders of the checker's own stubs


class Package:
    def __init__(self, place: Path) -> None:
        self.mentions, self.attaches = cache(self._mentions), cache(self._attaches)
        paths = place.rglob("*.py") if place.is_dir() else place.parent.glob(f"{place.name}.py")
        self._files = [
            path.read_bytes() for path in paths if path.is_file() and "tests" not in path.parts[-3:]
        ]

    def _mentions(self, name: str) -> bool:
        word = re.compile(rb"\b%b\b" % name.encode())
        return any(name.encode() in data and word.search(data) for data in self._files)

    def _attaches(self, name: str, module: str = "") -> bool:
        """Whether it may give a member of this name to that module, or else to any other object."""
        word = name.encode()
        likely = re.compile(rb"""["']%b["']|\.%b\b *[=,:]""" % (word, word))  # This spares most parsing.
        texts = (
            data.decode(errors="replace") for data in self._files if word in data and likely.search(data)
        )
        if not module:
            return any(has_use(text, name, Use.STORED, Use.REGISTERED) for text in texts)
        stores = (word for text in texts for use, word in uses_in(text, name) if use == Use.STORED)
        return any(module in stored_on(word) or "module" in stored_on(word) for word in stores)

    def extends(self, base: str, name: str) -> bool:
        """Whether a file of its that names the class defines such a member."""
        texts = (data for data in self._files if name.encode() in data and base.encode() in data)
        return any(
            has_use(data.decode(errors="replace"), name, Use.MEMBER, Use.STORED_ON_SELF) for data in texts
        )

    @cached_property
    def templates(self) -> set[tuple[str, str]]:
        return {ends for data in self._files for ends in templates_in(data.decode(errors="replace"))}


@lru_cache(maxsize=48)
def _package(place: Path, installed_at: int) -> Package:
    return Package(place)


@lru_cache(maxsize=8)
def _dependents(site: Path, installed_at: int) -> dict[str, set[str]]:
    """For each module, the modules of the distributions that require its own."""
    from importlib.metadata import distributions  # Both are slow to import, and seldom needed.

    from packaging.utils import canonicalize_name

    modules, required = dict[str, set[str]](), dict[str, set[str]]()
    for one in distributions(path=[str(site)]):
        name = canonicalize_name(one.name or "")
        modules[name] = set(re.findall(r"(?m)^(\w+)(?:/__init__)?\.py,", one.read_text("RECORD") or ""))
        needs = (re.findall(r"^[\w.-]*", line)[0] for line in one.requires or () if "extra ==" not in line)
        required[name] = set(map(canonicalize_name, needs))
    return {
        module: {plugin for other, needs in required.items() if name in needs for plugin in modules[other]}
        for name, own in modules.items()
        for module in own
    }


def _bundle_of(path: Path) -> Path | None:
    return next((folder for folder in path.parents if folder.name.startswith(_BUNDLED)), None)


def is_standard(path: Path) -> bool:
    bundle = _bundle_of(path)
    return path.name == "builtins.pyi" or (bundle is not None and "third_party" not in bundle.name)


def package_name(path: Path) -> str | None:
    """Of the installed package that a file belongs to or describes. None for any other file."""
    top = _bundle_of(path) or next((one for one in path.parents if one.name.endswith("-packages")), None)
    if top is None or is_standard(path):
        return None
    return path.relative_to(top).parts[0].partition(".")[0].removesuffix("-stubs")


def packages_named(names: Iterable[str], installed: Sequence[Path], with_plugins: bool) -> Iterator[Package]:
    names = sorted(names)
    for site in installed if names else ():
        stamp = site.stat().st_mtime_ns
        yield from (_package(site / name, stamp) for name in names)
        if with_plugins:
            plugins = {plugin for name in names for plugin in _dependents(site, stamp).get(name, ())}
            yield from (_package(site / name, stamp) for name in sorted(plugins.difference(names)))


def _sources_of(stub: Path) -> list[str]:
    """Caveat's own Python has the standard library's."""
    bundle = _bundle_of(stub)
    source = (_STANDARD_LIBRARY / stub.relative_to(bundle) if bundle else stub).with_suffix(".py")
    bare = source.name.lstrip("_")
    return list(filter(None, map(text_at, (source, source.with_name(bare), source.with_name(f"_py{bare}")))))


def stub_omits(stub: Path, name: str) -> bool:
    """Stubs leave out private members."""
    texts = _sources_of(stub) if name.startswith("_") else [""]
    return not texts or any(re.search(rf"\b{name}\b", text) for text in texts)


def stub_omits_import(stub: Path, name: str) -> bool:
    """They also leave out what a module only imports, such as `base64.binascii`."""
    for text in _sources_of(stub):
        whole = (stub.with_name(f"{module}.pyi") for module in re.findall(r"(?m)^from (\w+) import \*", text))
        if re.search(rf"(?m)^import {name}$", text) or any(
            has_use(text_at(path), name, Use.GLOBAL) for path in whole
        ):
            return True
    return False


def star_import_gives(source: Path, name: str, depth: int = 3) -> bool:
    """Whether an installed module takes all of another that defines the name, directly or in turn."""
    site = next((one for one in source.parents if one.name.endswith("-packages")), source.parent)
    for dots, module in re.findall(r"(?m)^from (\.*)([\w.]*) import \*", text_at(source)) if depth else ():
        stem = (source.parents[len(dots) - 1] if dots else site).joinpath(*module.split("."))
        for path in (stem / "__init__.py", stem.with_suffix(".py")):
            if has_use(text_at(path), name, Use.GLOBAL) or star_import_gives(path, name, depth - 1):
                return True
    return False

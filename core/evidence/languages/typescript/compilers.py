"""Start the TypeScript that was found: the language server of version 7, or the service of an older one."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from caveat.core.evidence.languages.typescript import configuration
from caveat.core.evidence.languages.typescript.packages import object_in, workspace_sources
from caveat.core.evidence.project import own_repository, text_at
from caveat.core.evidence.providers.base import CheckerFailed, Diagnostic, Launch, Process, Provider, Source
from caveat.core.evidence.providers.lsp import LanguageServer
from caveat.core.files.programs import find_program
from caveat.core.requests import Origin

_SERVICE = str(Path(__file__).with_name("service.cjs"))
_CHECK_THIS = "// @ts-check\n"


def _package_of(program: str) -> tuple[Path, int] | None:
    """The folder and the major version of the TypeScript behind `tsc`, which is a link or a small script."""
    here = Path(program).parent
    for folder in (
        Path(program).resolve().parent.parent,
        here.parent / "typescript",
        here / "node_modules/typescript",
    ):
        manifest = object_in(text_at(folder / "package.json"))
        if manifest.get("name") == "typescript" and (major := re.match(r"\d+", str(manifest.get("version")))):
            return folder, int(major[0])
    return None


def configure(launch: Launch, path: Path, origin: Origin) -> Launch:
    """One process serves a repository. Left alone, the server would fetch type definitions with npm."""
    settings = {
        "disableAutomaticTypeAcquisition": True,
        "tsserver": {"automaticTypeAcquisition": {"enabled": False}},
    }
    environment = {**launch.environment, "npm_config_offline": "true", "npm_config_ignore_scripts": "true"}
    launch = replace(launch, root=own_repository(path) or launch.root, environment=environment)
    folder, major = _package_of(launch.command[0]) or (None, 7)
    if major >= 7:
        return replace(launch, settings=settings, options={"userPreferences": settings})
    if major < 5:
        raise CheckerFailed(
            f"TypeScript {major} is too old: install 5 or newer (npm install --global typescript)"
        )
    if (node := find_program("node", origin.real(launch.root), origin.trusted)) is None:
        raise CheckerFailed(f"TypeScript {major} needs node, which was not found")
    return replace(launch, command=(node, _SERVICE, str(folder)))


def prepare(source: Source, origin: Origin) -> tuple[str, str]:
    return (_CHECK_THIS if source.language == "javascript" else ""), re.sub(r"\A#!", "//", source.text)


class _Configs:
    """The restated configurations that a process has been given."""

    def __init__(self, root: Path, for_version_7: bool) -> None:
        self._root, self._for_version_7 = root, for_version_7
        self._around: dict[Path, list[Path]] = {}
        self._workspaces: dict[Path, dict[str, list[str]]] = {}
        self.texts: dict[Path, str | None] = {}

    def around(self, path: Path) -> list[Path]:
        """The nearest first."""
        if path.parent not in self._around:
            places = (folder / name for folder in path.parents for name in configuration.NAMES)
            self._around[path.parent] = list(filter(Path.is_file, places))
        return self._around[path.parent]

    def _workspace(self, config: Path) -> dict[str, list[str]]:
        folders = [folder for folder in config.parents if folder.is_relative_to(self._root)]
        self._workspaces |= {one: workspace_sources(one) for one in folders if one not in self._workspaces}
        return next(filter(None, map(self._workspaces.get, folders)), {})

    def new_for(self, path: Path) -> Iterator[tuple[Path, str]]:
        """Those that may govern the file, and have not been given yet."""
        for config in (waiting := [*self.around(path)]):
            if config not in self.texts:
                text = self.texts[config] = configuration.restated(
                    config, self._workspace(config), self._for_version_7
                )
                waiting += configuration.referenced(config)
                yield from [(config, text)] if text else ()


class Tsc(LanguageServer):
    def __init__(self, launch: Launch) -> None:
        super().__init__(launch)
        self._root, self._configs = launch.root, _Configs(launch.root, for_version_7=True)

    def _configure(self, path: Path) -> None:
        for config, text in self._configs.new_for(path):
            self._keep_open(Source(config, text, "json"))

    def show(self, source: Source, others: Sequence[Source]) -> None:
        self._configure(source.path)
        super().show(source, others)

    def files_changed(self, created: Sequence[Path], changed: Sequence[Path], gone: Sequence[Path]) -> None:
        if any(path.suffix == ".json" for path in (*created, *changed, *gone)):
            self._close_kept()
            self._configs = _Configs(self._root, for_version_7=True)
        super().files_changed(created, changed, gone)

    def survey(self, sources: Sequence[Source]) -> Iterator[tuple[Path, Diagnostic]]:
        """It answers for a file that is not open too, and much sooner."""
        for source in sources:
            self._configure(source.path)
        yield from super().survey([source for source in sources if source.text.startswith(_CHECK_THIS)])
        for source in (source for source in sources if not source.text.startswith(_CHECK_THIS)):
            self._turn_to(source)
            yield from ((source.path, found) for found in self.diagnostics())

    def is_in_a_project(self) -> bool:
        return bool(self._about("custom/projectInfo")["configFilePath"])


class Service:
    def __init__(self, launch: Launch) -> None:
        self._process, self._root = Process(launch), launch.root
        self._configs, self._source = _Configs(launch.root, for_version_7=False), Source(Path(), "", "")
        self._shown: dict[Path, str] = {}
        self._unsent: dict[Path, str | None] = {}
        self._reload = False

    def show(self, source: Source, others: Sequence[Source]) -> None:
        shown = {one.path: one.text for one in (*others, source)}
        self._unsent |= dict.fromkeys(self._shown.keys() - shown.keys())
        self._unsent |= {path: text for path, text in shown.items() if self._shown.get(path) != text}
        self._source, self._shown = source, shown

    def files_changed(self, created: Sequence[Path], changed: Sequence[Path], gone: Sequence[Path]) -> None:
        self._unsent |= {path: self._shown.get(path) for path in (*created, *changed, *gone)}
        if created or gone or any(path.suffix == ".json" for path in changed):
            self._configs, self._reload = _Configs(self._root, for_version_7=False), True

    def _ask(self, ask: str, *about: int) -> Any:
        path = self._source.path
        texts = self._unsent | dict(self._configs.new_for(path))
        question = {
            "ask": ask,
            "about": about,
            "name": path.as_posix(),
            "configs": [config.as_posix() for config in self._configs.around(path)],
            "texts": {place.as_posix(): text for place, text in texts.items()},
            "reload": self._reload,
        }
        self._unsent, self._reload = {}, False
        return json.loads(next(self._process.reply_to(json.dumps(question).encode())))

    def _index(self, units: int) -> int:
        return len(self._source.text.encode("utf-16-le")[: 2 * units].decode("utf-16-le", "ignore"))

    def _place(self, units: int) -> tuple[int, int]:
        before = self._source.text[: self._index(units)]
        return before.count("\n"), len(before.rpartition("\n")[2])

    def diagnostics(self) -> list[Diagnostic]:
        return [
            Diagnostic(str(code), message, self._place(start), self._place(end), (start, end, code))
            for code, message, start, end in self._ask("diagnostics")
        ]

    def survey(self, sources: Sequence[Source]) -> Iterator[tuple[Path, Diagnostic]]:
        """Each new text costs a new program, so those that differ from their files are given at once."""
        if sources:
            self.show(sources[0], [source for source in sources if source.text.startswith(_CHECK_THIS)])
        for self._source in sources:
            yield from ((self._source.path, found) for found in self.diagnostics())

    def names(self, diagnostic: Diagnostic, place: tuple[int, int]) -> list[str]:
        *above, line = self._source.text.split("\n")[: place[0] + 1]
        units = len("\n".join([*above, line[: place[1]]]).encode("utf-16-le")) // 2
        return sorted({name for name in self._ask("names", units) if re.fullmatch(r"[\w$]+", name)})

    def with_import(self, diagnostic: Diagnostic) -> list[str]:
        def edited(edits: list[tuple[int, int, str]]) -> str:
            text = self._source.text
            for start, end, new in sorted(edits, reverse=True):
                text = text[: self._index(start)] + new + text[self._index(end) :]
            return text

        return list(map(edited, self._ask("imports", *diagnostic.own)))

    def is_in_a_project(self) -> bool:
        return bool(self._ask("config"))

    def close(self) -> None:
        self._process.close()


def provider(launch: Launch) -> Provider:
    return Service(launch) if _SERVICE in launch.command else Tsc(launch)

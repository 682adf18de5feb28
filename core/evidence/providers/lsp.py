"""A checker that is a language server."""

import logging
import os
import re
import tempfile
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from pylsp_jsonrpc.endpoint import Endpoint
from pylsp_jsonrpc.exceptions import JsonRpcException
from pylsp_jsonrpc.streams import JsonRpcStreamReader, JsonRpcStreamWriter

from caveat.core.evidence.providers.base import CheckerFailed, Diagnostic, Launch, Process, Source

logging.getLogger("pylsp_jsonrpc").setLevel(logging.CRITICAL)  # It quotes messages, and so users' files.

_CAPABILITIES = {
    "workspace": {"workspaceFolders": True, "didChangeWatchedFiles": {"dynamicRegistration": True}},
    "textDocument": {
        "diagnostic": {},
        "publishDiagnostics": {"versionSupport": True, "categorySupport": True},
        "codeAction": {"codeActionLiteralSupport": {"codeActionKind": {"valueSet": ["quickfix"]}}},
    },
}
_NO_NAMES = (1, 14, 15)  # the kinds of completion for text, keywords and snippets
_WARNING = 2
_ASK_AGAIN = (-32800, -32801, -32802)  # The server dropped the request, because something changed meanwhile.
_INTERNAL_ERROR = -32603
_TRIES = 5
_IDENTIFIER = re.compile(r"[^\W\d][\w$]*|\$[\w$]*")


@dataclass(frozen=True)
class Location:
    path: Path
    row: int
    column: int  # in UTF-16 units, as the server gave it


def _path(uri: str) -> Path:
    return Path(url2pathname(urlsplit(uri).path))


def _column(line: str, units: int) -> int:
    return len(line.encode("utf-16-le")[: 2 * units].decode("utf-16-le", "ignore"))


def _listed(answer: Any) -> list[Any]:
    return answer if isinstance(answer, list) else [answer] if answer else []


def _location(given: dict[str, Any]) -> Location:
    start = given.get("selectionRange", given["range"])["start"]
    return Location(_path(given["uri"]), start["line"], start["character"])


class LanguageServer:
    pulls = False  # It answers `textDocument/diagnostic`, whether or not it says so.

    def __init__(self, launch: Launch, folder: tempfile.TemporaryDirectory[str] | None = None) -> None:
        self._process, self._ended = Process(launch, folder), Future[None]()
        self._open: dict[Path, str] = {}
        self._kept: set[Path] = set()  # those of them that stay open
        self._supertypes: dict[Location, list[Location]] = {}
        self._path, self._lines, self._version = Path(), [""], 0
        self._pushed = Future[list[Any]]()
        handlers = {
            "workspace/configuration": lambda asked: [launch.settings] * len(asked["items"]),
            "client/registerCapability": lambda _: None,
            "textDocument/publishDiagnostics": self._receive,
        }
        self._endpoint = Endpoint(handlers, JsonRpcStreamWriter(self._process.input).write)
        threading.Thread(target=self._listen, name="checker", daemon=True).start()
        workspace = _CAPABILITIES["workspace"] | {"configuration": bool(launch.settings)}
        greeting = {
            "processId": os.getpid(),
            "rootUri": launch.root.as_uri(),
            "workspaceFolders": [{"uri": launch.root.as_uri(), "name": "project"}],
            "initializationOptions": launch.options,
            "capabilities": _CAPABILITIES | {"workspace": workspace},
        }
        try:
            self.pulls |= "diagnosticProvider" in self._request("initialize", greeting)["capabilities"]
        except CheckerFailed:
            self.close()
            raise
        self._endpoint.notify("initialized", {})
        if launch.settings:
            self._endpoint.notify(
                "workspace/didChangeConfiguration", {"settings": {"js/ts": launch.settings}}
            )

    def _listen(self) -> None:
        try:
            with self._process.output:
                JsonRpcStreamReader(self._process.output).listen(self._consume)
        finally:
            self._ended.set_result(None)

    def _consume(self, message: dict[str, Any]) -> None:
        if error := message.get("error"):  # gopls gives the code 0, which the library cannot take.
            error["code"] = error.get("code") or _INTERNAL_ERROR
        self._endpoint.consume(message)

    def _receive(self, params: dict[str, Any]) -> None:
        current = _path(params["uri"]) == self._path and params.get("version") in (None, self._version)
        if current and not self._pushed.done():
            self._pushed.set_result(params["diagnostics"])

    def _result(self, answer: Future[Any]) -> Any:
        with self._process.answering():
            wait([answer, self._ended], return_when=FIRST_COMPLETED)
        if not answer.done():
            raise self._process.failure()
        return answer.result()

    def _request(self, method: str, params: dict[str, Any], tries: int = _TRIES) -> Any:
        try:
            return self._result(self._endpoint.request(method, params))
        except JsonRpcException as error:
            if error.code in _ASK_AGAIN and tries > 1:
                return self._request(method, params, tries - 1)
            raise CheckerFailed(f"{self._process.name} refused: {str(error.message)[:200]}") from error

    def _about(self, method: str, **params: Any) -> Any:
        method = method if "/" in method else f"textDocument/{method}"
        return self._request(method, {"textDocument": {"uri": self._path.as_uri()}, **params})

    def _at(self, method: str, place: tuple[int, int]) -> Any:
        units = len(self._lines[place[0]][: place[1]].encode("utf-16-le")) // 2
        return self._about(method, position={"line": place[0], "character": units})

    def _place(self, position: dict[str, int]) -> tuple[int, int]:
        if position["line"] >= len(self._lines):
            return len(self._lines) - 1, len(self._lines[-1])
        return position["line"], _column(self._lines[position["line"]], position["character"])

    def _send(self, source: Source) -> None:
        self._version += 1
        document = {"uri": source.path.as_uri(), "version": self._version}
        if source.path in self._open:
            change = {"textDocument": document, "contentChanges": [{"text": source.text}]}
            # The other two keys are clangd's, which would say nothing if the diagnostics stayed the same.
            self._endpoint.notify(
                "textDocument/didChange", change | {"wantDiagnostics": True, "forceRebuild": True}
            )
        else:
            document |= {"languageId": source.language, "text": source.text}
            self._endpoint.notify("textDocument/didOpen", {"textDocument": document})
        self._open[source.path] = source.text

    def _close(self, path: Path) -> None:
        self._endpoint.notify("textDocument/didClose", {"textDocument": {"uri": path.as_uri()}})
        del self._open[path]

    def _keep_open(self, source: Source) -> None:
        self._kept.add(source.path)
        self._send(source)

    def _close_kept(self) -> None:
        while self._kept:
            self._close(self._kept.pop())

    def _turn_to(self, source: Source) -> None:
        self._path, self._lines = source.path, source.text.split("\n")

    def show(self, source: Source, others: Sequence[Source]) -> None:
        for path in self._open.keys() - self._kept - {shown.path for shown in (source, *others)}:
            self._close(path)
        for other in others:
            if self._open.get(other.path) != other.text:
                self._send(other)
        self._turn_to(source)
        if self._open.get(source.path) != source.text or not self.pulls:
            self._version += 1  # What was pushed until now is about another text.
            self._pushed = Future()
            self._send(source)

    def files_changed(self, created: Sequence[Path], changed: Sequence[Path], gone: Sequence[Path]) -> None:
        self._supertypes.clear()
        kinds = enumerate((created, changed, gone), 1)
        changes = [{"uri": path.as_uri(), "type": kind} for kind, paths in kinds for path in paths]
        self._endpoint.notify("workspace/didChangeWatchedFiles", {"changes": changes})

    def diagnostics(self) -> list[Diagnostic]:
        given = self._about("diagnostic")["items"] if self.pulls else self._result(self._pushed)
        return [
            Diagnostic(
                str(item.get("code") or item.get("source", "")),
                item["message"],
                self._place(item["range"]["start"]),
                self._place(item["range"]["end"]),
                item,
            )
            for item in given
            if item.get("severity", 1) <= _WARNING
        ]

    def survey(self, sources: Sequence[Source]) -> Iterator[tuple[Path, Diagnostic]]:
        for source in sources:
            self.show(source, ())
            yield from ((source.path, found) for found in self.diagnostics())

    def names(self, diagnostic: Diagnostic, place: tuple[int, int]) -> list[str]:
        answer = self._at("completion", place)
        items = answer["items"] if isinstance(answer, dict) else answer or []
        labels = (item["label"] for item in items if item.get("kind") not in _NO_NAMES)
        return sorted({found[0] for label in labels if (found := _IDENTIFIER.search(label))})

    def with_import(self, diagnostic: Diagnostic) -> list[str]:
        context = {"diagnostics": [diagnostic.own], "only": ["quickfix"]}
        actions = _listed(self._about("codeAction", range=diagnostic.own["range"], context=context))
        offered = (action for action in actions if re.search(r"(?i)\b(import|include)\b", action["title"]))
        return [self._edited(action["edit"]) for action in offered if "edit" in action]

    def _edited(self, edit: dict[str, Any]) -> str:
        changes = edit.get("changes") or {
            change["textDocument"]["uri"]: change["edits"] for change in edit.get("documentChanges", ())
        }
        edits = [part for uri, parts in changes.items() if _path(uri) == self._path for part in parts]

        def offset(part: dict[str, Any], side: str) -> int:
            row, column = self._place(part["range"][side])
            return sum(map(len, self._lines[:row])) + row + column

        text = "\n".join(self._lines)
        for part in reversed(sorted(edits, key=lambda part: offset(part, "start"))):  # noqa: C413  Ties turn too.
            text = text[: offset(part, "start")] + part["newText"] + text[offset(part, "end") :]
        return text

    def definitions(self, place: tuple[int, int], of_type: bool = False) -> list[Location]:
        return list(map(_location, _listed(self._at("typeDefinition" if of_type else "definition", place))))

    def hover(self, place: tuple[int, int]) -> str:
        return str((self._at("hover", place) or {}).get("contents", {}).get("value", ""))

    def supertypes(self, name: str, place: Location, source: Source) -> list[Location]:
        """Of the class whose name stands there. The server answers only for a file that is open."""
        if place in self._supertypes and source.path not in self._open:
            return self._supertypes[place]
        position, borrowed = {"line": place.row, "character": place.column}, source.path not in self._open
        span = {"start": position, "end": position | {"character": place.column + len(name)}}
        item = {"name": name, "kind": 5, "uri": place.path.as_uri(), "range": span, "selectionRange": span}
        if borrowed:
            self._send(source)
        found = list(map(_location, _listed(self._request("typeHierarchy/supertypes", {"item": item}))))
        if borrowed:
            self._close(source.path)
            self._supertypes[place] = found
        return found

    def parameters(self, place: tuple[int, int]) -> list[list[str]]:
        """For each signature of the call around the place, each parameter as it is written."""
        signatures = (self._at("signatureHelp", place) or {}).get("signatures", [])
        return [[str(part["label"]) for part in signature.get("parameters", [])] for signature in signatures]

    def close(self) -> None:
        self._process.close()

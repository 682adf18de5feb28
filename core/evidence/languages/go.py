"""Go, with gopls."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from caveat.core.evidence.check_context import CheckContext, RawDiagnostics, Skipped, as_reported
from caveat.core.evidence.project import text_at
from caveat.core.evidence.providers.base import CheckerFailed, Diagnostic, Launch
from caveat.core.evidence.providers.lsp import LanguageServer
from caveat.core.records import IMPORTS, NAME_KINDS, NAMES, UNKNOWN_ATTRIBUTE, UNKNOWN_MODULE, Finding
from caveat.core.requests import Origin

# Each of these would let `go list` reach the network, or start a program that the project names.
_OFFLINE = {
    "GOPROXY": "off",
    "GONOPROXY": "none",
    "GOSUMDB": "off",
    "GOTOOLCHAIN": "local",
    "CGO_ENABLED": "0",
    "GOPACKAGESDRIVER": "off",
}
_CGO = 'import "C"'
_OPTIONS = {
    "pullDiagnostics": True,
    "deepCompletion": False,
    "experimentalPostfixCompletions": False,
    "completionBudget": "0s",
    "staticcheck": False,
}


def configure(launch: Launch, path: Path, origin: Origin) -> Launch:
    flags = f"{launch.environment.get('GOFLAGS', '')} -buildvcs=false".strip()
    return replace(launch, environment={**launch.environment, **_OFFLINE, "GOFLAGS": flags}, options=_OPTIONS)


class Gopls(LanguageServer):
    def diagnostics(self) -> list[Diagnostic]:
        try:
            return super().diagnostics()
        except CheckerFailed as failure:
            if "no package metadata" not in str(failure):
                raise
            cause = "it cannot load the file: run `go mod download`, or see the file's build tags"
            return [Diagnostic("go list", cause, (0, 0), (0, 0))]


def _unknown_module(case: CheckContext, finding: Finding) -> Finding | Skipped:
    name = next(iter(re.findall(r'"([^"]*)"', case.lines[finding.row][finding.start :])), "")
    module_file = text_at(case.project.root / "go.mod")
    required = re.findall(r"^\s*(?:require\s+)?(\S+) v\d", module_file, re.MULTILINE)
    if any(f"{name}/".startswith(f"{module}/") for module in required):
        return Skipped(IMPORTS, f"{name} is required by go.mod but not downloaded")
    if not module_file and "." in name.partition("/")[0]:
        return Skipped(IMPORTS, f"there is no go.mod to find {name} by")
    return replace(finding, message=f"there is no package named '{name}'")


def _is_in_a_cgo_file(case: CheckContext, name: str) -> bool:
    """In the project, or in a package that the text imports. gopls leaves such files out."""
    assert isinstance(case.provider, LanguageServer)
    top = takewhile(lambda line: not line.startswith(("func ", "type ", "var ")), case.lines)
    imports = [
        (row, line.index('"') + 1)
        for row, line in enumerate(top)
        if re.fullmatch(r'[^/]*"[^"]*\.[^"]*/.*"', line)
    ]
    folders = {found.path.parent for place in imports for found in case.provider.definitions(place)}
    texts = [text for _, text in case.texts_with(_CGO)]
    texts += (text_at(path) for folder in folders for path in folder.glob("*.go"))
    return bool(name) and any(_CGO in text and re.search(rf"\b{re.escape(name)}\b", text) for text in texts)


def judge(case: CheckContext, suspects: RawDiagnostics) -> Iterator[Finding | Skipped]:
    for diagnostic in case.diagnostics:
        if diagnostic.code == "syntax":
            yield from as_reported(case, [pair for pair in suspects if pair[1] == diagnostic])
            yield Skipped(
                NAMES, f"gopls reads no names past a syntax error, as on line {diagnostic.start[0] + 1}"
            )
            return
        if diagnostic.code == "go list" and not diagnostic.message.startswith(("no required", "package ")):
            yield Skipped(NAMES, f"gopls: {case.quoted(diagnostic)}")
            return
    broken = any(diagnostic.code == "BrokenImport" for diagnostic in case.diagnostics)
    uses_c = any(path.parent == case.source.path.parent for path, _ in case.texts_with(_CGO))
    for kind, diagnostic in suspects:
        name, is_removed = case.last_word(diagnostic)[2], case.was_removed(diagnostic)
        if uses_c and not is_removed:
            yield Skipped(NAMES, "its package uses cgo, which would run a C compiler")
        elif kind == UNKNOWN_MODULE:
            yield _unknown_module(case, case.finding(kind, diagnostic))
        elif kind not in NAME_KINDS:
            yield case.complaint(kind, diagnostic, certain=not broken)
        elif is_removed:
            yield case.finding(kind, diagnostic)
        elif broken and case.is_used_elsewhere(name):
            yield Skipped(IMPORTS, "it imports a package that gopls cannot find, whose names are unknown")
        elif kind == UNKNOWN_ATTRIBUTE and _is_in_a_cgo_file(case, name):
            yield Skipped(IMPORTS, f"{name} is in a file that uses cgo, which would run a C compiler")
        else:
            yield case.finding(kind, diagnostic)

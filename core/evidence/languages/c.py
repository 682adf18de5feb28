"""C and C++, with clangd."""

from collections.abc import Iterator

from caveat.core.evidence.check_context import CheckContext, RawDiagnostics, Skipped
from caveat.core.evidence.project import nearest
from caveat.core.records import IMPORTS, NAME_KINDS, NAMES, UNDEFINED_NAME, Finding

FLAG_FILES = ("compile_commands.json", "build/compile_commands.json", "compile_flags.txt")
_HEADERS = (".h", ".hh", ".hpp", ".hxx")


def judge(case: CheckContext, suspects: RawDiagnostics) -> Iterator[Finding | Skipped]:
    for diagnostic in case.diagnostics:
        if diagnostic.code.startswith(
            ("pp_file_not_found", "fatal_too_many_errors", "drv_", "pp_hash_error")
        ):
            cause = case.quoted(diagnostic)
            yield Skipped(NAMES, f"clangd: {cause}; a compile_commands.json would give it the build's flags")
            return
    path = case.source.path
    guessing = nearest(path, FLAG_FILES) is None
    for kind, diagnostic in suspects:
        name = case.last_word(diagnostic)[2]
        # The build may define a macro, and a header may rely on what is included before it.
        elsewhere = path.suffix in _HEADERS or (guessing and name.isupper())
        if kind == UNDEFINED_NAME and elsewhere and case.is_used_elsewhere(name):
            yield Skipped(IMPORTS, f"clangd does not see where {name} comes from, which other files use too")
        elif kind in NAME_KINDS:  # Without the build's macros, much working code does not parse.
            yield case.finding(kind, diagnostic)

"""The table of languages: how each is recognised, and what its comments and strings look like."""

import importlib
import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import PurePath

import tree_sitter


@dataclass(frozen=True)
class Language:
    name: str
    suffixes: str = ""
    grammar: str | None = None  # "module.function" of the tree-sitter wheel
    line_comment: str | None = None
    block_comment: tuple[str, str] | None = None
    quotes: tuple[str, ...] = ('"',)  # strings that end with their line
    long_quotes: tuple[str, ...] = ()  # strings that may span lines
    literals: str | None = None  # a pattern for other literals, whose quotes and brackets mean nothing
    imports: str | None = None  # a pattern for the start of an import
    offside: bool = False  # indentation makes the blocks
    prose: bool = False

    @property
    def comment_openers(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.line_comment, *(self.block_comment or ())[:1])))

    @property
    def is_code(self) -> bool:
        """Whether it is a known language of programs, and not one of prose or data."""
        return bool(self.suffixes) and not self.prose and self.name not in ("css", "yaml", "toml")


_CHARACTER = r"'(?:\\[^\n][^'\n]{0,8}|[^\\'\n])'"
_REGEX = (
    r"(?:(?<=[=(,:!&|?;\[])|(?<=return)|(?<==>)|^)[ \t]*/(?![*/>])(?:\\.|\[(?:\\.|[^\]\\\n])*\]|[^/\\\[\n])+/"
)
_BRACES = Language("", line_comment="//", block_comment=("/*", "*/"), literals=_CHARACTER)
_SCRIPT = replace(
    _BRACES,
    quotes=('"', "'"),
    long_quotes=("`",),
    literals=_REGEX,
    imports=r"import\b|(?:const|let|var) .*= require\(",
)
_HASH = Language("", line_comment="#", quotes=('"', "'"))

_TABLE = (
    replace(
        _HASH,
        name="python",
        suffixes=".py .pyi .pyw",
        grammar="tree_sitter_python.language",
        long_quotes=('"""', "'''"),
        imports=r"import \w|from [\w.]+ import\b",
        offside=True,
    ),
    replace(
        _BRACES,
        name="java",
        suffixes=".java",
        grammar="tree_sitter_java.language",
        long_quotes=('"""',),
        imports=r"(?:package|import) \w",
    ),
    replace(
        _SCRIPT, name="javascript", suffixes=".js .mjs .cjs .jsx", grammar="tree_sitter_javascript.language"
    ),
    replace(
        _SCRIPT,
        name="typescript",
        suffixes=".ts .mts .cts",
        grammar="tree_sitter_typescript.language_typescript",
    ),
    replace(_SCRIPT, name="typescriptreact", suffixes=".tsx", grammar="tree_sitter_typescript.language_tsx"),
    replace(
        _BRACES,
        name="go",
        suffixes=".go",
        grammar="tree_sitter_go.language",
        literals=_CHARACTER + r"|`[^`]*`",
        long_quotes=("`",),
        imports=r"(?:package|import)\b",
    ),
    replace(
        _BRACES,
        name="rust",
        suffixes=".rs",
        grammar="tree_sitter_rust.language",
        quotes=(),
        long_quotes=('"',),
        literals=_CHARACTER + r'|\bb?r(?P<hashes>#*)"[\s\S]*?"(?P=hashes)',
        imports=r"(?:pub )?use \w",
    ),
    replace(_BRACES, name="c", suffixes=".c", grammar="tree_sitter_c.language", imports=r"#\s*include\b"),
    replace(
        _BRACES,
        name="cpp",
        suffixes=".cc .cpp .cxx .h .hh .hpp .hxx .cu",
        grammar="tree_sitter_cpp.language",
        literals=_CHARACTER + r'|\bR"(?P<tag>\w*)\([\s\S]*?\)(?P=tag)"',
        imports=r"#\s*include\b|using \w",
    ),
    replace(_BRACES, name="csharp", suffixes=".cs", imports=r"using \w"),
    replace(_BRACES, name="kotlin", suffixes=".kt .kts", long_quotes=('"""',), imports=r"import \w"),
    replace(_BRACES, name="scala", suffixes=".scala", long_quotes=('"""',), imports=r"import \w"),
    replace(_BRACES, name="swift", suffixes=".swift", long_quotes=('"""',), imports=r"import \w"),
    replace(_BRACES, name="zig", suffixes=".zig"),
    replace(_BRACES, name="dart", suffixes=".dart", quotes=('"', "'"), imports=r"import "),
    replace(_BRACES, name="php", suffixes=".php", quotes=('"', "'"), imports=r"use \w"),
    replace(_BRACES, name="css", suffixes=".css", line_comment=None, quotes=('"', "'")),
    replace(_HASH, name="ruby", suffixes=".rb", imports=r"require"),
    replace(_HASH, name="shellscript", suffixes=".sh .bash .zsh", literals=r"\$\{?#"),
    replace(_HASH, name="perl", suffixes=".pl .pm", literals=r"\$#"),
    replace(_HASH, name="r", suffixes=".r"),
    replace(_HASH, name="yaml", suffixes=".yaml .yml", offside=True),
    replace(_HASH, name="toml", suffixes=".toml", long_quotes=('"""', "'''")),
    replace(_SCRIPT, name="vue", suffixes=".vue"),
    replace(_SCRIPT, name="svelte", suffixes=".svelte"),
    replace(_SCRIPT, name="astro", suffixes=".astro"),
    replace(_BRACES, name="groovy", suffixes=".groovy .gradle", quotes=('"', "'")),
    replace(_BRACES, name="objective-c", suffixes=".m .mm"),
    replace(_BRACES, name="solidity", suffixes=".sol"),
    replace(_HASH, name="elixir", suffixes=".ex .exs", long_quotes=('"""',)),
    replace(_HASH, name="julia", suffixes=".jl", quotes=('"',), long_quotes=('"""',)),
    replace(_HASH, name="powershell", suffixes=".ps1 .psm1"),
    Language("clojure", ".clj .cljs .cljc", line_comment=";"),
    Language("erlang", ".erl .hrl", line_comment="%"),
    Language("fsharp", ".fs .fsx", line_comment="//", offside=True),
    Language("ocaml", ".ml .mli"),
    Language("lua", ".lua", line_comment="--", block_comment=("--[[", "]]"), quotes=('"', "'")),
    Language("sql", ".sql", line_comment="--", block_comment=("/*", "*/"), quotes=('"', "'")),
    Language("haskell", ".hs", line_comment="--", block_comment=("{-", "-}"), offside=True),
    Language("html", ".html .htm .xml", block_comment=("<!--", "-->"), prose=True),
    Language("markdown", ".md .markdown .mdx", quotes=(), prose=True),
    Language("plaintext", ".txt .rst .tex .adoc", quotes=(), prose=True),
)
_BY_NAME = {language.name: language for language in _TABLE}
_BY_SUFFIX = {suffix: language for language in _TABLE for suffix in language.suffixes.split()}
_ALIASES = {
    "javascriptreact": "javascript",
    "tsx": "typescriptreact",
    "sh": "shellscript",
    "bash": "shellscript",
    "text": "plaintext",
    "cs": "csharp",
    "c++": "cpp",
}
_SHEBANG = re.compile(r"#![^\n]*\b(python|node|bash|zsh|sh|ruby|perl|uv run)")


def named(name: str) -> Language:
    """The language with this LSP identifier. One that is not in the table goes by indentation alone."""
    name = name.lower()
    return _BY_NAME.get(_ALIASES.get(name, name)) or Language(name)


def of_file(path: PurePath, text: str = "") -> Language:
    if language := _BY_SUFFIX.get(path.suffix.lower()):
        return language
    if shebang := _SHEBANG.match(text):
        return named({"node": "javascript", "zsh": "sh", "uv run": "python"}.get(shebang[1], shebang[1]))
    return Language(path.suffix.lstrip(".").lower() or "unknown")


@cache
def grammar(language: Language) -> tree_sitter.Language | None:
    if language.grammar is None:
        return None
    module, function = language.grammar.split(".")
    return tree_sitter.Language(getattr(importlib.import_module(module), function)())

"""The table of checkers. A code that is not mapped is about style, or about the checker's own limits."""

from caveat.core.evidence.check_context import Checker
from caveat.core.evidence.languages import c, go, java
from caveat.core.evidence.languages.python import findings, imports, ipython, pyrefly
from caveat.core.evidence.languages.typescript import compilers
from caveat.core.evidence.languages.typescript import findings as typescript
from caveat.core.evidence.providers.javac import Javac
from caveat.core.records import (
    BAD_ARGUMENTS,
    COMPILE_ERROR,
    DUPLICATE,
    MISSING_AWAIT,
    SYNTAX,
    TYPE_ERROR,
    UNDEFINED_NAME,
    UNKNOWN_ATTRIBUTE,
    UNKNOWN_MODULE,
)

CHECKERS = (
    Checker(
        "pyrefly",
        ("python",),
        (pyrefly.program(), "lsp", "--indexing-mode", "none", "--threads", "1"),
        "install Caveat again",
        ("pyproject.toml", "setup.py", "setup.cfg"),
        {
            SYNTAX: "parse-error",
            UNDEFINED_NAME: "unknown-name",
            UNKNOWN_ATTRIBUTE: "missing-attribute|missing-module-attribute|not-callable",
            UNKNOWN_MODULE: "missing-import|missing-source-for-stubs",
            BAD_ARGUMENTS: "missing-argument|bad-argument-count|unexpected-keyword|no-matching-overload"
            "|bad-keyword-argument|unexpected-positional-argument",
            MISSING_AWAIT: "unused-coroutine",
            COMPILE_ERROR: "invalid-syntax",
            TYPE_ERROR: "bad-(argument-type|assignment|return|index|typed-dict-key|unpacking|instantiation"
            "|override|context-manager|dunder-all|raise|class-definition)|not-(iterable|async)|unsupported-operation|unbound-name"
            "|missing-attribute-patch-target|read-only|regex|invalid-format-spec|division-by-zero",
        },
        pyrefly.configure,
        pyrefly.Pyrefly,
        ipython.prepare,
        findings.judge,
        imports.with_import,
        rereads_late=True,
        batch=pyrefly.batch,
    ),
    Checker(
        "tsc",
        ("typescript", "typescriptreact", "javascript"),
        ("tsc", "--lsp", "--stdio"),
        "install TypeScript 5 or newer (npm install --global typescript)",
        ("tsconfig.json", "jsconfig.json", "package.json"),
        {
            # Options and spellings that later versions have dropped, and paths that Caveat has restated.
            "": r"1540|2880|5\d{3}|6(?!133|19[268])\d{3}|8\d{3}",
            UNKNOWN_ATTRIBUTE: "2339|2551|2353|2561|2305|2724|2614|2576|2694|1192|2613",
            SYNTAX: r"1(?!108|308)[01]\d\d|143[45]|170\d\d",
            UNDEFINED_NAME: "2304|2552|2662|2663|18004",
            UNKNOWN_MODULE: "2307",
            BAD_ARGUMENTS: "2554|2555",
            MISSING_AWAIT: "2801",
            DUPLICATE: "2300|2323|2393|2440|2451|2528",
            COMPILE_ERROR: r"1\d{3}|6\d{3}|2355|2366|2391|2578",
            TYPE_ERROR: r"\d+",
        },
        compilers.configure,
        compilers.provider,
        compilers.prepare,
        typescript.judge,
    ),
    Checker(
        "gopls",
        ("go",),
        ("gopls",),
        "install Go and gopls (go install golang.org/x/tools/gopls@latest)",
        ("go.mod",),
        {
            SYNTAX: "syntax",
            UNDEFINED_NAME: "UndeclaredName",
            UNKNOWN_ATTRIBUTE: "MissingFieldOrMethod|MissingLitField|UndeclaredImportedName",
            UNKNOWN_MODULE: "BrokenImport",
            BAD_ARGUMENTS: "WrongArgCount",
            DUPLICATE: "Duplicate.*",
            COMPILE_ERROR: "Unused.*|Missing(Return|Init.*)|NoNewVar",
            TYPE_ERROR: "[A-Z][a-z]+[A-Z].*",  # Only the compiler's codes are spelt so.
        },
        go.configure,
        go.Gopls,
        judge=go.judge,
        needs=("go",),
    ),
    Checker(
        "javac",
        ("java",),
        ("java",),
        "install a JDK, version 11 or newer",
        java.BUILD_FILES,
        {
            SYNTAX: r"(expected|illegal.start|illegal.char|not.stmt|premature|unclosed|\w+.without).*",
            UNDEFINED_NAME: r"cant\.resolve.*|doesnt\.exist",
            BAD_ARGUMENTS: r"cant\.apply\.symbols?",
            DUPLICATE: r"already\.defined.*|duplicate\..*",
            TYPE_ERROR: r"prob\.found\.req|operator\.cant.*|.*does\.not\.override.*|override\..*",
            COMPILE_ERROR: r"(?!old$|incomplete$|class\.public|cant\.access).*",
        },
        java.configure,
        Javac,
        judge=java.judge,
        imports=java.imports,
        needs=("javac",),
    ),
    Checker(
        "clangd",
        ("c", "cpp"),
        # It runs no compiler without --query-driver, and reads no project's .clangd.
        (
            "clangd",
            "--background-index=false",
            "--enable-config=false",
            "--pch-storage=memory",
            "--log=error",
        ),
        "install clangd",
        c.FLAG_FILES,
        {
            SYNTAX: "expected.*|extraneous.*",
            UNDEFINED_NAME: r"(undeclared_var_use|unknown_typename|-Wimplicit-function-declaration).*",
            UNKNOWN_ATTRIBUTE: "no_member.*",
            BAD_ARGUMENTS: "typecheck_call_too_(few|many)_args.*",
        },
        judge=c.judge,
    ),
    Checker(
        "rust-analyzer",
        ("rust",),
        (),
        "Rust's tools run build scripts, so name one in the setting `checkers` or with --checker",
        ("Cargo.toml",),
        {
            SYNTAX: "syntax-error",
            UNDEFINED_NAME: "E0425",
            UNKNOWN_ATTRIBUTE: "E0599|E0609|E0559|E0560",
            UNKNOWN_MODULE: "E0432|E0433",
            BAD_ARGUMENTS: "E0061|E0107",
        },
    ),
)


def checker_for(language: str) -> Checker | None:
    return next((checker for checker in CHECKERS if language in checker.languages), None)

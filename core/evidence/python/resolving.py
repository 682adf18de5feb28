"""Ask jedi what a name stands for, in the document or in any file that it leads to."""

import sys
import sysconfig
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.machinery import PathFinder
from keyword import iskeyword
from pathlib import Path

import jedi
import parso.cache
from jedi.api.classes import Name
from jedi.inference.compiled.subprocess import functions
from jedi.inference.compiled.subprocess.functions import ImplicitNSInfo
from tree_sitter import Node

from caveat.core.evidence.python.code import (
    CLASS,
    Code,
    ancestors,
    code_at,
    field,
    kind_of,
    last_name,
    text_of,
)
from caveat.core.evidence.python.environment import Environment

# Guesses from a function's callers, or from what is appended to a list, are no proof.
jedi.settings.dynamic_params = jedi.settings.dynamic_array_additions = False
jedi.settings.auto_import_modules = []
# parso would drop trees that jedi still looks up. The examiner's process bounds its memory by ending.
parso.cache._CACHED_SIZE_TRIGGER = sys.maxsize
warnings.filterwarnings("ignore", "Module .* not importable")


def _find_module(
    state: object,
    string: str,
    full_name: str,
    sys_path: Sequence[str] = (),
    path: Sequence[str] | None = None,
    is_global_search: bool = True,
) -> tuple[object, bool | None]:
    """A module's source, and whether it is a package: two Nones if there is none. It only reads folders.

    jedi's own function puts the project on `sys.path` while it asks each finder. Whatever is imported
    meanwhile, by a finder or by the standard library, would then come from the project and be run.
    """
    if is_global_search and string in sys.builtin_module_names:
        return None, False
    spec = PathFinder.find_spec(string, list(sys_path if path is None else path))
    if spec is None:
        return None, None
    if spec.loader is None:
        return ImplicitNSInfo(full_name, spec.submodule_search_locations._path), True  # type: ignore[union-attr]
    try:
        return functions._from_loader(spec.loader, string)
    except ImportError:  # The file cannot be read.
        return None, None


functions.get_module_info = _find_module


class _StandardLibrary(jedi.InterpreterEnvironment):
    """jedi imports the compiled modules that lie on this path, and so none of the user's."""

    def get_sys_path(self) -> list[str]:
        library = Path(sysconfig.get_path("stdlib")).parent
        return [
            one
            for one in sys.path
            if Path(one).name in ("lib-dynload", "DLLs") and Path(one).is_relative_to(library)
        ]


@dataclass(frozen=True)
class Definition:
    code: Code
    node: Node  # the name that is bound there; for a module, the tree's root

    @property
    def holder(self) -> Node:
        """Such as the function or class that has this name."""
        return self.node.parent or self.node


def _in_a_stub_beside(stub: Code, node: Node) -> list[Definition]:
    """A compiled module's class. jedi has no source for it, or takes it for one that derives from it."""
    module, name = text_of(field(node, "object")), last_name(node)
    for binding in stub.bound_in(stub.root, name) if not module else ():
        module = next(filter(None, (text_of(field(one, "module_name")) for one in ancestors(binding))), "")
    beside = code_at(stub.path.with_name(f"{module}.pyi")) if stub.path and module.startswith("_") else None
    bound = beside.bound_in(beside.root, name) if beside else []
    return [Definition(beside, one) for one in bound if beside and kind_of(one.parent) == CLASS]


class Resolver:
    def __init__(self, document: Code, environment: Environment) -> None:
        self.document, self.environment = document, environment
        folders = list(map(str, environment.folders))
        self._project = jedi.Project(folders[0], sys_path=folders, smart_sys_path=False)
        self._scripts: dict[Code, jedi.Script] = {}
        self.definitions, self.values = cache(self._definitions), cache(self._values)

    def _script(self, code: Code) -> jedi.Script:
        if code not in self._scripts:
            self._scripts[code] = jedi.Script(
                code.text, path=code.path, environment=_StandardLibrary(), project=self._project
            )
        # jedi stops after 300 inferences in one scope, and counts them across a script's queries.
        self._scripts[code]._inference_state.inferred_element_counts.clear()
        return self._scripts[code]

    def code_of(self, path: Path | None) -> Code | None:
        return self.document if path == self.document.path else code_at(path) if path else None

    def definition(self, name: Name) -> Definition | None:
        """None for what has no source."""
        code = self.code_of(name.module_path) if name.line or name.module_path else None
        if code is None or name.type == "namespace":
            return None
        if name.line is None:  # the class of a literal
            return next((Definition(code, node) for node in code.bound_in(code.root, name.name)), None)
        if name.type == "module" and (name.line, name.column) == (1, 0):
            return Definition(code, code.root)
        node = code.name_at(name.line - 1, name.column)
        # jedi may hold another version of the file, from when that was the document.
        return Definition(code, node) if node and text_of(node) == name.name else None

    def _definitions(self, code: Code, node: Node) -> list[Definition]:
        """Of a name or an attribute, past all imports. Empty unless every one is known."""
        if code.is_stub and (classes := _in_a_stub_beside(code, node)):
            return classes
        row, column = code.place(field(node, "attribute") or node)
        names = self._script(code).goto(
            row + 1, column + 1, follow_imports=True, follow_builtin_imports=True, prefer_stubs=True
        )
        if not names and node.type == "identifier":  # In an annotation, jedi misses what is defined below.
            bound = code.bindings(text_of(node), node)
            return [
                Definition(code, one) for one in bound if {kind_of(one.parent) for one in bound} == {CLASS}
            ]
        found = [definition for name in names if (definition := self.definition(name))]
        return found if len(found) == len(names) else []

    def exists(self, code: Code, name: Node) -> bool:
        row, column = code.place(name)
        return bool(self._script(code).goto(row + 1, column + 1, follow_imports=True))

    def _values(self, code: Code, expression: Node) -> list[Name]:
        row, column = code.place(expression, end=True)
        return list(self._script(code).infer(row + 1, column, prefer_stubs=True))

    def possible_values(self, code: Code, expression: Node) -> list[Name]:
        """Also those of a variable's other assignments, since jedi may take one from another branch."""
        bound = code.bindings(text_of(expression), expression) if expression.type == "identifier" else []
        others = bound if len(bound) > 1 else []
        values = self.values(code, expression)
        return values and [*values, *(value for one in others for value in self.values(code, one))]

    def names_at(self, code: Code, node: Node) -> set[str]:
        """Those that could stand in this name's place."""
        row, column = code.place(node)
        return {
            name
            for one in self._script(code).complete(row + 1, column)
            if (name := one.name).isidentifier() and not iskeyword(name)
        }

"""Import a package, and print for each module that imports what its receivers really have.

It runs in the benchmark's environment, and shares no code with the evidence that it judges.
"""

import ast
import contextlib
import importlib
import inspect
import io
import json
import pkgutil
import re
import sys
import types
import typing
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

_CONTAINERS = (list, set, frozenset, dict, Iterable, Iterator, Sequence)


def modules_of(package: str) -> list[types.ModuleType]:
    root, modules = Path(importlib.import_module(package).__file__ or "").parent, []
    for path in sorted(root.rglob("*.py")):
        parts = path.relative_to(root.parent).with_suffix("").parts
        if not {"__main__", "tests", "conftest"} & set(parts):
            with contextlib.suppress(BaseException):  # It needs an optional package, or another system.
                modules.append(importlib.import_module(".".join(parts).removesuffix(".__init__")))
    return [module for module in modules if (module.__file__ or "").endswith(".py")]


@cache
def _own_members(kind: type) -> set[str]:
    names = {*vars(kind), *inspect.get_annotations(kind)}
    with contextlib.suppress(OSError, TypeError):
        names |= set(re.findall(r"\bself\.(\w+)(?=[\w., ]*(?::[^=\n]+)?=[^=])", inspect.getsource(kind)))
    # Python stores `__name` as `_Class__name`.
    return names | {name.removeprefix("_" + kind.__name__.lstrip("_")) for name in names}


@cache
def sets_by_name(owner: Any) -> bool:
    """Whether a class sets attributes whose names it is given. Importing cannot show those."""
    sources = []
    for base in getattr(owner, "__mro__", ()):
        with contextlib.suppress(OSError, TypeError):
            sources.append(inspect.getsource(base))
    return any(re.search(r"setattr\(\s*self, *[^\"' ]|self\.__dict__\.update", source) for source in sources)


def _with_subclasses(kind: type) -> set[type]:
    return {kind}.union(*map(_with_subclasses, type.__subclasses__(kind)))


@cache
def members(owner: Any) -> list[str] | None:
    """None where it makes up attributes as it runs, so that importing proves nothing."""
    if isinstance(owner, types.ModuleType):
        submodules = (module.name for module in pkgutil.iter_modules(getattr(owner, "__path__", [])))
        return None if "__getattr__" in vars(owner) else sorted({*dir(owner), *submodules})
    if hasattr(owner, "__getattr__") or owner in (object, Any) or getattr(owner, "_is_protocol", False):
        return None
    family = _with_subclasses(owner) if owner.__module__ != "builtins" else {owner}
    hosts = family - {owner} if owner.__init__ is object.__init__ else ()  # of a mixin
    if hosts and all(hasattr(host, "__getattr__") for host in hosts):
        return None
    return sorted(set().union(*(_own_members(base) for kind in family for base in kind.__mro__)))


def _evaluated(annotation: ast.expr | None, module: types.ModuleType) -> Any:
    try:
        return _plain(eval(ast.unparse(annotation).strip("'\""), vars(module))) if annotation else None
    except Exception:  # Its names are imported for type checkers only.
        return None


def _plain(value: Any) -> Any:
    """An annotation without its `| None`; None for any other union."""
    if typing.get_origin(value) in (typing.Union, types.UnionType):
        options = [option for option in typing.get_args(value) if option is not type(None)]
        return options[0] if len(options) == 1 else None
    return value


def _class(annotation: Any) -> type | None:
    value = typing.get_origin(annotation) or annotation
    return value if isinstance(value, type) and value is not type else None


def _returned(function: Any, owner: Any = None) -> Any:
    """By its annotation; for a class, the class."""
    if isinstance(function, type):
        return function if function.__new__ is object.__new__ or function.__module__ == "builtins" else None
    try:
        hint = (
            None if inspect.iscoroutinefunction(function) else typing.get_type_hints(function).get("return")
        )
    except Exception:  # Its names are imported for type checkers only.
        return None
    return owner if hint is typing.Self else _plain(hint)


class _Scope:
    """The types of a function's names, from annotations and from the objects that the import has made."""

    def __init__(
        self, function: ast.FunctionDef | ast.AsyncFunctionDef, owner: Any, module: types.ModuleType
    ) -> None:
        self.module, self.nodes = (
            module,
            [node for statement in function.body for node in ast.walk(statement)],
        )
        names = [
            node.id
            for node in self.nodes
            if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)
        ]
        names += [node.arg for node in self.nodes if isinstance(node, ast.arg)]
        arguments = [*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs]
        self.local = {*names, *(argument.arg for argument in arguments)}
        given = {argument.arg: _evaluated(argument.annotation, module) for argument in arguments}
        given |= {"self": owner} if "self" in given and isinstance(owner, type) else {}
        self.known = {
            name: ("self" if name == "self" else "annotated", hint)
            for name, hint in given.items()
            if name not in names
        }
        for node in self.nodes:
            for kind, target, hint in self._bindings(node):
                if isinstance(target, ast.Name) and names.count(target.id) == 1 and target.id not in given:
                    self.known[target.id] = kind, hint

    def _bindings(self, node: ast.AST) -> Iterator[tuple[str, ast.expr | None, Any]]:
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Call):
            yield "call result", node.targets[0], self.type_of(node.value)[1]
        elif isinstance(node, ast.For):
            whole = self.type_of(node.iter)[1]
            if _class(whole) in _CONTAINERS and typing.get_args(whole):
                yield "loop variable", node.target, _plain(typing.get_args(whole)[0])
        elif isinstance(node, ast.withitem):
            manager = _class(self.type_of(node.context_expr)[1])
            opened = ast.unparse(node.context_expr).startswith("open(") and "open" not in vars(self.module)
            binary = re.search(r"'\w*b\+?'", ast.unparse(node.context_expr))
            hint = _returned(getattr(manager, "__enter__", None), manager) if manager else None
            yield (
                "with target",
                node.optional_vars,
                (io.BufferedRandom if binary else io.TextIOWrapper) if opened else hint,
            )

    def _object(self, node: ast.expr) -> Any:
        """A module, or what a module holds."""
        if isinstance(node, ast.Name):
            return None if node.id in self.local else vars(self.module).get(node.id)
        outer = self._object(node.value) if isinstance(node, ast.Attribute) else None
        return vars(outer).get(node.attr) if isinstance(outer, types.ModuleType) else None

    def type_of(self, node: ast.expr) -> tuple[str, Any]:
        if isinstance(node, ast.Name) and node.id in self.known:
            return self.known[node.id]
        if isinstance(node, ast.Call):
            owner = _class(self.type_of(node.func.value)[1]) if isinstance(node.func, ast.Attribute) else None
            callee = (
                self._object(node.func)
                if owner is None
                else inspect.getattr_static(owner, node.func.attr, None)
            )
            return "call result", _returned(callee, owner) if callable(callee) else None
        found = self._object(node)
        return "module", found if isinstance(found, types.ModuleType) else None


def _sites(scope: _Scope) -> Iterator[dict[str, Any]]:
    for node in scope.nodes:
        if (
            isinstance(node, ast.Attribute)
            and isinstance(node.ctx, ast.Load)
            and node.lineno == node.end_lineno
        ):
            kind, hint = scope.type_of(node.value)
            receiver = hint if kind == "module" else _class(hint)
            real = None if receiver is None else members(receiver)
            if real is None or (isinstance(receiver, type) and sets_by_name(receiver)):
                kind, real = "unknown", None
            column = (node.end_col_offset or 0) - len(node.attr)
            yield {"row": node.lineno - 1, "column": column, "kind": kind, "name": node.attr, "real": real}


def sites(module: types.ModuleType) -> Iterator[dict[str, Any]]:
    """Each attribute that a function reads, with its receiver's real members where those can be known."""
    for top in ast.parse(Path(module.__file__ or "").read_bytes()).body:
        owner = vars(module).get(top.name) if isinstance(top, ast.ClassDef) else None
        for node in top.body if isinstance(top, ast.ClassDef) else [top]:
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                yield from _sites(_Scope(node, owner, module))


if __name__ == "__main__":
    with contextlib.redirect_stdout(sys.stderr):
        found = {module.__file__: list(sites(module)) for module in modules_of(sys.argv[1])}
    print(json.dumps(found))

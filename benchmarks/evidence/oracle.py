"""Import a package, and print for each module that imports what its receivers really have.

It runs in the benchmark's environment, and shares no code with the evidence that it judges.
"""

import ast
import contextlib
import importlib
import inspect
import json
import pkgutil
import re
import sys
import types
import typing
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any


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


def _class_of(annotation: ast.expr | None, module: types.ModuleType) -> type | None:
    try:
        value = eval(ast.unparse(annotation).strip("'\""), vars(module)) if annotation else None
    except Exception:  # Its names are imported for type checkers only.
        return None
    if typing.get_origin(value) in (typing.Union, types.UnionType):
        options = [option for option in typing.get_args(value) if option is not type(None)]
        value = options[0] if len(options) == 1 else None
    value = typing.get_origin(value) or value
    return value if isinstance(value, type) and value is not type else None


def _module_at(node: ast.expr, module: types.ModuleType, local: set[str]) -> Any:
    found = None
    if isinstance(node, ast.Name) and node.id not in local:
        found = vars(module).get(node.id)
    elif isinstance(node, ast.Attribute) and (outer := _module_at(node.value, module, local)):
        found = vars(outer).get(node.attr)
    return found if isinstance(found, types.ModuleType) else None


def _sites(function: ast.FunctionDef, owner: Any, module: types.ModuleType) -> Iterator[dict[str, Any]]:
    nodes = [node for statement in function.body for node in ast.walk(statement)]
    bound = {node.id for node in nodes if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)}
    bound |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    arguments = [*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs]
    typed = {argument.arg: _class_of(argument.annotation, module) for argument in arguments}
    typed |= {"self": owner} if "self" in typed and isinstance(owner, type) else {}
    for node in nodes:
        if (
            not isinstance(node, ast.Attribute)
            or not isinstance(node.ctx, ast.Load)
            or node.lineno != node.end_lineno
        ):
            continue
        name = node.value.id if isinstance(node.value, ast.Name) and node.value.id not in bound else ""
        is_typed = typed.get(name) is not None  # A metaclass can make a class false.
        receiver = typed[name] if is_typed else _module_at(node.value, module, bound | set(typed))
        if receiver is not None:
            kind = "self" if name == "self" else "annotated" if is_typed else "module"
            kind = "uses setattr" if isinstance(receiver, type) and sets_by_name(receiver) else kind
            column = (node.end_col_offset or 0) - len(node.attr)
            yield {
                "row": node.lineno - 1,
                "column": column,
                "kind": kind,
                "name": node.attr,
                "real": members(receiver),
            }


def sites(module: types.ModuleType) -> Iterator[dict[str, Any]]:
    """Each attribute that a function reads of a module, of `self`, or of an annotated parameter."""
    for top in ast.parse(Path(module.__file__ or "").read_bytes()).body:
        owner = vars(module).get(top.name) if isinstance(top, ast.ClassDef) else None
        for node in top.body if isinstance(top, ast.ClassDef) else [top]:
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                yield from _sites(node, owner, module)


if __name__ == "__main__":
    with contextlib.redirect_stdout(sys.stderr):
        found = {module.__file__: list(sites(module)) for module in modules_of(sys.argv[1])}
    print(json.dumps(found))

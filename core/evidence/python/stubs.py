"""Tell whether a stub may lack a name that its module has."""

import re
from pathlib import Path

from caveat.core.evidence.python.code import (
    Code,
)
from caveat.core.evidence.python.resolving import Resolver


def may_be_left_out(resolver: Resolver, code: Code, name: str) -> bool:
    """Stubs leave out what is private, and those of packages may be of another version. The source tells."""
    if not code.is_stub or not code.path or code.path.stem == "builtins":
        return False
    parts, environment = code.path.with_suffix("").parts, resolver.environment
    if "typeshed" not in parts:
        modules = [Path(*parts)]
    elif (inner := parts[parts.index("typeshed") + 1 :])[0] != "stdlib":
        modules = [folder.joinpath(*inner[2:]) for folder in environment.installed]
    elif name.startswith("_"):
        stems = inner[-1], inner[-1].lstrip("_"), "_py" + inner[-1].lstrip("_")
        modules = [folder.joinpath(*inner[1:-1], stem) for folder in environment.library for stem in stems]
    else:
        return False
    modules += [one.parent for one in modules if one.name == "__init__"]
    paths = (path for one in modules for path in (one.with_suffix(".py"), one / "__init__.py"))
    sources = [path.read_text(errors="replace") for path in paths if path.is_file()]
    bound = rf"(?m)\b(?:def|class|import|as) {name}\b|(?:^\s*|self\.|cls\.){name}\s*[:=,]"
    if sources:
        return any(re.search(bound, source) for source in sources)
    # The standard library's compiled modules have few private names, but programs add theirs to `sys`.
    return name.startswith("_") and ("stdlib" not in parts or "sys" in parts[-2:])

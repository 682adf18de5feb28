"""The libraries that only some of the trainer's work needs."""

from importlib.util import find_spec

from caveat.core.errors import CaveatError


def require(purpose: str, extra: str, *modules: str) -> None:
    for module in modules:
        if find_spec(module) is None:
            raise CaveatError(f"{purpose} needs {module}: run `pip install '.[{extra}]'` in Caveat's folder")

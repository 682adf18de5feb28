"""Check a setting's value against its field, for an editor's settings and a project's alike.

cattrs would convert a wrong value, such as the text "false" to True, where the user must be told.
"""

from dataclasses import Field
from typing import Any

from caveat.core.files.globs import is_glob
from caveat.core.requests import checkers_from


def checked(setting: Field[Any], value: Any) -> Any:
    """The value as the class holds it. A ValueError says what it should have been."""
    limits, default = setting.metadata, setting.default
    if setting.name == "checkers":
        return checkers_from(value)
    if isinstance(default, bool):
        if not isinstance(value, bool):
            raise ValueError("true or false")
    elif isinstance(default, int | float):
        number = isinstance(value, int | float) and not isinstance(value, bool)
        if not number or not limits["minimum"] <= value <= limits["maximum"] or type(default)(value) != value:
            kind = "whole number" if isinstance(default, int) else "number"
            raise ValueError(f"a {kind} from {limits['minimum']} to {limits['maximum']}")
        return type(default)(value)
    elif isinstance(default, tuple):
        value = [] if value == {} else value  # Lua has one kind of empty table.
        if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
            raise ValueError("a list of strings")
        if setting.name == "exclude" and not all(map(is_glob, value)):
            raise ValueError("a list of valid patterns")
        return tuple(value)
    elif not isinstance(value, str) or value not in limits.get("enum", [value]):
        raise ValueError("one of " + ", ".join(limits["enum"]) if "enum" in limits else "a string")
    return value

"""Which model is used where no flag or setting names one, and the models that Caveat suggests."""

import json
from contextlib import suppress
from pathlib import Path

from caveat.core.errors import CaveatError
from caveat.core.requests import DEFAULT_MODEL, LARGE_MODEL, NONE
from caveat.core.storage import check_format, home, write_atomically

_FORMAT = 1
SUGGESTED = {
    DEFAULT_MODEL: "The default. 0.7 GB.",
    "HuggingFaceTB/SmolLM2-135M-Instruct": "Faster, and right less often. 0.3 GB.",
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": "Right more often, and five times as slow. 3.4 GB.",
    LARGE_MODEL: "For --large: it writes blocks and checks, and is too slow for typing. 6.2 GB.",
    "Qwen/Qwen2.5-Coder-0.5B": "Trained on code, and reads the text after the cursor. Unmeasured. 1 GB.",
    "Qwen/Qwen2.5-Coder-1.5B": "The same, larger and slower. Unmeasured. 3.1 GB.",
}


def _path() -> Path:
    return home() / "model.json"


def _chosen(key: str) -> str:
    try:
        stored = json.loads(_path().read_bytes())
        check_format(stored, _FORMAT, _path())
        return ({"large": ""} | stored)[key].strip()
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise CaveatError(f"{_path()} is damaged: choose a model again with `caveat models use`") from error


def chosen_model() -> str:
    return _chosen("model") or DEFAULT_MODEL


def chosen_large_model() -> str:
    return _chosen("large") or NONE


def choose_model(name: str, large: bool = False) -> None:
    chosen = {"model": "", "large": ""}
    with suppress(CaveatError):  # This is the way to mend the file.
        chosen = {key: _chosen(key) for key in chosen}
    chosen["large" if large else "model"] = name
    write_atomically(_path(), json.dumps({"format": _FORMAT} | chosen).encode())


def choice_stamp() -> int:
    """It changes when any process chooses a model."""
    try:
        return _path().stat().st_mtime_ns
    except OSError:
        return 0

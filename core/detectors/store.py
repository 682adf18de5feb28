"""The detectors on this machine, shipped and trained, and which one each model uses."""

import json
import re
import time
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from caveat.core.detectors.card import CARD, COMPLETION, DEFECT, REVIEW, Card, read_card
from caveat.core.errors import CaveatError
from caveat.core.llm.identity import ModelIdentity
from caveat.core.storage import check_format, home, write_atomically

SHIPPED = Path(__file__).with_name("shipped")
GENERIC = {COMPLETION: "generic", REVIEW: "generic-review", DEFECT: "generic-defect"}
_CHOICES_FORMAT = 1


@dataclass(frozen=True)
class Entry:
    folder: Path
    card: Card | None
    fault: str | None

    @property
    def shipped(self) -> bool:
        return self.folder.parent == SHIPPED


def _trained() -> Path:
    return home() / "detectors"


def _choices_path() -> Path:
    return home() / "active.json"


def _entries_in(parent: Path) -> list[Entry]:
    found = []
    for folder in sorted(parent.glob("[!.]*/")):
        try:
            found.append(Entry(folder, read_card(folder), None))
        except CaveatError as error:
            found.append(Entry(folder, None, str(error)))
    return found


def entries() -> list[Entry]:
    return _entries_in(SHIPPED) + _entries_in(_trained())


def find(name: str) -> Path:
    """The folder of a detector, given by its name or by its path."""
    stored = [SHIPPED / name, _trained() / name] if name == Path(name).name and name != ".." else []
    for folder in (*stored, Path(name).expanduser()):
        if name and folder.is_dir():
            return folder.resolve() if folder not in stored else folder
    raise CaveatError(f"unknown detector {name!r}: `caveat detectors` lists them")


def _choices() -> dict[str, dict[str, str]]:
    """For each role, the detector chosen for each model's fingerprint."""
    path = _choices_path()
    try:
        stored = json.loads(path.read_bytes())
        check_format(stored, _CHOICES_FORMAT, path)
        return {
            role: {key: str(name) for key, name in names.items()} for role, names in stored["active"].items()
        }
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise CaveatError(f"{path} is damaged: delete it to go back to the shipped detectors") from error


def stamp(name: str | None = None) -> tuple[Path, int]:
    """What changes when the named detector is replaced; without a name, when another is switched to."""
    path = find(name) / CARD if name else _choices_path()
    try:
        return path, path.stat().st_mtime_ns
    except OSError:
        return path, 0


def active(model: ModelIdentity, role: str = COMPLETION) -> Path:
    """The detector that the user chose for this model, or else the one shipped for it, or the generic one."""
    if chosen := _choices().get(role, {}).get(model.fingerprint):
        try:
            return find(chosen)
        except CaveatError as error:
            raise CaveatError(
                f"the active detector {chosen} is gone: pick another with `caveat detectors use`"
            ) from error
    return shipped_for(model, role)


def shipped_for(model: ModelIdentity, role: str) -> Path:
    for entry in _entries_in(SHIPPED):
        if entry.card and entry.card.role == role and entry.card.model and entry.card.suits(model):
            return entry.folder
    return SHIPPED / GENERIC[role]


def named_for(role: str, name: str | None) -> str | None:
    """The name, if that detector has this role. One setting or flag names a detector of any."""
    return name if name and read_card(find(name)).role == role else None


def checked(folder: Path, model: ModelIdentity) -> Card:
    card = read_card(folder)
    if card.model and not card.suits(model):
        other = "other weights of that name" if card.model.name == model.name else model.name
        raise CaveatError(f"the detector {folder.name} is for the model {card.model.name}, not for {other}")
    return card


def activate(folder: Path, model: ModelIdentity) -> None:
    role = checked(folder, model).role
    try:
        with FileLock(_choices_path().with_suffix(".lock")):
            choices = _choices()
            stored = folder.parent in (SHIPPED, _trained())
            choices.setdefault(role, {})[model.fingerprint] = folder.name if stored else str(folder)
            write_atomically(
                _choices_path(), json.dumps({"format": _CHOICES_FORMAT, "active": choices}).encode()
            )
    except OSError as error:
        raise CaveatError(f"cannot write {_choices_path()}: {error.strerror}") from error


def new_folder(source: Path, role: str) -> Path:
    """A place for one more trained detector, named after its source and the time."""
    label = re.sub(r"[^\w-]+", "-", source.resolve().name).strip("-")[:40] or "code"
    label += "" if role == COMPLETION else f"-{role}"
    stem = f"{label}-{time.strftime('%Y%m%d-%H%M')}"
    names = (stem if count == 1 else f"{stem}-{count}" for count in range(1, 10_000))
    return next(_trained() / name for name in names if not (_trained() / name).exists())

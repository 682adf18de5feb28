"""The detectors on this machine, shipped and trained, and which one each model uses."""

import json
import re
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

from filelock import FileLock

from caveat.core.detectors.card import CARD, COMPLETION, DEFECT, FUNCTIONS, OTHERS, REVIEW, Card
from caveat.core.detectors.files import read_card
from caveat.core.errors import CaveatError
from caveat.core.llm.identity import ModelIdentity
from caveat.core.storage import check_format, home, make_private, structured, write_atomically

SHIPPED = Path(__file__).with_name("shipped")
GENERIC = {COMPLETION: "generic", DEFECT: "generic-defect", FUNCTIONS: "generic-functions"}
_ONCE_SHIPPED = ("generic-review", "smollm2-360m-review")  # A stored choice of these means none.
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


@dataclass
class _Choices:
    """For each role, the detector chosen for each model's fingerprint: everywhere, and by project's root."""

    active: dict[str, dict[str, str]]
    projects: dict[str, dict[str, dict[str, str]]] = field(default_factory=dict)


def _choices() -> _Choices:
    path = _choices_path()
    try:
        stored = json.loads(path.read_bytes())
        check_format(stored, _CHOICES_FORMAT, path)
        return structured(stored, _Choices)
    except FileNotFoundError:
        return _Choices({})
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise CaveatError(f"{path} is damaged: delete it to go back to the shipped detectors") from error


def projects_around(path: str | Path | None) -> tuple[str, ...]:
    """Those that have detectors of their own, the innermost first."""
    roots = (root for root in _choices().projects if path and Path(path).is_relative_to(root))
    return tuple(sorted(roots, key=len, reverse=True))


def projects_using(folder: Path) -> list[str]:
    names = {folder.name, str(folder)}
    chosen = _choices().projects.items()
    return [
        root for root, roles in chosen if any(names & {*by_model.values()} for by_model in roles.values())
    ]


def stamp(name: str | None = None) -> tuple[Path, int]:
    """What changes when the named detector is replaced; without a name, when another is switched to."""
    path = find(name) / CARD if name else _choices_path()
    try:
        return path, path.stat().st_mtime_ns
    except OSError:
        return path, 0


def active(model: ModelIdentity, role: str = COMPLETION, path: str | Path | None = None) -> Path | None:
    """The one chosen for the project around this real path, or for everywhere; or else any shipped one."""
    choices = _choices()
    tables = (*(choices.projects[root] for root in projects_around(path)), choices.active)
    chosen = next(filter(None, (table.get(role, {}).get(model.fingerprint) for table in tables)), None)
    if chosen and chosen not in _ONCE_SHIPPED:
        try:
            return find(chosen)
        except CaveatError as error:
            raise CaveatError(
                f"the active detector {chosen} is gone: pick another with `caveat detectors use`"
            ) from error
    return None if role == REVIEW else shipped_for(model, role)


def has_its_own(model: ModelIdentity, role: str, path: str | Path | None) -> bool:
    return active(model, role, path) != SHIPPED / GENERIC[role]


def shipped_for(model: ModelIdentity, role: str) -> Path:
    for entry in _entries_in(SHIPPED):
        if entry.card and entry.card.purpose == role and entry.card.model and entry.card.suits(model):
            return entry.folder
    return SHIPPED / GENERIC[role]


def named_for(role: str, name: str | None) -> str | None:
    """The name, if that detector has this role. One setting or flag names a detector of any."""
    return name if name and read_card(find(name)).purpose == role else None


def require_role(name: str | None, *roles: str) -> None:
    """Refuse a named detector that a command has no use for, before that costs a download."""
    if name and (role := read_card(folder := find(name)).role) not in roles:
        raise CaveatError(
            f"the detector {folder.name} has the role {role}, and this needs {' or '.join(roles)}"
        )


def checked(folder: Path, model: ModelIdentity, author: str = OTHERS) -> Card:
    card = read_card(folder, author)
    if card.model and not card.suits(model):
        other = "other weights of that name" if card.model.name == model.name else model.name
        raise CaveatError(f"the detector {folder.name} is for the model {card.model.name}, not for {other}")
    return card


def activate(folder: Path, model: ModelIdentity, project: Path | None = None) -> None:
    """Without a project it holds everywhere, also where a project had a detector of its own.

    A defect detector also takes the place of any review detector, which is the way to be rid of one.
    """
    role = checked(folder, model).purpose
    try:
        make_private(home())
        with FileLock(_choices_path().with_suffix(".lock")):
            choices, stored = _choices(), folder.parent in (SHIPPED, _trained())
            for roles in () if project else choices.projects.values():
                roles.get(role, {}).pop(model.fingerprint, None)
            table = choices.projects.setdefault(str(project.resolve()), {}) if project else choices.active
            if role == DEFECT:
                table.get(REVIEW, {}).pop(model.fingerprint, None)
            table.setdefault(role, {})[model.fingerprint] = folder.name if stored else str(folder)
            write_atomically(
                _choices_path(), json.dumps({"format": _CHOICES_FORMAT} | asdict(choices)).encode()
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

"""Remember what `install` found, where the settings alone cannot tell it to `uninstall`.

An empty list looks the same whether the user had it or Caveat made it. The receipt is kept in Caveat's own
folder, since agents may reject keys that they do not know. Without one, whatever is left empty is removed.
"""

import hashlib
import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

from caveat.core.errors import CaveatError, first_line
from caveat.core.storage import check_format, home, structured, write_atomically

_FORMAT = 1


@dataclass
class Receipt:
    had_folder: bool = False
    had_blank_file: bool = False  # The file was there, and held nothing that `uninstall` would keep it for.
    added_root: str = ""  # the empty object that was put at the end of a JSON file which had none
    added_version: bool = False
    added_brackets: bool = False  # The user's one lint command was made a list.
    empty: dict[str, str] = field(default_factory=dict)  # the text of each empty value that was filled


def _place(settings: Path) -> Path:
    return home() / "hooks" / f"{hashlib.sha256(os.fsencode(settings)).hexdigest()[:24]}.json"


def read_receipt(settings: Path) -> Receipt:
    place = _place(settings)
    try:
        fields = json.loads(place.read_bytes())
        check_format(fields, _FORMAT, place)
        return structured(fields, Receipt)
    except FileNotFoundError:
        return Receipt()
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise CaveatError(f"cannot read {place} ({first_line(error)}): delete it, and try again") from error


def write_receipt(settings: Path, receipt: Receipt) -> None:
    write_atomically(_place(settings), json.dumps({"format": _FORMAT} | asdict(receipt)).encode())


def delete_receipt(settings: Path) -> None:
    _place(settings).unlink(missing_ok=True)

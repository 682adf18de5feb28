"""Write a detector's folder; and read one, in today's format or in any that a release has written.

A defect detector is two under one name. The one for others' code is in the folder itself, and the one for the
model's own completions is in a subfolder.
"""

import hashlib
import json
import math
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save

from caveat.core.detectors.card import (
    CARD,
    COMPLETION,
    DEFECT,
    FORMAT,
    MODEL,
    OTHERS,
    REVIEW,
    ROLES,
    WEIGHTS,
    Card,
)
from caveat.core.errors import CaveatError, first_line
from caveat.core.features.names import PREDICTING_STATES
from caveat.core.prompt.layouts import ANCHORED, FUNCTION_LAYOUT, LAYOUTS
from caveat.core.storage import check_format, structured, write_atomically

COMPLETIONS = "completions"  # the subfolder


def damaged(folder: Path, cause: str) -> CaveatError:
    return CaveatError(f"the detector {folder} is damaged: {cause}; pick another with `caveat detectors use`")


def _members(fields: dict[str, Any], author: str) -> range:
    """The stored networks that are this author's. Format 4 had the two of a defect detector in one file."""
    count = fields["estimator"]["members"]
    if fields["format"] == FORMAT or fields.get("role") != DEFECT:
        return range(count)
    return range(count // 2, count) if author == MODEL else range(count // 2)


def upgrade(fields: dict[str, Any], author: str) -> dict[str, Any]:
    """Today's card from one of any format. `author` chooses between the two of a defect detector."""
    if fields["format"] == FORMAT:
        return fields
    role, features = fields.get("role", COMPLETION), fields["features"]
    author = {COMPLETION: MODEL, DEFECT: author}.get(role, OTHERS)
    defaults: dict[str, Any] = {
        "calibration": {},
        "thresholds": {},
        "layout": ANCHORED,
        "belief": None,
        "data": {},
        "metrics": {},
    }
    changed = {
        "role": role,
        "author": author,
        "features": features
        | {"inner": features.get("inner") or ([PREDICTING_STATES] if features["layers"] else [])},
        "estimator": {"depth": 1} | fields["estimator"] | {"members": len(_members(fields, author))},
        "fixed_windows": role == REVIEW and fields.get("decides_flags", True),
        "number_format": None,
        "function": None,
    }
    return defaults | fields | changed | (fields.get("own") or {} if author == MODEL else {})


def _stored(folder: Path, author: str) -> tuple[Path, dict[str, Any]]:
    """The folder that has this author's files, and the fields of its card."""
    fields = json.loads((folder / CARD).read_bytes())
    check_format(fields, FORMAT, f"the detector {folder}")
    if fields["format"] == FORMAT and (fields["role"], fields["author"], author) == (DEFECT, OTHERS, MODEL):
        return _stored(folder / COMPLETIONS, author)
    return folder, fields


def read_card(folder: Path, author: str = OTHERS) -> Card:
    """The card, once it and the weights beside it have been found whole."""
    try:
        place, fields = _stored(folder, author)
        card = structured(upgrade(fields, author), Card)
        with (place / WEIGHTS).open("rb") as weights:
            digest = hashlib.file_digest(weights, "sha256").hexdigest()
    except OSError as error:
        raise damaged(
            folder, f"cannot read {Path(error.filename or CARD).name} ({error.strerror})"
        ) from error
    except KeyError as error:
        raise damaged(folder, f"{CARD} lacks {error}") from error
    except (ValueError, TypeError, AttributeError, RecursionError, OverflowError) as error:
        raise damaged(folder, f"{CARD} is not a valid card ({first_line(error)})") from error
    if digest != card.weights_sha256:
        raise damaged(folder, f"{WEIGHTS} does not match its checksum")
    if not all(0 <= threshold <= 1 for threshold in asdict(card.thresholds).values()):
        raise damaged(folder, "a threshold is not between 0 and 1")
    lines = [card.calibration, *([card.function.calibration] if card.function else [])]
    if not all(math.isfinite(line.slope + line.intercept) for line in lines):
        raise damaged(folder, "its calibration is not a number")
    if card.estimator.members < 1:
        raise damaged(folder, "it has too few networks")
    if card.role not in (*ROLES, REVIEW):
        raise damaged(folder, f"its role is {card.role!r}")
    if card.layout not in ([FUNCTION_LAYOUT] if card.function else LAYOUTS):
        raise CaveatError(
            f"the detector {folder} was fitted on the prompt layout {card.layout}, which needs a newer Caveat"
        )
    return card


def read_weights(folder: Path, author: str) -> dict[str, np.ndarray]:
    """In float32, for a folder whose card has been read."""
    place, fields = _stored(folder, author)
    own, stored, weights = _members(fields, author), fields["estimator"]["members"], {}
    for name, array in load_file(place / WEIGHTS).items():
        if member := re.fullmatch(r"members\.(\d+)(\..*)", name):
            if int(member[1]) >= stored:
                raise ValueError("it has more members")
            if int(member[1]) not in own:
                continue
            name = f"members.{int(member[1]) - own.start}{member[2]}"
        weights[name] = array.astype(np.float32)
    return weights


def write_detector(folder: Path, parts: Sequence[tuple[Card, Mapping[str, np.ndarray]]]) -> None:
    """A defect detector has a part for each author. The folder appears whole, and never replaces another."""
    partial = folder.with_name(f".{folder.name}.partial")
    try:
        for card, arrays in parts:
            weights = save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
            place = partial / COMPLETIONS if (card.role, card.author) == (DEFECT, MODEL) else partial
            write_atomically(place / WEIGHTS, weights)
            write_atomically(
                place / CARD, replace(card, weights_sha256=hashlib.sha256(weights).hexdigest()).to_json()
            )
        partial.rename(folder)
    except OSError as error:
        raise CaveatError(f"cannot write {folder}: {error.strerror}") from error
    finally:
        shutil.rmtree(partial, ignore_errors=True)

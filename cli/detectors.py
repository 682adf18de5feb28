"""List the detectors, or switch to one. Switching to an older one rolls back."""

import argparse
from pathlib import Path
from typing import Any

from caveat.cli import options
from caveat.cli.terminal import show_json, show_table, warn
from caveat.core.detectors import store
from caveat.core.detectors.files import read_card
from caveat.core.errors import CaveatError
from caveat.core.llm.choice import chosen_large_model, chosen_model
from caveat.core.llm.hub import local_identity
from caveat.core.llm.identity import ModelIdentity
from caveat.core.requests import NONE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=["use"])
    parser.add_argument("name", nargs="?", metavar="NAME", help="a detector's name or folder")
    parser.add_argument("--model", help="whose choice to set or show (default: the detector's own model)")
    options.add_large_model(parser)
    parser.add_argument(
        "--project", type=Path, metavar="DIR", help="set or show the choice for this project alone"
    )


def _identity(name: str) -> ModelIdentity:
    """Of the model on this machine, or else as a detector's card gives it, so that nothing is downloaded."""
    on_cards = (entry.card.model for entry in store.entries() if entry.card and entry.card.model)
    if identity := local_identity(name) or next((model for model in on_cards if model.name == name), None):
        return identity
    raise CaveatError(f"the model {name} is not on this machine yet: complete something with it first")


def _row(
    entry: store.Entry, model: ModelIdentity, large: ModelIdentity | None, place: Path
) -> dict[str, Any]:
    """A detector is active if its own model uses it; a generic one, if the model that it would serve does."""
    card = entry.card
    model = large if large and card and card.function else model
    own_model = card.model if card else None
    try:
        active = card is not None and store.active(own_model or model, card.purpose, place) == entry.folder
        active &= card is None or not card.function or large is not None
        projects = store.projects_using(entry.folder)
    except CaveatError:
        active, projects = False, []
    return {
        "name": entry.folder.name,
        "role": card.role if card else None,
        "judges_functions": bool(card and card.function),
        "model": own_model.name if own_model else None,
        "number_format": card.number_format if card else None,
        "estimator": card.estimator.kind if card else None,
        "active": active,
        "usable": card is not None and card.suits(model),
        "shipped": entry.shipped,
        "path": str(entry.folder),
        "metrics": card.metrics if card else {},
        "error": entry.fault,
        "projects": projects,
    }


def _cells(row: dict[str, Any]) -> list[str]:
    figure = str(row["metrics"].get("roc_auc", ""))
    return [
        "*" * row["active"],
        row["name"],
        row["role"] + (" (large model)" if row["judges_functions"] else ""),
        row["model"] or "any",
        row["estimator"],
        figure,
        ", ".join(row["projects"]),
    ]


def run(arguments: argparse.Namespace) -> None:
    if arguments.project and not arguments.project.is_dir():
        raise CaveatError(f"{arguments.project} is not a folder")
    model = _identity(arguments.model) if arguments.model else None
    name = arguments.large_model or chosen_large_model()
    if arguments.action:
        if not arguments.name:
            raise CaveatError("`caveat detectors use` needs a detector's name")
        folder = store.find(arguments.name)
        card = read_card(folder)
        served = card.function and (card.model or (name != NONE and _identity(name)))
        model = model or (None if served else card.model) or _identity(chosen_model())
        store.activate(folder, served or model, arguments.project)
    model = model or _identity(chosen_model())
    large = None if name == NONE else local_identity(name)
    rows = [_row(entry, model, large, (arguments.project or Path()).resolve()) for entry in store.entries()]
    if arguments.json:
        show_json(rows)
        return
    header = ["", "detector", "role", "model", "estimator", "ROC-AUC on its own test split", "chosen for"]
    show_table(header, [_cells(row) for row in rows if not row["error"]])
    for row in rows:
        if row["error"]:
            warn(row["error"])

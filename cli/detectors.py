"""List the detectors, or switch to one. Switching to an older one rolls back."""

import argparse
from typing import Any

from caveat.cli.terminal import show_json, show_table, tell
from caveat.core.detectors import store
from caveat.core.detectors.card import read_card
from caveat.core.errors import CaveatError
from caveat.core.llm.download import local_identity
from caveat.core.llm.identity import DEFAULT_MODEL, ModelIdentity


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=["use"])
    parser.add_argument("name", nargs="?", metavar="NAME", help="a detector's name or folder")
    parser.add_argument(
        "--model", help=f"whose choice to set or show (default: the detector's, or {DEFAULT_MODEL})"
    )


def _identity(name: str) -> ModelIdentity:
    """Of the model on this machine, or else as a detector's card gives it, so that nothing is downloaded."""
    on_cards = (entry.card.model for entry in store.entries() if entry.card and entry.card.model)
    if identity := local_identity(name) or next((model for model in on_cards if model.name == name), None):
        return identity
    raise CaveatError(f"the model {name} is not on this machine yet: complete something with it first")


def _in_use(model: ModelIdentity | None, entry: store.Entry) -> bool:
    try:
        return model is not None and store.active(model) == entry.folder
    except CaveatError:
        return False


def listing(model: ModelIdentity | None) -> list[dict[str, Any]]:
    """A detector is active if its own model uses it; a generic one, if `model` does."""
    return [
        {
            "name": entry.folder.name,
            "role": card and card.role,
            "model": card and card.model and card.model.name,
            "estimator": card and card.estimator.kind,
            "active": bool(card) and _in_use((card and card.model) or model, entry),
            "shipped": entry.shipped,
            "path": str(entry.folder),
            "metrics": card.metrics if card else {},
            "error": entry.fault,
        }
        for entry in store.entries()
        for card in [entry.card]
    ]


def run(arguments: argparse.Namespace) -> None:
    model = _identity(arguments.model) if arguments.model else None
    if arguments.action:
        if not arguments.name:
            raise CaveatError("`caveat detectors use` needs a detector's name")
        folder = store.find(arguments.name)
        model = model or read_card(folder).model or _identity(DEFAULT_MODEL)
        store.activate(folder, model)
    rows = listing(model or _identity(DEFAULT_MODEL))
    if arguments.json:
        show_json(rows)
        return
    show_table(
        ["", "detector", "model", "estimator", "ROC-AUC on its own test split"],
        [
            [
                "*" * row["active"],
                row["name"],
                row["model"] or "any",
                row["estimator"],
                str(row["metrics"].get("roc_auc", "")),
            ]
            for row in rows
            if not row["error"]
        ],
    )
    for row in rows:
        if row["error"]:
            tell(row["error"])

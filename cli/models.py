"""List the models, measure one beside the one in use on your own project, or switch to one."""

import argparse
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from caveat.cli import options, sources
from caveat.cli.supervised import supervised
from caveat.cli.terminal import progress_bar, show, show_json, show_table
from caveat.core.errors import CaveatError
from caveat.core.files.folders import repository_of
from caveat.core.llm.choice import SUGGESTED, choose_model, chosen_large_model, chosen_model
from caveat.core.llm.hub import local_folder
from caveat.core.requests import NONE
from caveat.core.text import printable

if TYPE_CHECKING:
    from caveat.trainer.trial import Trial

_MINUTES = 5.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=["try", "use"])
    parser.add_argument("name", nargs="?", metavar="NAME", help="a hub name or a folder")
    parser.add_argument(
        "--large",
        nargs="?",  # The name may stand before it or after it.
        const=True,
        default=False,
        metavar="NAME",
        help=f"use it as the large model, for blocks and checks; {NONE} turns that off",
    )
    parser.add_argument(
        "--project", type=Path, metavar="DIR", help="to try it on (default: the repository that you are in)"
    )
    parser.add_argument(
        "--budget",
        type=sources.above_zero("number of minutes"),
        default=_MINUTES,
        metavar="MINUTES",
        help="for the trial, after the download (default: 5)",
    )
    parser.add_argument(
        "--exclude", action="append", default=[], metavar="GLOB", help="files to leave out; repeatable"
    )
    options.add_model(parser, choose_now=False)  # `use` must work where the stored choice is damaged.
    parser.add_argument("--supervised", action="store_true", help=argparse.SUPPRESS)


def _list(arguments: argparse.Namespace) -> None:
    chosen, large = chosen_model(), chosen_large_model()
    rows = [
        {
            "name": name,
            "active": name == chosen,
            "large": name == large,
            "downloaded": bool(local_folder(name)),
            "about": about,
        }
        for name, about in (SUGGESTED | {name: SUGGESTED.get(name, "") for name in (chosen, large)}).items()
        if name != NONE
    ]
    if arguments.json:
        show_json(rows)
        return
    cells = [
        [
            "*" if row["active"] else "large" if row["large"] else "",
            row["name"],
            "yes" if row["downloaded"] else "no",
            row["about"],
        ]
        for row in rows
    ]
    show_table(["", "model", "downloaded", ""], [list(map(str, row)) for row in cells])


def _use(arguments: argparse.Namespace) -> None:
    """It is loaded first, so that a model which cannot run is never chosen."""
    name = arguments.name
    if not (arguments.large and name == NONE):
        with progress_bar() as progress:
            name = options.model_from(
                argparse.Namespace(**vars(arguments) | {"model": name}), progress
            ).identity.name
    choose_model(name, arguments.large)
    _list(arguments)


def _show(trial: "Trial") -> None:
    rows = [
        [
            model.name,
            f"{model.exact_lines:.0%}",
            f"{model.characters_saved:.0%}",
            f"{model.suggestions_right:.0%}",
            f"{model.milliseconds:,.0f} ms",
            f"{model.seconds_to_read:.1f} s",
        ]
        for model in trial.models
    ]
    header = [
        "exact lines",
        "characters saved",
        "suggestions right",
        "a suggestion takes",
        "a new place takes",
    ]
    show_table([f"{trial.lines} lines in {trial.passages} places", *header], rows)
    show("")
    show(printable(trial.summary))


def _try(arguments: argparse.Namespace) -> None:
    from caveat.trainer.trial import try_model

    project = (arguments.project or repository_of(Path.cwd()) or Path.cwd()).resolve()
    if not project.is_dir():
        raise CaveatError(f"{project} is no folder")
    arguments.model, arguments.ray = arguments.model or chosen_model(), None
    with (
        supervised() if arguments.supervised else progress_bar() as progress,
        sources.runner_from(arguments, progress) as runner,
    ):
        trial = try_model(
            arguments.name, project, tuple(arguments.exclude), arguments.detector, arguments.budget, runner
        )
    if arguments.json:
        show_json(asdict(trial))
    else:
        _show(trial)
        if trial.recommended != trial.models[0].name:
            show(printable(f"To switch: caveat models use {trial.recommended}"))


def run(arguments: argparse.Namespace) -> None:
    if isinstance(arguments.large, str):
        arguments.name, arguments.large = arguments.large, True
    if arguments.action and not arguments.name:
        raise CaveatError(f"`caveat models {arguments.action}` needs a model's name")
    if arguments.large and arguments.action != "use":
        raise CaveatError("--large is for `caveat models use`")
    {None: _list, "use": _use, "try": _try}[arguments.action](arguments)

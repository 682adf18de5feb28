"""The settings. This one class feeds the server, and tests hold the docs and the clients to it."""

import re
from collections.abc import Mapping
from dataclasses import Field, dataclass, field, fields, replace
from typing import Any

from caveat.core.files.globs import is_glob
from caveat.core.project_settings import Overrides
from caveat.core.records import SENSITIVITIES
from caveat.core.requests import (
    AUTO,
    CONTEXTS,
    DEFAULT_MAX_LINES,
    INFILL_CHOICES,
    LARGE_MAX_LINES,
    MOST_LINES,
    OWN_FILE,
    TIME_LIMIT,
    WHOLE_PROJECT,
    ModelOptions,
)
from caveat.core.setting_values import checked


def _setting(default: Any, description: str, **limits: Any) -> Any:
    return field(default=default, metadata={"description": description, **limits})


@dataclass(frozen=True)
class Settings:
    model: str = _setting(
        "",
        "A model's name on the Hugging Face hub, or the absolute path of its folder. "
        "Empty: the one that `caveat models use` chose, at first SmolLM2-360M-Instruct.",
    )
    detector: str = _setting("", "A detector's name or absolute path. Empty: the model's active detector.")
    device: str = _setting("auto", "Where the model runs: auto, cpu, cuda, cuda:N or mps.")
    threads: int = _setting(0, "Processor threads for the model. 0: one a core.", minimum=0, maximum=1024)
    enabled: bool = _setting(True, "Offer completions.")
    auto_trigger: bool = _setting(True, "Offer completions while typing, not only when asked.")
    delay: int = _setting(
        150, "Milliseconds of pause before completing while typing.", minimum=0, maximum=10_000
    )
    next_edits: bool = _setting(True, "After an edit, offer the next one that probably follows from it.")
    disabled_languages: tuple[str, ...] = _setting((), "Identifiers of languages to leave alone.")
    sensitivity: str = _setting("balanced", "How readily a line is flagged.", enum=SENSITIVITIES)
    gate: bool = _setting(True, "While typing, show only the lines before the first doubtful one.")
    partial: bool = _setting(
        True, "While typing with the gate on, end a suggestion at its last word that is probably right."
    )
    context: str = _setting(
        WHOLE_PROJECT,
        "What suggestions draw on: the whole project, the open documents, or the file alone.",
        enum=CONTEXTS,
    )
    max_lines: int = _setting(
        0,
        f"The most lines in a completion. 0: {DEFAULT_MAX_LINES}, or {LARGE_MAX_LINES} from the large model.",
        minimum=0,
        maximum=MOST_LINES,
    )
    exclude: tuple[str, ...] = _setting(
        (),
        "Globs of files that the model never reads, besides secret files. A leading ! lets a file in.",
    )
    unload_after: float = _setting(
        30.0, "Idle minutes before the model's memory is freed. 0: never.", minimum=0, maximum=100_000
    )
    evidence: bool = _setting(True, "Look for syntax errors and invented names, and prevent the latter.")
    python_path: str = _setting(
        "", "The absolute path of the Python whose packages the code imports. Empty: look for one."
    )
    infill: str = _setting(
        AUTO,
        "How the model sees the text after the cursor. auto: as its family was trained.",
        enum=INFILL_CHOICES,
    )
    checkers: tuple[tuple[str, tuple[str, ...]], ...] = _setting(
        (),
        "For each language, the command of a language server that checks its names, or false for none.",
    )
    large_model: str = _setting(
        "",
        "The model that writes the blocks that you ask for, and checks. "
        "Empty: the one that `caveat models use --large` chose, at first none. `none` turns it off.",
    )

    time_limit: int = _setting(
        TIME_LIMIT,
        "Seconds in which the large model judges the functions of one check. 0: no limit.",
        minimum=0,
        maximum=1_000_000,
    )

    @property
    def model_options(self) -> ModelOptions:
        return ModelOptions(
            self.model, self.device, self.threads, self.infill, self.large_model, self.detector or None
        )

    @property
    def overrides(self) -> Overrides:
        """An editor sends every setting, so one that is at its default is left to the project."""
        chosen = {
            name: getattr(self, name)
            for name in ("sensitivity", "context", "evidence")
            if getattr(self, name) != getattr(Settings, name)
        }
        return Overrides(**chosen, exclude=self.exclude, checkers=self.checkers)


def public_name(setting: Field[Any]) -> str:
    return re.sub(r"_(\w)", lambda match: match[1].upper(), setting.name)


def updated(settings: Settings, given: Any) -> tuple[Settings, list[str]]:
    """The settings with the given values, and a complaint for each that is ignored as wrong."""
    if isinstance(given, Mapping) and isinstance(given.get("caveat"), Mapping):
        given = given["caveat"]
    if not isinstance(given, Mapping):
        return settings, []
    changes, complaints = {}, []
    for setting in fields(Settings):
        value = given.get(public_name(setting))
        if value is None or value == "":
            continue
        try:
            changes[setting.name] = checked(setting, value)
        except ValueError as error:
            if setting.name == "exclude":  # It cannot be told what was meant to stay out.
                globs = tuple(filter(is_glob, value if isinstance(value, list) else [value]))
                changes |= {"exclude": globs, "context": OWN_FILE}
                complaints.append(f"no other file is read until the setting exclude is {error}")
            else:
                complaints.append(f"the setting {public_name(setting)} is ignored: it must be {error}")
    return replace(settings, **changes), complaints

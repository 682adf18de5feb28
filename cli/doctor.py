"""Say what is installed, loaded, missing and slow. Downloads nothing."""

import argparse
import platform
import time
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil

from caveat.cli import options
from caveat.cli.terminal import progress_bar, show, show_json, show_table
from caveat.core.detectors import store
from caveat.core.detectors.card import COMPLETION
from caveat.core.errors import CaveatError, first_line
from caveat.core.llm.hub import local_folder
from caveat.core.prompt.window import Window
from caveat.core.storage import home
from caveat.core.syntax import languages
from caveat.core.text import printable

if TYPE_CHECKING:
    from caveat.core.llm.model import Model

_PACKAGES = ("caveat", "torch", "transformers", "pygls", "tree-sitter", "scikit-learn")
_GRAMMARS = ("python", "java", "javascript", "typescript", "go", "rust", "c", "cpp")
_TIMED_TOKENS = 16
_SLOW_TOKENS_A_SECOND = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)


def _installed(problems: list[str]) -> dict[str, Any]:
    versions, grammars = {"python": platform.python_version()}, []
    for package in _PACKAGES:
        try:
            versions[package] = metadata.version(package)
        except metadata.PackageNotFoundError:
            problems.append(f"{package} is not installed: install Caveat again")
    for name in _GRAMMARS:
        try:
            languages.grammar(languages.named(name))
            grammars.append(name)
        except (ImportError, ValueError) as error:
            problems.append(f"the grammar for {name} does not load: {first_line(error)}")
    return {"versions": versions, "grammars": grammars}


def _speed(model: "Model") -> dict[str, float]:
    text = Path(__file__).read_text(encoding="utf-8")[:1000]
    ids = model.prompt(Window(text, "", languages.named("python"))).ids
    cache, times = model.backend.new_cache(), [time.perf_counter()]
    for part in (ids, *([id] for id in ids[:_TIMED_TOKENS])):
        cache.forward(part, (), 1)
        times.append(time.perf_counter())
    return {
        "prefill_tokens_per_second": round(len(ids) / (times[1] - times[0]), 1),
        "decode_tokens_per_second": round(_TIMED_TOKENS / (times[-1] - times[1]), 1),
    }


def _examine(arguments: argparse.Namespace, report: dict[str, Any]) -> None:
    """Fill in the report until something fails."""
    import torch

    from caveat.core.detectors.choice import detector_for
    from caveat.core.llm.backends.cpu.compiling import kernel
    from caveat.core.llm.load import pick_device
    from caveat.core.threads import pick_threads

    device = pick_device(arguments.device)
    report["machine"] |= {
        "instructions": torch.backends.cpu.get_cpu_capability(),
        "device": str(device),
        "threads": pick_threads(arguments.threads),
    }
    if device.type == "cpu" and isinstance(cause := kernel(), str):
        report["problems"].append(f"the fast path is off: {cause}")
    folder = local_folder(arguments.model)
    if folder is None:
        raise CaveatError(f"{arguments.model} is not on this machine: `caveat complete` downloads it")
    with progress_bar() as progress:
        started = time.perf_counter()
        model = options.model_from(arguments, progress)
        report["model"] |= {
            "loaded": True,
            "path": str(folder),
            "number_format": model.backend.number_format,
            "fills_in_the_middle": model.tokenizer.infill is not None,
        }
        progress("Timing", 0, 0)
        report["speed"] = {"load_seconds": round(time.perf_counter() - started, 1)} | _speed(model)
    if report["speed"]["decode_tokens_per_second"] < _SLOW_TOKENS_A_SECOND:
        report["problems"].append("decoding is slow: close busy programs, or choose a smaller model")
    detector = detector_for(model, store.named_for(COMPLETION, arguments.detector))
    report["detector"] = {
        "name": detector.name,
        "reads_hidden_states": bool(detector.card.features.inner_names),
    }


def run(arguments: argparse.Namespace) -> None:
    problems: list[str] = []
    memory = round(psutil.virtual_memory().total / 1e9, 1)
    report: dict[str, Any] = _installed(problems) | {
        "home": str(home()),
        "machine": {"cores": psutil.cpu_count(logical=False), "memory_gb": memory},
        "model": {"name": arguments.model, "loaded": False},
        "detector": None,
        "speed": None,
        "problems": problems,
    }
    try:
        _examine(arguments, report)
    except (CaveatError, ImportError) as error:
        problems.append(str(error))
    if arguments.json:
        show_json(report)
        return

    def words(value: Any) -> str:
        if isinstance(value, dict):
            return ", ".join(f"{key.replace('_', ' ')}: {words(part)}" for key, part in value.items())
        if isinstance(value, bool):
            return "yes" if value else "no"
        return ", ".join(value) if isinstance(value, list) else str(value)

    show_table(
        ["", ""], [[key, words(value)] for key, value in report.items() if value and key != "problems"]
    )
    show("")
    show("\n".join(f"! {printable(problem)}" for problem in problems) or "No problems found.")

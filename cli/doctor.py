"""Say what works and what to fix. Downloads nothing."""

import argparse
import platform
import tempfile
import time
from collections import Counter
from contextlib import closing
from dataclasses import replace
from importlib import metadata
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil

from caveat.cli import options
from caveat.cli.terminal import progress_bar, show, show_json, show_table
from caveat.core.detectors.card import MODEL
from caveat.core.errors import CaveatError, first_line
from caveat.core.files.folders import repository_of
from caveat.core.files.listing import names_in
from caveat.core.llm.hub import local_folder
from caveat.core.prompt.window import Window
from caveat.core.requests import EvidenceRequest, Origin
from caveat.core.storage import home
from caveat.core.syntax import languages
from caveat.core.text import printable
from caveat.core.threads import pick_threads

if TYPE_CHECKING:
    from caveat.core.llm.model import Model

_PACKAGES = ("caveat", "torch", "transformers", "pygls", "tree-sitter", "scikit-learn")
_GRAMMARS = ("python", "java", "javascript", "typescript", "go", "rust", "c", "cpp")
_PROBES = {
    "python": ("a.py", "invented()"),
    "typescript": ("a.ts", "invented();"),
    "go": ("a.go", "package a; var _ = invented()"),
    "java": ("A.java", "class A { int a = invented(); }"),
    "c": ("a.c", "int f(void) { return invented; }"),
    "rust": ("a.rs", "fn f() { invented() }"),
}
_TITLES = {
    "python": "Python",
    "typescript": "TypeScript, JavaScript",
    "go": "Go",
    "java": "Java",
    "c": "C, C++",
    "rust": "Rust",
}
_TIMED_TOKENS = 16
_FILES_COUNTED, _LARGE_SHARE = 5000, 0.2
_SLOW_TOKENS_A_SECOND = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    options.add_checkers(parser)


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


def _checkers(arguments: argparse.Namespace) -> dict[str, dict[str, Any]]:
    """Each is started, and must find an invented name."""
    from caveat.core.evidence.checker_pool import CheckerPool
    from caveat.core.evidence.table import CHECKERS

    found = {}
    with closing(CheckerPool()) as checker_pool, tempfile.TemporaryDirectory() as folder:
        origin = Origin(checkers=tuple(arguments.checker), trusted=arguments.trust)
        # As a mirror of this project, the folder gets the same programs as the project's files do.
        origin = replace(origin, mirror=(Path(folder), repository_of(Path.cwd()) or Path.cwd()))
        for checker in CHECKERS:
            language, (name, text) = checker.languages[0], _PROBES[checker.languages[0]]
            (path := Path(folder, name)).write_text(text)
            question = EvidenceRequest(
                text, language, replace(origin, path=str(path)), (0,), 60, reviewed=True
            )
            report = checker_pool.examine(question)
            reason = next((gap.reason for gap in report.unchecked), "it found no fault in a faulty file")
            for language in checker.languages:
                works = bool(report.findings)
                found[language] = {"checker": checker.name, "works": works, "advice": "" if works else reason}
    return found


def _unchecked_here(checkers: dict[str, dict[str, Any]]) -> list[str]:
    """For each language that makes up much of this repository, and whose names cannot be checked."""
    root = repository_of(Path.cwd())
    kinds = (
        languages.of_file(Path(name)) for name in (islice(names_in(root), _FILES_COUNTED) if root else ())
    )
    counts = Counter(kind.name for kind in kinds if kind.is_code)
    return [
        f"names are not checked in this project's {name} files: "
        + (checkers[name]["advice"] if name in checkers else "Caveat has no checker for that language")
        for name, count in counts.most_common()
        if count >= _LARGE_SHARE * counts.total() and not (name in checkers and checkers[name]["works"])
    ]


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
    from caveat.core.llm.backends.cpu.library import kernels
    from caveat.core.llm.devices import pick_device

    problems, found = report["problems"], kernels()
    device = pick_device(arguments.device, problems.append)
    report["machine"] |= {
        "instructions": "DEFAULT" if isinstance(found, str) else found[0].instructions.upper(),
        "device": device,
        "threads": pick_threads(arguments.threads),
    }
    folder = local_folder(arguments.model)
    if folder is None:
        problems += [f"the fast path is off: {found}"] if isinstance(found, str) and device == "cpu" else []
        raise CaveatError(f"{arguments.model} is not on this machine: `caveat complete` downloads it")
    from caveat.core.engine import Engine
    from caveat.core.llm.backends.cpu.backend import CpuBackend

    engine = Engine(problems.append)
    with progress_bar() as progress:
        started = time.perf_counter()
        served = engine.models.served(
            replace(options.model_options(arguments), device=device), False, MODEL, "", progress
        )
        model = served.model
        model.repair(wait=True)
        report["model"] |= {
            "loaded": True,
            "path": str(folder),
            "number_format": model.backend.number_format,
            "fills_in_the_middle": model.tokenizer.infill is not None,
        }
        fastest = report["machine"]["instructions"]
        if isinstance(model.backend, CpuBackend) and (used := model.backend.instructions.upper()) != fastest:
            report["machine"]["instructions"] = used
            problems.append(f"the kernel for {fastest} did not pass its check, so the one for {used} is used")
        progress("Timing", 0, 0)
        report["speed"] = {"load_seconds": round(time.perf_counter() - started, 1)} | _speed(model)
    if report["speed"]["decode_tokens_per_second"] < _SLOW_TOKENS_A_SECOND:
        report["problems"].append("decoding is slow: close busy programs, or choose a smaller model")
    detector = served.detectors.completion
    report["detector"] = {
        "name": detector.name,
        "reads_hidden_states": bool(detector.card.features.inner),
    }


def _show(report: dict[str, Any]) -> None:
    """What works, and then what to fix."""
    model, speed, machine = report["model"], report["speed"], report["machine"]
    rows = [["ok", "Caveat", f"{report['versions'].get('caveat')} on Python {report['versions']['python']}"]]
    if speed:
        reads, writes = (round(speed[f"{kind}_tokens_per_second"]) for kind in ("prefill", "decode"))
        rates = f"reads {reads} tokens a second, and writes {writes}"
        rows.append(
            ["ok", "Model", f"{model['name']} ({machine['device']}, {model['number_format']}): {rates}"]
        )
    if report["detector"]:
        rows.append(["ok", "Detector", report["detector"]["name"]])
    for language, title in _TITLES.items():
        state = report["checkers"][language]
        said = (
            f"names are checked by {state['checker']}"
            if state["works"]
            else f"names are not checked: {state['advice']}"
        )
        rows.append(["ok" if state["works"] else "--", title, said])
    show_table(["", "", ""], rows)
    show("")
    show("\n".join(f"! {printable(problem)}" for problem in report["problems"]) or "No problems found.")


def run(arguments: argparse.Namespace) -> None:
    problems: list[str] = []
    memory = round(psutil.virtual_memory().total / 1e9, 1)
    report: dict[str, Any] = _installed(problems) | {
        "home": str(home()),
        "machine": {"cores": psutil.cpu_count(logical=False), "memory_gb": memory},
        "model": {"name": arguments.model, "loaded": False},
        "detector": None,
        "speed": None,
        "checkers": _checkers(arguments),
        "problems": problems,
    }
    try:
        problems += _unchecked_here(report["checkers"])
    except CaveatError as error:
        problems.append(f"this project's languages are not known: {error}")
    try:
        _examine(arguments, report)
    except (CaveatError, ImportError) as error:
        problems.append(str(error))
    if arguments.json:
        show_json(report)
        return

    _show(report)

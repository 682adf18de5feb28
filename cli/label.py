"""Label a generated file's lines by a diff against its closest reference."""

import argparse
from dataclasses import asdict
from pathlib import Path

from rich.text import Text

from caveat.cli.terminal import show, show_json
from caveat.core.files.source import read_source
from caveat.core.labels.diff import label_program
from caveat.core.syntax.languages import of_file
from caveat.core.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("generated", metavar="GENERATED", type=Path)
    parser.add_argument("references", metavar="REFERENCE", type=Path, nargs="+")
    parser.add_argument("--raw", action="store_true", help="count a renamed variable as a difference")


def run(arguments: argparse.Namespace) -> None:
    paths = [arguments.generated, *arguments.references]
    texts = [read_source(path) for path in paths]
    languages = list(map(of_file, paths, texts))
    # Generated code is often saved as .txt, and then a reference's name tells the language.
    language = next((language for language in languages if language.grammar), languages[0])
    labels = label_program(texts[0], texts[1:], language, rename=not arguments.raw)
    if arguments.json:
        show_json({"lines": [asdict(label) for label in labels]})
        return
    for label in labels:
        mark, colour = ("!", "red") if label.hallucinated else (" ", "")
        show(Text(f"{label.line:>5} {mark} {printable(label.text)}", colour))
    show(f"{sum(label.hallucinated for label in labels)} of {len(labels)} lines are hallucinated")

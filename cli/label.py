"""Label a generated file's lines by a diff against its closest reference."""

import argparse
from dataclasses import asdict
from pathlib import Path

from rich.text import Text

from caveat.cli.terminal import show, show_json
from caveat.core.checking.targets import policy_with, whole_file
from caveat.core.labels.diff import label_program
from caveat.core.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("generated", metavar="GENERATED", type=Path)
    parser.add_argument("references", metavar="REFERENCE", type=Path, nargs="+")
    parser.add_argument("--raw", action="store_true", help="count a renamed variable as a difference")


def run(arguments: argparse.Namespace) -> None:
    paths = [arguments.generated, *arguments.references]
    files = [whole_file(path, policy_with(())) for path in paths]
    texts, languages = [file.text for file in files], [file.language for file in files]
    # Generated code is often saved as .txt, and then a reference's name tells the language.
    language = next((language for language in languages if language.grammar), languages[0])
    labels = label_program(texts[0], texts[1:], language, rename=not arguments.raw)
    if arguments.json:
        show_json({"lines": [asdict(label) | files[0].position(label.line - 1) for label in labels]})
        return
    for label in labels:
        mark, colour = ("!", "red") if label.hallucinated else (" ", "")
        place = ":".join(map(str, files[0].position(label.line - 1).values()))
        show(Text(f"{place:>5} {mark} {printable(label.text)}", colour))
    show(f"{sum(label.hallucinated for label in labels)} of {len(labels)} lines are hallucinated")

"""Run the language server on standard input and output."""

import argparse
from dataclasses import replace

from caveat.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser, choose_now=False)
    options.add_large_model(parser)
    parser.add_argument("--stdio", action="store_true", help="the only transport; some clients pass this")


def run(arguments: argparse.Namespace) -> None:
    from caveat.lsp_server.process import serve
    from caveat.lsp_server.settings import Settings

    flags = Settings(arguments.model, arguments.detector or "", arguments.device, arguments.threads)
    serve(replace(flags, infill=arguments.infill, large_model=arguments.large_model))

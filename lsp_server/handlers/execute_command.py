"""`workspace/executeCommand`."""

from collections.abc import Callable
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams

from caveat.core.errors import CaveatError
from caveat.lsp_server.commands.another_attempt import WRITE_AGAIN, write_again
from caveat.lsp_server.commands.check import CHANGES, CHECK, changes, check
from caveat.lsp_server.commands.retrain import retrain
from caveat.lsp_server.commands.try_model import try_model
from caveat.lsp_server.completions import ACCEPT
from caveat.lsp_server.evidence import examine_soon
from caveat.lsp_server.server import Server
from caveat.lsp_server.verdicts import judge_soon

DISMISS = "caveat.dismiss"


def _accept(server: Server, argument: dict[str, Any]) -> None:
    for document in server.documents.values():
        if document.accept(argument.get("id")):
            server.tally.accepted(document)
            server.publish(document)
            examine_soon(server, document)
            judge_soon(server, document)


def _dismiss(server: Server, argument: dict[str, Any]) -> None:
    uri, line = argument.get("uri"), argument.get("line")
    if not isinstance(uri, str) or not isinstance(line, int):
        raise CaveatError(f"{DISMISS} needs {{uri, line}}")
    if (document := server.documents.get(uri)) and (tracked := document.tracked_lines.at(line - 1)):
        tracked.dismissed = True
        server.publish(document)


def _clear(server: Server, argument: dict[str, Any]) -> None:
    for document in (*server.documents.values(), *server.closed.values()):
        if argument.get("uri") in (None, document.uri):
            document.tracked_lines.clear()
            server.publish(document)


def _refuse(server: Server, argument: dict[str, Any]) -> None:
    for offer in server.offers.standing[:1]:
        server.offers.refuse(offer)


_IMMEDIATE: dict[str, Callable[[Server, dict[str, Any]], None]] = {
    ACCEPT: _accept,
    DISMISS: _dismiss,
    "caveat.refuseEdit": _refuse,
    "caveat.clear": _clear,
}
_LONG = {
    CHECK: check,
    CHANGES: changes,
    WRITE_AGAIN: write_again,
    "caveat.retrain": retrain,
    "caveat.tryModel": try_model,
}
NAMES = (*_IMMEDIATE, *_LONG)


async def execute(ls: Server, params: types.ExecuteCommandParams) -> Any:
    argument = next(iter(params.arguments or ()), None) or {}
    if params.command not in NAMES:
        raise JsonRpcInvalidParams(f"unknown command {params.command}")
    try:
        if not isinstance(argument, dict):
            raise CaveatError(f"{params.command} takes one object")
        if params.command in _IMMEDIATE:
            return _IMMEDIATE[params.command](ls, argument)
        return await _LONG[params.command](ls, argument)
    except CaveatError as error:
        raise JsonRpcException(str(error), types.LSPErrorCodes.RequestFailed.value) from error

"""`workspace/didChangeConfiguration`."""

from lsprotocol import types

from caveat.lsp_server.evidence import examine_all
from caveat.lsp_server.server import Server


async def did_change_configuration(ls: Server, params: types.DidChangeConfigurationParams) -> None:
    if isinstance(params.settings, dict) and params.settings:
        ls.configure(params.settings)
    else:
        await ls.pull_settings()
    examine_all(ls)

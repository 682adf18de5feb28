"""`caveat/nextEdit`."""

from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from caveat.lsp_server.next_edits import next_edits
from caveat.lsp_server.server import Server

NEXT_EDIT = "caveat/nextEdit"


async def next_edit(ls: Server, params: Any) -> dict[str, list[dict[str, object]]]:
    try:
        document = ls.documents.get(params.textDocument.uri)
        position = types.Position(params.position.line, params.position.character)
    except (AttributeError, TypeError, ValueError) as error:
        raise JsonRpcInvalidParams(f"{NEXT_EDIT} needs {{textDocument, position}}") from error
    return {
        "edits": [
            {
                "uri": one.uri,
                "range": one.edit.range,
                "newText": one.edit.new_text,
                "probability": round(one.probability, 3),
            }
            for one in (await next_edits(ls, document, position) if document else ())
        ]
    }

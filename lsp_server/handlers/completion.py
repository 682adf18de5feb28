"""`textDocument/completion`: the suggestion as a menu item, for clients that have no ghost text."""

import re

from lsprotocol import types

from caveat.lsp_server.completions import accept_command, suggestion_at
from caveat.lsp_server.server import Server


async def completion(ls: Server, params: types.CompletionParams) -> types.CompletionList:
    """Clients send "invoked" for a menu that opens by itself, so this is always gated, as typing is."""
    document = ls.documents.get(params.text_document.uri)
    # The whole menu waits for this answer, so it does not wait for the model to load.
    if document and not ls.session.ready:
        ls.warm_for(document)
    suggestion = (
        await suggestion_at(ls, document, params.position, False) if document and ls.session.ready else None
    )
    if not document or not suggestion:
        return types.CompletionList(is_incomplete=True, items=[])
    row, column = suggestion.cursor
    left = document.text.line(row)[:column]
    word = re.split(r"\W", left)[-1]  # Menus filter their items by the word at the cursor.
    text = word + suggestion.text[len(suggestion.present) :]
    item = types.CompletionItem(
        label=text.strip().partition("\n")[0],
        kind=types.CompletionItemKind.Text,
        detail="Caveat: risk " + ", ".join(f"{line.record.risk:.0%}" for line in suggestion.completion.lines),
        filter_text=text,
        insert_text_format=types.InsertTextFormat.PlainText,
        insert_text_mode=types.InsertTextMode.AsIs,
        text_edit=types.TextEdit(document.text.range(row, column - len(word), column), text),
        command=accept_command(suggestion),
    )
    return types.CompletionList(is_incomplete=True, items=[item])

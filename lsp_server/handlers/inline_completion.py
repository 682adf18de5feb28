"""`textDocument/inlineCompletion`: ghost text."""

from lsprotocol import types

from caveat.lsp_server.completions import accept_command, suggestion_at
from caveat.lsp_server.server import Server


async def inline_completion(
    ls: Server, params: types.InlineCompletionParams
) -> list[types.InlineCompletionItem]:
    document, selected = ls.documents.get(params.text_document.uri), params.context.selected_completion_info
    invoked = params.context.trigger_kind == types.InlineCompletionTriggerKind.Invoked
    suggestion = document and await suggestion_at(ls, document, params.position, invoked, selected)
    if not document or not suggestion:
        return []
    if selected:
        return [
            types.InlineCompletionItem(
                suggestion.text, range=selected.range, command=accept_command(suggestion)
            )
        ]
    row, column = suggestion.cursor
    rest = suggestion.text[len(suggestion.present) :]
    return [
        types.InlineCompletionItem(
            rest, range=document.text.range(row, column, column), command=accept_command(suggestion)
        )
    ]

// Show quick fixes that were asked for, even where VS Code has stopped waiting for them.
import * as vscode from "vscode";
import type { ProvideCodeActionsSignature as Next } from "vscode-languageclient/node";

/**
 * Shortly after the cursor moves, VS Code asks for code actions by itself. That cancels a request of the user's
 * which is still under way, and the menu never opens. So it is opened again once the server has the fixes.
 */
export async function provideFixes(...[document, range, context, token, next]: [...Parameters<Next>, Next]) {
  if (context.triggerKind !== vscode.CodeActionTriggerKind.Invoke) {
    return next(document, range, context, token);
  }
  const version = document.version;
  const actions = await next(document, range, context, new vscode.CancellationTokenSource().token);
  const editor = vscode.window.activeTextEditor;
  const stayed = editor?.document === document && document.version === version && editor.selection.isEqual(range);
  if (token.isCancellationRequested && actions?.length && stayed) {
    void vscode.commands.executeCommand("editor.action.quickFix");
  }
  return actions;
}

// Check a file, a selection, or git's uncommitted changes, and say what came of it.
import * as vscode from "vscode";
import { Server } from "./server";

interface Line {
  flagged: boolean;
}

/** Undefined when the user cancels. */
async function check(
  server: Server,
  document: vscode.TextDocument,
  argument: object = {},
  token?: vscode.CancellationToken,
): Promise<Line[] | undefined> {
  const whole = { uri: server.uriOf(document), ...argument };
  const result = await server.execute<{ files: { lines: Line[] }[] } | null>("caveat.check", whole, token);
  return result?.files[0]?.lines;
}

async function report(lines: Line[] | undefined): Promise<void> {
  if (!lines) {
    return;
  }
  const flagged = lines.filter((line) => line.flagged).length;
  const message = `Caveat: ${flagged} of ${lines.length} lines flagged.`;
  if (await vscode.window.showInformationMessage(message, ...(flagged ? ["Show Problems"] : []))) {
    await vscode.commands.executeCommand("workbench.actions.view.problems");
  }
}

function activeEditor(): vscode.TextEditor {
  if (!vscode.window.activeTextEditor) {
    throw new Error("open a file first");
  }
  return vscode.window.activeTextEditor;
}

export async function checkFile(server: Server): Promise<void> {
  await report(await check(server, activeEditor().document));
}

export async function checkSelection(server: Server): Promise<void> {
  const { document, selections } = activeEditor();
  const lines = [];
  for (const { start, end } of selections) {
    const found = await check(server, document, { range: { start, end } });
    if (!found) {
      return;
    }
    lines.push(...found);
  }
  await report(lines);
}

/** A folder outside git is no fault, as long as another is inside. */
async function changedFiles(server: Server): Promise<string[]> {
  const places = vscode.workspace.workspaceFolders?.map((folder) => folder.uri) ?? [activeEditor().document.uri];
  const answers = await Promise.allSettled(
    places.map((uri) => server.execute<{ uris: string[] }>("caveat.changes", { uri: uri.toString() })),
  );
  if (answers.every((answer) => answer.status === "rejected")) {
    throw answers[0]?.reason;
  }
  return [...new Set(answers.flatMap((answer) => (answer.status === "fulfilled" ? answer.value.uris : [])))];
}

export async function checkUncommitted(server: Server): Promise<void> {
  if (!vscode.workspace.isTrusted) {
    throw new Error("git is run only in a trusted workspace");
  }
  const uris = await changedFiles(server);
  const options = { location: vscode.ProgressLocation.Notification, title: "Caveat: checking", cancellable: true };
  const lines = await vscode.window.withProgress(options, async (progress, token) => {
    const all: Line[] = [];
    for (const uri of uris.map((one) => vscode.Uri.parse(one))) {
      progress.report({ message: vscode.workspace.asRelativePath(uri).replaceAll("](", "]\u200b(") });
      try {
        const document = await vscode.workspace.openTextDocument(uri);
        const found = await check(server, document, { uncommitted: true }, token);
        if (!found) {
          return undefined;
        }
        // VS Code soon closes a document that has no tab, and its marks would go with it.
        if (found.some((line) => line.flagged)) {
          await vscode.window.showTextDocument(document, { preview: false, preserveFocus: true });
        }
        all.push(...found);
      } catch (error) {
        if (token.isCancellationRequested) {
          return undefined;
        }
        void vscode.window.showWarningMessage(`Caveat: ${error instanceof Error ? error.message : String(error)}`);
      }
      progress.report({ increment: 100 / uris.length });
    }
    return all;
  });
  await report(lines);
}

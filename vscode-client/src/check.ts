// Check the file in the active editor, and say what came of it.
import * as vscode from "vscode";
import { Server } from "./server";

interface Checked {
  files: { lines: { flagged: boolean }[] }[];
}

export async function checkFile(server: Server): Promise<void> {
  const document = vscode.window.activeTextEditor?.document;
  if (!document) {
    throw new Error("open a file first");
  }
  const result = await server.execute<Checked | null>("caveat.check", { uri: server.uriOf(document) });
  const lines = result?.files[0]?.lines;
  if (!lines) {
    return;
  }
  const flagged = lines.filter((line) => line.flagged).length;
  const message = `Caveat: ${flagged} of ${lines.length} lines flagged.`;
  if (await vscode.window.showInformationMessage(message, ...(flagged ? ["Show Problems"] : []))) {
    await vscode.commands.executeCommand("workbench.actions.view.problems");
  }
}

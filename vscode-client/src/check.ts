// Check a file, a selection, or git's uncommitted changes, and say what came of it.
import * as vscode from "vscode";
import { Server } from "./server";

interface Line {
  line: number;
  flagged: boolean;
  suspect: boolean;
  defect_risk: number;
}

interface Result {
  files: { lines: Line[] }[];
  document: vscode.TextDocument;
  unchecked: { what: string; reason: string }[];
}

const SUBJECTS: Record<string, string> = {
  file: "A file was",
  names: "Names were",
  imports: "Some imports were",
  dependents: "Other files were",
  function: "Some functions were",
};
const MOST_SUSPECTS = 3;

/** One after another. Undefined when the user cancels. */
async function check(
  server: Server,
  parts: [vscode.TextDocument, object][],
  token?: vscode.CancellationToken,
): Promise<Result[] | undefined> {
  const results = [];
  for (const [document, argument] of parts) {
    const whole = { uri: server.uriOf(document), ...argument };
    const result = await server.execute<Result | null>("caveat.check", whole, token);
    if (!result) {
      return undefined;
    }
    results.push({ ...result, document });
  }
  return results;
}

const linesOf = (results: Result[]) => results.flatMap((result) => result.files.flatMap((file) => file.lines));

/** Each under the label of the button that leads to it. */
function suspectsOf(results: Result[]): Map<string, [vscode.TextDocument, number]> {
  const found = results.flatMap((result) =>
    linesOf([result])
      .filter((line) => line.suspect)
      .map((line) => ({ ...line, document: result.document })),
  );
  const riskiest = found.sort((one, other) => other.defect_risk - one.defect_risk).slice(0, MOST_SUSPECTS);
  return new Map(
    riskiest.map(({ document, line }) => [`${document.uri.path.split("/").pop()}:${line}`, [document, line - 1]]),
  );
}

/** `empty` says why there may have been no line. */
async function report(results: Result[] | undefined, empty = "there is no line of code to check"): Promise<void> {
  if (!results) {
    return;
  }
  const lines = linesOf(results);
  const flagged = lines.filter((line) => line.flagged).length;
  const gaps = results.flatMap((result) => result.unchecked);
  const sentences = new Set(gaps.map((gap) => ` ${SUBJECTS[gap.what] ?? "A part was"} not checked: ${gap.reason}.`));
  const summary = lines.length ? `${flagged} of ${lines.length} lines flagged` : empty;
  const suspects = suspectsOf(results);
  const look = suspects.size ? ` Worth a look: ${[...suspects.keys()].join(", ")}.` : "";
  const message = `Caveat: ${summary}.${look}${[...sentences].join("")}`.replaceAll("](", "]\u200b(");
  const buttons = [...(flagged ? ["Show Problems"] : []), ...suspects.keys()];
  const picked = await vscode.window.showInformationMessage(message, ...buttons);
  const [document, row] = suspects.get(picked ?? "") ?? [];
  if (document && row !== undefined) {
    await vscode.window.showTextDocument(document, { selection: new vscode.Range(row, 0, row, 0) });
  } else if (picked) {
    await vscode.commands.executeCommand("workbench.actions.view.problems");
  }
}

function activeEditor(): vscode.TextEditor {
  if (!vscode.window.activeTextEditor) {
    throw new Error("open a file first");
  }
  return vscode.window.activeTextEditor;
}

function cellsOf(notebook: vscode.NotebookDocument, argument: object): [vscode.TextDocument, object][] {
  const cells = notebook.getCells().filter((cell) => cell.kind === vscode.NotebookCellKind.Code);
  return cells.map((cell) => [cell.document, argument]);
}

export async function checkFile(server: Server): Promise<void> {
  const notebook = vscode.window.activeNotebookEditor?.notebook;
  await report(await check(server, notebook ? cellsOf(notebook, {}) : [[activeEditor().document, {}]]));
}

export async function checkSelection(server: Server): Promise<void> {
  const { document, selections } = activeEditor();
  await report(
    await check(
      server,
      selections.map(({ start, end }) => [document, { range: { start, end } }]),
    ),
  );
}

/** VS Code soon closes a document that has no tab, and its marks would go with it. So one with marks is shown. */
async function checkChanged(server: Server, uri: vscode.Uri, token: vscode.CancellationToken) {
  const [argument, how] = [{ uncommitted: true }, { preview: false, preserveFocus: true }];
  const notebook = uri.path.endsWith(".ipynb") ? await vscode.workspace.openNotebookDocument(uri) : undefined;
  const parts = notebook ? cellsOf(notebook, argument) : [];
  if (!notebook) {
    parts.push([await vscode.workspace.openTextDocument(uri), argument]);
  }
  const results = await check(server, parts, token);
  if (results && linesOf(results).some((line) => line.flagged)) {
    await (notebook ? vscode.window.showNotebookDocument(notebook, how) : vscode.window.showTextDocument(uri, how));
  }
  return results;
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
  const results = await vscode.window.withProgress(options, async (progress, token) => {
    const all: Result[] = [];
    for (const uri of uris.map((one) => vscode.Uri.parse(one))) {
      progress.report({ message: vscode.workspace.asRelativePath(uri).replaceAll("](", "]\u200b(") });
      try {
        const found = await checkChanged(server, uri, token);
        if (!found) {
          return undefined;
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
  await report(results, "no line of code is uncommitted");
}

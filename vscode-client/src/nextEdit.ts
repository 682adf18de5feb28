// Show the next edit in place as a small diff, or as a pointer. Tab goes there, and Tab applies it.
import * as vscode from "vscode";
import { GhostText } from "./ghost";
import { Edit, Server } from "./server";
import { setting } from "./settings";

const PAUSE = 350; // milliseconds
const NEAR = 2; // lines from the cursor, within which a mere move of it brings an edit up
const LONGEST = 100; // characters of the new text that are shown

interface Shown {
  edit: Edit;
  editor: vscode.TextEditor;
  line: number; // of the cursor. Once it leaves both this line and the edit, Tab is the editor's again.
}

function noteAt(editor: vscode.TextEditor, line: number, contentText: string): vscode.DecorationOptions {
  const end = editor.document.lineAt(line).range.end;
  return { range: new vscode.Range(end, end), renderOptions: { after: { contentText } } };
}

function preview(text: string): string {
  const flat = text.replace(/\r?\n\s*/g, " ⏎ ");
  return (flat.length > LONGEST ? `${flat.slice(0, LONGEST)}…` : flat).replaceAll(" ", "\u00a0");
}

export class NextEdit implements vscode.Disposable {
  private readonly removed = vscode.window.createTextEditorDecorationType({
    backgroundColor: new vscode.ThemeColor("diffEditor.removedTextBackground"),
    textDecoration: "line-through",
  });
  private readonly added = vscode.window.createTextEditorDecorationType({
    after: { backgroundColor: new vscode.ThemeColor("diffEditor.insertedTextBackground") },
  });
  private readonly note = vscode.window.createTextEditorDecorationType({
    after: { color: new vscode.ThemeColor("editorGhostText.foreground"), margin: "0 0 0 2em" },
  });
  private readonly listeners = [
    vscode.workspace.onDidChangeTextDocument((event) => this.edited(event)),
    vscode.window.onDidChangeTextEditorSelection(() => this.moved()),
    vscode.window.onDidChangeActiveTextEditor(() => this.moved()),
    vscode.window.onDidChangeTextEditorVisibleRanges(() => this.draw()),
    vscode.workspace.onDidChangeConfiguration((event) => event.affectsConfiguration("caveat") && this.clear()),
  ];
  private shown?: Shown;
  private timer?: NodeJS.Timeout;
  private asking?: vscode.CancellationTokenSource;
  private isEdited = false; // since the server last answered
  private jumping = false;

  constructor(
    private readonly server: Server,
    private readonly ghost: GhostText,
  ) {
    ghost.onOffer = () => this.clear();
  }

  /** Goes to the edit; or applies it, if the cursor is there. */
  async take(): Promise<void> {
    const shown = this.shown;
    if (!shown) {
      return;
    }
    const { uri, range, newText } = shown.edit;
    if (this.isAt(shown)) {
      await shown.editor.edit((builder) => builder.replace(range, newText));
      return this.askAfter(0, true);
    }
    this.jumping = true;
    try {
      const selection = new vscode.Range(range.start, range.start);
      const editor = await vscode.window.showTextDocument(uri, { selection, preview: false });
      editor.revealRange(range, vscode.TextEditorRevealType.InCenterIfOutsideViewport);
      if (this.shown === shown) {
        this.show({ edit: shown.edit, editor, line: range.start.line });
      }
    } finally {
      this.jumping = false;
    }
  }

  async refuse(): Promise<void> {
    this.clear();
    await this.server.execute("caveat.refuseEdit", {});
  }

  dispose(): void {
    this.clear();
    vscode.Disposable.from(this.removed, this.added, this.note, ...this.listeners).dispose();
  }

  private isIn({ edit, editor }: Shown): boolean {
    return editor.document.uri.toString() === edit.uri.toString();
  }

  private isAt(shown: Shown): boolean {
    const { line } = shown.editor.selection.active;
    return this.isIn(shown) && shown.edit.range.start.line <= line && line <= shown.edit.range.end.line;
  }

  private edited({ document, contentChanges }: vscode.TextDocumentChangeEvent): void {
    if (contentChanges.length === 0) {
      return;
    }
    if (document === vscode.window.activeTextEditor?.document) {
      this.askAfter(PAUSE, true);
    } else if (document.uri.toString() === this.shown?.edit.uri.toString()) {
      this.clear();
    }
  }

  private moved(): void {
    const editor = vscode.window.activeTextEditor;
    const shown = this.shown;
    if (this.jumping) {
      return;
    }
    if (shown && shown.editor === editor && (editor.selection.active.line === shown.line || this.isAt(shown))) {
      return this.draw();
    }
    this.askAfter(PAUSE, this.isEdited);
  }

  private askAfter(pause: number, edited: boolean): void {
    this.clear();
    const editor = vscode.window.activeTextEditor;
    if (!editor || !setting<boolean>("nextEdits")) {
      return;
    }
    this.isEdited = edited;
    const { token } = (this.asking = new vscode.CancellationTokenSource());
    this.timer = setTimeout(() => void this.ask(editor, token, pause === 0), pause);
  }

  private async ask(editor: vscode.TextEditor, token: vscode.CancellationToken, afterAnAccept: boolean): Promise<void> {
    const { line } = editor.selection.active;
    const edit = await this.server.nextEdit(editor.document, editor.selection.active, token);
    if (token.isCancellationRequested) {
      return;
    }
    const shown = edit && { edit, editor, line };
    const isWanted = shown && (this.isEdited || (this.isIn(shown) && Math.abs(edit.range.start.line - line) <= NEAR));
    this.isEdited = false;
    // On an empty line Tab indents.
    const isIndenting = editor.document.lineAt(line).isEmptyOrWhitespace && !afterAnAccept;
    if (isWanted && !isIndenting && !this.ghost.isOffering) {
      this.show(shown);
    }
  }

  private show(shown: Shown): void {
    this.clear();
    this.shown = shown;
    this.draw();
    void vscode.commands.executeCommand("setContext", "caveat.nextEdit", true);
  }

  private draw(): void {
    if (!this.shown) {
      return;
    }
    const { editor, edit } = this.shown;
    const { range } = edit;
    const isHere = this.isIn(this.shown);
    const inSight = isHere && editor.visibleRanges.some((visible) => visible.contains(range.start));
    const file = isHere ? "line " : `${vscode.workspace.asRelativePath(edit.uri)}:`;
    const after = { contentText: preview(edit.newText) };
    editor.setDecorations(this.removed, isHere ? [range] : []);
    editor.setDecorations(this.added, isHere ? [{ range: range.with(range.end), renderOptions: { after } }] : []);
    editor.setDecorations(this.note, [
      inSight
        ? noteAt(editor, range.start.line, this.isAt(this.shown) ? "Tab: apply" : "Tab: go here")
        : noteAt(editor, editor.selection.active.line, `Tab: next edit, in ${file}${range.start.line + 1}`),
    ]);
  }

  private clear(): void {
    clearTimeout(this.timer);
    this.asking?.cancel();
    this.isEdited = false;
    if (this.shown) {
      for (const decoration of [this.removed, this.added, this.note]) {
        this.shown.editor.setDecorations(decoration, []);
      }
      this.shown = undefined;
      void vscode.commands.executeCommand("setContext", "caveat.nextEdit", false);
    }
  }
}

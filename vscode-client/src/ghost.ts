// Show a suggestion's risks before it is accepted, and keep it from changing under the mouse.
import * as vscode from "vscode";

type Answer = vscode.InlineCompletionItem[] | vscode.InlineCompletionList | null | undefined;
type Next = (
  document: vscode.TextDocument,
  position: vscode.Position,
  context: vscode.InlineCompletionContext,
  token: vscode.CancellationToken,
) => vscode.ProviderResult<Answer>;

interface LineRecord {
  line: number;
  defect_risk: number;
  flagged: boolean;
}

interface Offer {
  lines: LineRecord[];
  unfinished: boolean;
}

function placeOf(document: vscode.TextDocument, position: vscode.Position): string {
  return `${document.uri.toString()} ${document.version} ${position.line}:${position.character}`;
}

export class GhostText implements vscode.Disposable {
  private readonly decoration = vscode.window.createTextEditorDecorationType({});
  private readonly listeners = [
    vscode.window.onDidChangeTextEditorSelection(() => this.clearIfMoved()),
    vscode.workspace.onDidChangeTextDocument(() => this.clearIfMoved()),
    vscode.window.onDidChangeActiveTextEditor(() => this.clear()),
  ];
  private shown?: { editor: vscode.TextEditor; place: string; items: vscode.InlineCompletionItem[] };
  private blockWantedAt?: string;
  onOffer?: () => void;

  get isOffering(): boolean {
    return this.shown !== undefined;
  }

  async provide(...[document, position, context, token, next]: [...Parameters<Next>, Next]): Promise<Answer> {
    const place = placeOf(document, position);
    const invoked = context.triggerKind === vscode.InlineCompletionTriggerKind.Invoke;
    // VS Code also "invokes" when the mouse rests on ghost text, to look for other suggestions.
    if (invoked && this.blockWantedAt !== place && this.shown?.place === place) {
      return this.shown.items;
    }
    const answer = await next(document, position, context, token);
    const editor = vscode.window.activeTextEditor;
    if (
      token.isCancellationRequested ||
      editor?.document !== document ||
      placeOf(document, editor.selection.active) !== place
    ) {
      return [];
    }
    const items = Array.isArray(answer) ? answer : (answer?.items ?? []);
    if (invoked) {
      this.blockWantedAt = undefined;
    }
    this.clear();
    if (items[0]) {
      this.shown = { editor, place, items };
      this.onOffer?.();
      this.decorate(editor, position, items[0].command?.arguments?.[0] as Offer);
      void vscode.commands.executeCommand("setContext", "caveat.offering", true);
    }
    return items;
  }

  async completeBlock(): Promise<void> {
    const editor = vscode.window.activeTextEditor;
    if (editor) {
      this.blockWantedAt = placeOf(editor.document, editor.selection.active);
      await this.hide(); // VS Code would keep the suggestion that it shows.
      await vscode.commands.executeCommand("editor.action.inlineSuggest.trigger");
    }
  }

  async hide(): Promise<void> {
    this.clear();
    await vscode.commands.executeCommand("editor.action.inlineSuggest.hide");
  }

  dispose(): void {
    vscode.Disposable.from(this.decoration, ...this.listeners).dispose();
  }

  /** A decoration cannot reach the later lines of ghost text, so the first line names those that would be marked. */
  private decorate(editor: vscode.TextEditor, position: vscode.Position, offer: Offer): void {
    const notes = offer.lines
      .filter((record) => record.flagged && record.line > position.line)
      .map((record) => {
        const down = record.line - 1 - position.line;
        const where = down === 0 ? "" : down === 1 ? " in the next line" : ` ${down} lines down`;
        return `${Math.round(record.defect_risk * 100)}% bug risk${where}`;
      });
    if (offer.unfinished) {
      notes.push("unfinished");
    }
    if (notes.length === 0) {
      return;
    }
    const after = {
      contentText: notes.join(" · "),
      color: new vscode.ThemeColor("editorWarning.foreground"),
      margin: "0 0 0 3em",
    };
    const end = editor.document.lineAt(position.line).range.end;
    editor.setDecorations(this.decoration, [{ range: new vscode.Range(end, end), renderOptions: { after } }]);
  }

  private clearIfMoved(): void {
    const editor = this.shown?.editor;
    if (editor && placeOf(editor.document, editor.selection.active) !== this.shown?.place) {
      this.clear();
    }
  }

  private clear(): void {
    if (this.shown) {
      this.shown.editor.setDecorations(this.decoration, []);
      this.shown = undefined;
      void vscode.commands.executeCommand("setContext", "caveat.offering", false);
    }
  }
}

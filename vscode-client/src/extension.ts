// Put the parts together.
import * as vscode from "vscode";
import { checkFile, checkSelection, checkUncommitted } from "./check";
import { chooseDetector, toggle, toggleLanguage } from "./choices";
import { GhostText } from "./ghost";
import { chooseModel, offerLargeModel } from "./models";
import { NextEdit } from "./nextEdit";
import { Retraining } from "./retrain";
import { Server } from "./server";
import { StatusBar } from "./status";

let server: Server | undefined;

async function guarded(run: () => unknown): Promise<void> {
  try {
    await run();
  } catch (error) {
    void vscode.window.showErrorMessage(`Caveat: ${error instanceof Error ? error.message : String(error)}`);
  }
}

export function activate(context: vscode.ExtensionContext): void {
  const log = vscode.window.createOutputChannel("Caveat", { log: true });
  const status = new StatusBar();
  const ghost = new GhostText();
  const running = (server = new Server(context, log, status, ghost));
  const nextEdit = new NextEdit(running, ghost);
  const retraining = new Retraining(running);

  const commands: Record<string, () => unknown> = {
    completeBlock: () => {
      running.requireRunning();
      return ghost.completeBlock();
    },
    hideSuggestion: () => ghost.hide(),
    takeEdit: () => nextEdit.take(),
    dropEdit: () => nextEdit.refuse(),
    checkFile: () => checkFile(running),
    checkSelection: () => checkSelection(running),
    checkUncommitted: () => checkUncommitted(running),
    retrainDetector: () => retraining.run(),
    chooseModel: () => chooseModel(running),
    chooseDetector: () => chooseDetector(running),
    clearMarks: () => running.execute("caveat.clear", {}),
    toggle,
    toggleLanguage,
    restart: () => running.restart(),
    showLog: () => log.show(),
  };
  for (const [name, run] of Object.entries(commands)) {
    context.subscriptions.push(vscode.commands.registerCommand(`caveat.${name}`, () => guarded(run)));
  }
  running.onNoLargeModel = () => void guarded(() => offerLargeModel(context.globalState));
  context.subscriptions.push(
    log,
    status,
    ghost,
    nextEdit,
    retraining,
    vscode.workspace.onDidGrantWorkspaceTrust(() => running.restart()),
    vscode.workspace.onDidChangeConfiguration((event) => {
      if (event.affectsConfiguration("caveat.serverPath")) {
        void running.restart();
      } else if (event.affectsConfiguration("caveat")) {
        void running.refresh();
      }
    }),
  );
  void running.restart();
}

export async function deactivate(): Promise<void> {
  await server?.stop();
}

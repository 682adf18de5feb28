// Choose a model, and try one on the workspace first; and offer the large one.
import * as vscode from "vscode";
import { unpinDetector } from "./choices";
import { Server } from "./server";
import { change, setting } from "./settings";

const LARGE_MODEL = "HuggingFaceTB/SmolLM3-3B";
const OFFERED = "offeredLargeModel";

interface Listed {
  name: string;
  active: boolean;
  about: string;
}

interface Trial {
  models: { name: string; exact_lines: number; characters_saved: number; milliseconds: number }[];
  recommended: string;
  summary: string;
}

async function use(model: string): Promise<void> {
  await unpinDetector();
  await change("model", model);
}

async function tryModel(server: Server, model: string): Promise<void> {
  const active = vscode.window.activeTextEditor?.document.uri;
  const folder = (active && vscode.workspace.getWorkspaceFolder(active)) ?? vscode.workspace.workspaceFolders?.[0];
  if (!folder) {
    throw new Error("open a folder first: the model is tried on your own code");
  }
  const argument = { model, project: folder.uri.fsPath };
  const trial = await server.executeLong<Trial>("Caveat: trying the model", "caveat.tryModel", argument);
  if (!trial) {
    return;
  }
  const percent = (share: number) => `${Math.round(100 * share)}%`;
  const figures = trial.models.map(
    (tried) =>
      `${tried.name}: ${percent(tried.exact_lines)} of lines exact, ${percent(tried.characters_saved)} of typing ` +
      `saved, ${Math.round(tried.milliseconds)} ms.`,
  );
  const action = trial.recommended === trial.models[0]?.name ? "Switch Anyway" : "Switch";
  if (await vscode.window.showInformationMessage(`Caveat: ${trial.summary} ${figures.join(" ")}`, action)) {
    await use(model);
  }
}

async function pickModel(server: Server): Promise<string | undefined> {
  const named = { label: "Another model on the hub…" };
  const folder = { label: "A folder…" };
  const listed = await server.json<Listed[]>("models");
  const current = setting<string>("model") || listed.find((model) => model.active)?.name;
  const known = listed.map(({ name, about }) => ({
    label: name,
    detail: about,
    description: name === current ? "in use" : "",
  }));
  const picked = await vscode.window.showQuickPick([...known, named, folder], { title: "Caveat: Choose Model" });
  let model = picked?.label;
  if (picked === named) {
    model = (await vscode.window.showInputBox({ prompt: "A causal language model, as owner/name" }))?.trim();
  } else if (picked === folder) {
    model = (await vscode.window.showOpenDialog({ canSelectFiles: false, canSelectFolders: true }))?.[0]?.fsPath;
  }
  return model === current ? undefined : model;
}

export async function chooseModel(server: Server): Promise<void> {
  const model = await pickModel(server);
  if (!model) {
    return;
  }
  const first = {
    label: "Try it first",
    detail: "Measure it beside the one in use, on this workspace. About 5 minutes.",
  };
  const now = { label: "Switch now" };
  const picked = await vscode.window.showQuickPick([first, now], { title: `Caveat: ${model}` });
  if (picked) {
    await (picked === first ? tryModel(server, model) : use(model));
  }
}

/** Once for each user. The server downloads it, and completes with the small one meanwhile. */
export async function offerLargeModel(state: vscode.Memento): Promise<void> {
  if (state.get(OFFERED)) {
    return;
  }
  await state.update(OFFERED, true);
  const question =
    "Caveat: a larger model, SmolLM3-3B, writes better blocks and tells better when code is wrong. " +
    "It is a download of 6.2 GB, and needs 2.2 GB of memory.";
  if (await vscode.window.showInformationMessage(question, "Download and Use It")) {
    await change("largeModel", LARGE_MODEL);
  }
}

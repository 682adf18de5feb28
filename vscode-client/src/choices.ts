// The palette's commands that change what is in use.
import * as vscode from "vscode";
import { Server } from "./server";
import { change, setting } from "./settings";

interface Detector {
  name: string;
  role: string;
  model: string | null;
  active: boolean;
  usable: boolean;
  shipped: boolean;
}

const models = () => [`--model=${setting<string>("model")}`, `--large-model=${setting<string>("largeModel")}`];

export async function chooseDetector(server: Server): Promise<void> {
  const where = (vscode.workspace.workspaceFolders ?? []).slice(0, 1).map((root) => `--project=${root.uri.fsPath}`);
  const listing = server.json<Detector[]>("detectors", ...models(), ...where);
  const items = listing.then((detectors) =>
    detectors
      .filter((detector) => detector.usable)
      .map((detector) => ({
        label: detector.name,
        description:
          (setting<string>("detector") || (detector.active && detector.name)) === detector.name ? "in use" : "",
        detail: `${detector.shipped ? "Shipped" : "Trained here"}, for ${detector.role} with ${detector.model ?? "any model"}`,
      })),
  );
  const picked = await vscode.window.showQuickPick(items, { title: "Caveat: Choose Detector" });
  if (picked) {
    await useDetector(server, picked.label);
  }
}

export async function useDetector(server: Server, name: string, project?: string): Promise<void> {
  const where = project ? [`--project=${project}`] : [];
  await server.json("detectors", "use", name, ...models(), ...where);
  await unpinDetector();
  await server.refresh();
}

/** The `detector` setting would override the model's active detector. */
export async function unpinDetector(): Promise<void> {
  if (setting<string>("detector")) {
    await change("detector", undefined);
  }
}

export async function toggle(): Promise<void> {
  await change("enabled", !setting<boolean>("enabled"));
}

export async function toggleLanguage(): Promise<void> {
  const language = vscode.window.activeTextEditor?.document.languageId;
  if (!language) {
    throw new Error("open a file in that language first");
  }
  const disabled = setting<string[]>("disabledLanguages");
  const others = disabled.filter((name) => name !== language);
  await change("disabledLanguages", others.length < disabled.length ? others : [...disabled, language]);
}

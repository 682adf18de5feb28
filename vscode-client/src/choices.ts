// The palette's commands that change what is in use.
import * as vscode from "vscode";
import { Server } from "./server";
import { change, setting } from "./settings";

const MODELS = [
  { label: "HuggingFaceTB/SmolLM2-360M-Instruct", detail: "The default. 0.7 GB." },
  { label: "HuggingFaceTB/SmolLM2-135M-Instruct", detail: "Faster, and right less often. 0.3 GB." },
  { label: "HuggingFaceTB/SmolLM2-1.7B-Instruct", detail: "Right more often, and five times as slow. 3.4 GB." },
  { label: "Qwen/Qwen2.5-Coder-0.5B", detail: "Also reads the text after the cursor. Quality unmeasured." },
  { label: "Qwen/Qwen2.5-Coder-1.5B", detail: "The same, larger and slower. Quality unmeasured." },
];

interface Detector {
  name: string;
  role: string;
  model: string | null;
  active: boolean;
  usable: boolean;
  shipped: boolean;
}

export async function chooseModel(): Promise<void> {
  const current = setting<string>("model");
  const named = { label: "Another model on the hub…" };
  const folder = { label: "A folder…" };
  const known = MODELS.map((model) => ({ ...model, description: model.label === current ? "in use" : "" }));
  const picked = await vscode.window.showQuickPick([...known, named, folder], { title: "Caveat: Choose Model" });
  let model = picked?.label;
  if (picked === named) {
    model = (await vscode.window.showInputBox({ prompt: "A causal language model, as owner/name" }))?.trim();
  } else if (picked === folder) {
    model = (await vscode.window.showOpenDialog({ canSelectFiles: false, canSelectFolders: true }))?.[0]?.fsPath;
  }
  if (model && model !== current) {
    await unpinDetector();
    await change("model", model);
  }
}

export async function chooseDetector(server: Server): Promise<void> {
  const listing = server.json<Detector[]>("detectors", `--model=${setting<string>("model")}`);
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

export async function useDetector(server: Server, name: string): Promise<void> {
  await server.json("detectors", "use", name, `--model=${setting<string>("model")}`);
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

// Retrain the detector, and show the old and new figures side by side.
import * as vscode from "vscode";
import { unpinDetector, useDetector } from "./choices";
import { Server } from "./server";

interface Metrics {
  lines: number;
  unit?: string;
  roc_auc: number;
  brier_skill: number;
  calibration_error: number;
  baselines?: Record<string, { roc_auc: number }>;
}

interface Outcome {
  name: string;
  role: string;
  active: boolean;
  project: string | null;
  metrics: Metrics;
  previous: { name: string; metrics: Metrics };
}

const SCHEME = "caveat-report";
const FIGURES = [
  ["roc_auc", "ROC-AUC", "↑ better"],
  ["brier_skill", "Brier skill", "↑ better"],
  ["calibration_error", "Calibration error", "↓ better"],
] as const;
const BASELINES = { random: "chance", "text-only": "the text alone", "line-probability": "the line's probability" };

const PURPOSES: Record<string, string> = { completion: "completions", defect: "squiggles" };
const COLLU_BENCH = "lt-asset/collu-bench";

interface Source {
  source: string;
  history?: boolean;
  slips?: boolean;
}

function verdict(outcome: Outcome): string {
  const purpose = `For ${PURPOSES[outcome.role] ?? outcome.role}`;
  return outcome.active
    ? `${purpose}, the new detector is better, and is now in use.`
    : `${purpose}, no clear gain was found, so nothing changes.`;
}

function report(outcome: Outcome): string {
  const [before, after] = [outcome.previous.metrics, outcome.metrics];
  const row = (label: string, ...cells: string[]) =>
    label.padEnd(25) +
    cells
      .map((cell) => cell.padEnd(8))
      .join("")
      .trimEnd();
  return [
    verdict(outcome).replaceAll(", ", ",\n"),
    `New: ${outcome.name}`,
    `Old: ${outcome.previous.name}`,
    "",
    row(`${after.lines} held-out ${after.unit ?? "lines"}`, "before", "after"),
    ...FIGURES.map(([key, label, note]) => row(label, before[key].toFixed(3), after[key].toFixed(3), note)),
    "",
    "ROC-AUC without a detector",
    ...Object.entries(BASELINES).map(([key, label]) =>
      row(`  ${label}`, after.baselines?.[key]?.roc_auc.toFixed(3) ?? ""),
    ),
    "",
  ].join("\n");
}

async function pickSource(): Promise<Source | undefined> {
  const roots = (vscode.workspace.workspaceFolders ?? []).map((root) => root.uri.fsPath);
  const choices: (vscode.QuickPickItem & Partial<Source>)[] = [
    ...roots.map((source) => ({ label: "This workspace", description: source, source })),
    ...roots.map((source) => ({ label: "Slips planted in its code", description: source, source, slips: true })),
    ...roots.map((source) => ({ label: "Its bug fixes, from git", description: source, source, history: true })),
    { label: "Collu-Bench", description: `downloads ${COLLU_BENCH}`, source: COLLU_BENCH },
  ];
  const folder = { label: "A folder…", description: "of code, of Collu-Bench, or a data set" };
  const file = { label: "A file…", description: "of Collu-Bench, of tasks or of generations" };
  choices.push(folder, file);
  const picked = await vscode.window.showQuickPick(choices, { title: "Caveat: Retrain on" });
  const options = { canSelectFiles: picked === file, canSelectFolders: picked === folder, openLabel: "Retrain" };
  const source = picked && (picked.source ?? (await vscode.window.showOpenDialog(options))?.[0]?.fsPath);
  return source ? { source, history: picked.history, slips: picked.slips } : undefined;
}

async function pickMinutes(): Promise<number | undefined> {
  const items = [10, 3, 30, 120].map((minutes) => ({ label: `About ${minutes} minutes`, minutes }));
  return (await vscode.window.showQuickPick(items, { title: "Caveat: Retrain for" }))?.minutes;
}

export class Retraining implements vscode.Disposable {
  private readonly reports = new Map<string, string>();
  private readonly provider = vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
    provideTextDocumentContent: (uri) => this.reports.get(uri.path),
  });

  constructor(private readonly server: Server) {}

  async run(): Promise<void> {
    const source = await pickSource();
    const minutes = source && (await pickMinutes());
    const outcomes = source && minutes ? await this.train(source, minutes) : [];
    if (outcomes.some((outcome) => outcome.active)) {
      await unpinDetector();
    }
    if (outcomes[0]) {
      const uri = vscode.Uri.from({ scheme: SCHEME, path: `${outcomes[0].name}.txt` });
      this.reports.set(uri.path, outcomes.map(report).join("\n"));
      await vscode.window.showTextDocument(uri, { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true });
    }
    await this.tell(outcomes);
  }

  dispose(): void {
    this.provider.dispose();
  }

  private async train(source: Source, minutes: number): Promise<Outcome[]> {
    const argument = { ...source, minutes };
    const result = await this.server.executeLong<{ detectors: Outcome[] }>(
      "Caveat: retraining",
      "caveat.retrain",
      argument,
    );
    return result?.detectors ?? [];
  }

  /** In one notice, however many detectors were trained. */
  private async tell(outcomes: Outcome[]): Promise<void> {
    const switched = outcomes.filter((outcome) => outcome.active);
    const [action, message] = [switched.length ? "Go Back" : "Use It Anyway", outcomes.map(verdict).join(" ")];
    if (outcomes.length && (await vscode.window.showInformationMessage(`Caveat: ${message}`, action))) {
      for (const { active, previous, name, project } of switched.length ? switched : outcomes) {
        await useDetector(this.server, active ? previous.name : name, project ?? undefined);
      }
    }
  }
}

// The status bar's item: what the server is doing, or why it is not.
import * as vscode from "vscode";
import { setting } from "./settings";

export interface Status {
  state: string;
  message: string;
  percentage?: number | null;
}

export interface Stats {
  characters_saved: number;
  squiggled_lines: number;
  squiggled_lines_edited: number;
  message: string;
}

function worth({ characters_saved: saved, squiggled_lines: all, squiggled_lines_edited: edited }: Stats): string {
  const typing = saved ? ` · ${saved.toLocaleString("en", { notation: "compact" })} saved` : "";
  return typing + (all ? ` · ${edited}/${all} squiggles edited` : "");
}

const ICONS: Record<string, string> = {
  ready: "check",
  idle: "circle-outline",
  off: "circle-slash",
  failed: "error",
  downloading: "cloud-download",
  "not installed": "cloud-download",
};
const LONGEST_REASON = 50;

export class StatusBar implements vscode.Disposable {
  private readonly item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Right, 100);
  private readonly listeners = [
    vscode.window.onDidChangeActiveTextEditor(() => this.show(this.status)),
    vscode.workspace.onDidChangeConfiguration(() => this.show(this.status)),
  ];
  private status: Status = { state: "starting", message: "" };

  private stats?: Stats;

  count(stats: Stats): void {
    this.stats = stats;
    this.show(this.status);
  }

  show(status: Status): void {
    this.status = status;
    const language = vscode.window.activeTextEditor?.document.languageId ?? "";
    const off = !setting<boolean>("enabled") || setting<string[]>("disabledLanguages").includes(language);
    const state = off ? "off" : status.state;
    let detail = typeof status.percentage === "number" && !off ? ` ${status.percentage}%` : "";
    if (state === "failed") {
      const reason = status.message.replaceAll("$(", "$ (");
      detail = `: ${reason.slice(0, LONGEST_REASON)}${reason.length > LONGEST_REASON ? "…" : ""}`;
    }
    if (this.stats && (state === "ready" || state === "thinking")) {
      detail += worth(this.stats);
    }
    this.item.name = "Caveat";
    this.item.text = `$(${ICONS[state] ?? "loading~spin"}) Caveat: ${state}${detail}`;
    this.item.backgroundColor = state === "failed" ? new vscode.ThemeColor("statusBarItem.errorBackground") : undefined;
    const missing = state === "not installed";
    const lines = [status.message, this.stats?.message, "Click for the log."];
    this.item.tooltip = missing ? status.message : lines.filter(Boolean).join("\n");
    this.item.command = missing ? "caveat.restart" : "caveat.showLog";
    this.item.show();
  }

  dispose(): void {
    vscode.Disposable.from(this.item, ...this.listeners).dispose();
  }
}

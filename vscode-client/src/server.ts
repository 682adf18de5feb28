// Start, restart and talk to the language server.
import * as os from "node:os";
import { createInterface } from "node:readline";
import * as vscode from "vscode";
import * as lsp from "vscode-languageclient/node";
import { provideFixes } from "./fixes";
import { GhostText } from "./ghost";
import { Program, run } from "./program";
import { Stats, Status, StatusBar } from "./status";

// Not every scheme: output channels and diffs of old revisions are documents too.
const SCHEMES = ["file", "untitled", "vscode-notebook-cell"];

type Report = lsp.WorkDoneProgressBegin | lsp.WorkDoneProgressReport | lsp.WorkDoneProgressEnd;

export interface Edit {
  uri: vscode.Uri;
  range: vscode.Range;
  newText: string;
}

function intoLog(input: NodeJS.ReadableStream, log: vscode.LogOutputChannel): void {
  createInterface({ input }).on("line", (line) => log.info(line.replace(/^\d\d:\d\d:\d\d /, "")));
}

class Client extends lsp.LanguageClient {
  protected override fillInitializeParams(params: lsp.InitializeParams): void {
    super.fillInitializeParams(params);
    params.capabilities.experimental = { caveatStatus: true };
  }
}

export class Server {
  /** Called when the small model is ready, and no large one has been chosen. */
  onNoLargeModel?: () => void;
  /** While set, it gets the progress of retraining or of a trial. */
  private onProgress?: (report: Report) => void;
  private readonly program: Program;
  private client?: Client;
  private command?: string;
  private starting = Promise.resolve();
  private longToken?: lsp.ProgressToken;

  constructor(
    context: vscode.ExtensionContext,
    private readonly log: vscode.LogOutputChannel,
    private readonly status: StatusBar,
    private readonly ghost: GhostText,
  ) {
    this.program = new Program(context, log);
  }

  restart(install = false): Promise<void> {
    this.starting = this.starting.then(() => this.start(install)).catch((error: Error) => this.fail(error.message));
    return this.starting;
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    await client?.dispose().catch(() => undefined);
  }

  /** Have the server read the settings, and the active detector, again. */
  async refresh(): Promise<void> {
    if (this.client?.isRunning()) {
      await this.client.sendNotification(lsp.DidChangeConfigurationNotification.type, { settings: null });
    }
  }

  requireRunning(): Client {
    if (!this.client?.isRunning()) {
      throw new Error("the server is not running: try Caveat: Restart");
    }
    return this.client;
  }

  async execute<T>(command: string, argument: object, token?: vscode.CancellationToken): Promise<T> {
    return (await this.requireRunning().sendRequest(
      lsp.ExecuteCommandRequest.type,
      { command, arguments: [argument] },
      token,
    )) as T;
  }

  /** The best one, if any is worth showing. Nobody has asked for it, so a failure goes to the log alone. */
  async nextEdit(
    document: vscode.TextDocument,
    position: vscode.Position,
    token: vscode.CancellationToken,
  ): Promise<Edit | undefined> {
    const client = this.client;
    if (!client?.isRunning() || !SCHEMES.includes(document.uri.scheme)) {
      return undefined;
    }
    const params = client.code2ProtocolConverter.asTextDocumentPositionParams(document, position);
    const convert = client.protocol2CodeConverter;
    try {
      const { edits } = await client.sendRequest<{ edits: (lsp.TextEdit & { uri: string })[] }>(
        "caveat/nextEdit",
        params,
        token,
      );
      return edits[0] && { ...edits[0], uri: convert.asUri(edits[0].uri), range: convert.asRange(edits[0].range) };
    } catch (error) {
      if (!token.isCancellationRequested) {
        this.log.error(`there is no next edit: ${String(error)}`);
      }
      return undefined;
    }
  }

  /** With its progress in a notification. Gives null if the user cancels. */
  async executeLong<T>(title: string, command: string, argument: object): Promise<T | null> {
    if (this.onProgress) {
      throw new Error("a retraining or a trial is already running");
    }
    const options = { location: vscode.ProgressLocation.Notification, title, cancellable: true };
    return vscode.window.withProgress(options, async (progress, token) => {
      this.onProgress = (update) => {
        const share = "percentage" in update && update.percentage !== undefined ? ` ${update.percentage}%` : "";
        progress.report({ message: `${update.message ?? ""}${share}` });
      };
      try {
        return await this.execute<T | null>(command, argument, token);
      } catch (error) {
        if (token.isCancellationRequested) {
          return null;
        }
        throw error;
      } finally {
        this.onProgress = undefined;
      }
    });
  }

  /** As the server knows it. */
  uriOf(document: vscode.TextDocument): string {
    return this.client?.code2ProtocolConverter.asUri(document.uri) ?? document.uri.toString();
  }

  /** Run a subcommand of the program beside the server. */
  async json<T>(...args: string[]): Promise<T> {
    if (!this.command) {
      throw new Error("the server is not installed: try Caveat: Restart");
    }
    return JSON.parse(await run(this.command, [...args, "--json"])) as T;
  }

  private async start(install: boolean): Promise<void> {
    await this.stop();
    this.status.show({ state: install ? "installing" : "starting", message: "" });
    this.command = install ? await this.program.install() : await this.program.find();
    if (!this.command) {
      return this.offerToInstall();
    }
    const client = (this.client = new Client(
      "caveat",
      "Caveat",
      { command: this.command, args: ["serve"], options: { cwd: os.homedir() } },
      {
        documentSelector: SCHEMES.map((scheme) => ({ scheme })),
        initializationOptions: { trusted: vscode.workspace.isTrusted },
        outputChannel: this.log,
        // The server's log is on standard error, which would all be labelled as errors.
        stdioOptions: { stdout: intoLog, stderr: intoLog },
        revealOutputChannelOn: lsp.RevealOutputChannelOn.Never,
        middleware: {
          provideInlineCompletionItems: (...args) => this.ghost.provide(...args),
          provideCodeActions: provideFixes,
          handleWorkDoneProgress: (token, report, next) => this.progress(token, report, next),
        },
      },
    ));
    client.onNotification("caveat/status", (status: Status) => this.status.show(status));
    client.onNotification("caveat/noLargeModel", () => this.onNoLargeModel?.());
    client.onNotification("caveat/noSuggestion", ({ message }: { message: string }) => {
      vscode.window.setStatusBarMessage(message.replaceAll("$(", "$ ("), 5000);
    });
    client.onNotification("caveat/stats", (stats: Stats) => this.status.count(stats));
    client.onDidChangeState(({ newState }) => {
      if (this.client === client) {
        const stopped = newState === lsp.State.Stopped || newState === lsp.State.StartFailed;
        const state = stopped ? "failed" : newState === lsp.State.Running ? "idle" : "starting";
        this.status.show({ state, message: stopped ? "the server has stopped" : "" });
      }
    });
    await client.start();
  }

  private progress(
    token: lsp.ProgressToken,
    report: Report,
    next: (token: lsp.ProgressToken, report: Report) => void,
  ): void {
    if (report.kind === "begin" && ["Retraining", "Trial"].includes(report.title) && this.onProgress) {
      this.longToken = token;
    }
    if (token === this.longToken) {
      this.onProgress?.(report);
    } else {
      next(token, report);
    }
  }

  private offerToInstall(): void {
    this.status.show({ state: "not installed", message: "Click to install the server." });
    const question =
      "Caveat needs its server, which it can install into a Python environment of its own (about 1.5 GB).";
    void vscode.window.showInformationMessage(question, "Install").then((answer) => answer && this.restart(true));
  }

  private fail(message: string): void {
    this.log.error(message);
    this.status.show({ state: "failed", message });
    void vscode.window.showErrorMessage(`Caveat: ${message}`, "Show Log").then((answer) => answer && this.log.show());
  }
}

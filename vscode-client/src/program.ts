// Find the `caveat` program, run it, or install it from the wheel inside this extension.
import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import * as os from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import { setting } from "./settings";

const WINDOWS = process.platform === "win32";

/** Resolves to standard output, or rejects with the last line of standard error. */
export function run(
  command: string,
  args: string[],
  onOutput?: (text: string, isError: boolean) => void,
  signal?: AbortSignal,
) {
  return new Promise<string>((resolve, reject) => {
    // Never in the workspace, which could hold a program or a model of the same name.
    const child = spawn(command, args, {
      cwd: os.homedir(),
      detached: !WINDOWS,
      windowsHide: true,
      stdio: ["ignore", "pipe", "pipe"],
    });
    let output = "";
    let errors = "";
    child.stdout.setEncoding("utf8").on("data", (text: string) => {
      output += text;
      onOutput?.(text, false);
    });
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      errors += text;
      onOutput?.(text, true);
    });
    signal?.addEventListener("abort", () => {
      if (child.pid === undefined || child.exitCode !== null) {
        return;
      }
      // The installer's pip must stop with it.
      if (WINDOWS) {
        spawn("taskkill", ["/T", "/F", "/PID", String(child.pid)]);
      } else {
        process.kill(-child.pid);
      }
    });
    child.on("error", reject).on("close", (code) => {
      const cause = errors
        .trim()
        .split("\n")
        .pop()
        ?.replace(/^caveat: /, "");
      return code === 0 ? resolve(output) : reject(new Error(cause || `${command} ended with status ${code}`));
    });
  });
}

async function answers(command: string, args: string[], expected: RegExp): Promise<boolean> {
  return expected.test(await run(command, args).catch(() => ""));
}

async function findPython(): Promise<string> {
  const check = ["-c", "import sys; print(sys.version_info >= (3, 11))"];
  for (const name of ["python3", "python", "py", "python3.13", "python3.12", "python3.11"]) {
    if (await answers(name, check, /^True/)) {
      return name;
    }
  }
  throw new Error("installing the server needs Python 3.11 or newer on PATH");
}

export class Program {
  private readonly environment: string;
  private readonly own: string;
  private readonly stamp: string;

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly log: vscode.LogOutputChannel,
  ) {
    this.environment = path.join(context.globalStorageUri.fsPath, "server");
    this.own = path.join(this.environment, WINDOWS ? "Scripts/caveat.exe" : "bin/caveat");
    this.stamp = path.join(this.environment, "wheel.sha256");
  }

  /** The program, or undefined if there is none. The extension's own is first brought up to date. */
  async find(): Promise<string | undefined> {
    const configured = setting<string>("serverPath");
    if (configured) {
      if (!(await answers(configured, ["--version"], /^caveat /))) {
        throw new Error(`caveat.serverPath is not the caveat program: ${configured}`);
      }
      return configured;
    }
    if (fs.existsSync(this.stamp)) {
      const current = fs.readFileSync(this.stamp, "utf8") === this.digest();
      return current && (await answers(this.own, ["--version"], /^caveat /)) ? this.own : this.install();
    }
    return (await answers("caveat", ["--version"], /^caveat /)) ? "caveat" : undefined;
  }

  async install(): Promise<string> {
    const python = await findPython();
    const abort = new AbortController();
    this.context.subscriptions.push({ dispose: () => abort.abort() });
    const options = { location: vscode.ProgressLocation.Notification, title: "Caveat", cancellable: true };
    await vscode.window.withProgress(options, async (progress, token) => {
      token.onCancellationRequested(() => abort.abort());
      const onOutput = (text: string, isError: boolean) => {
        this.log.info(text.trimEnd());
        if (!isError) {
          progress.report({ message: text.trim().split("\n").pop(), increment: 25 });
        }
      };
      const installer = this.context.asAbsolutePath("dist/install.py");
      await run(python, [installer, this.environment, this.wheel()], onOutput, abort.signal).catch((error: Error) => {
        throw new Error(abort.signal.aborted ? "installing was cancelled" : `installing failed: ${error.message}`);
      });
    });
    fs.writeFileSync(this.stamp, this.digest());
    return this.own;
  }

  private wheel(): string {
    const folder = this.context.asAbsolutePath("dist");
    return path.join(folder, fs.readdirSync(folder).find((name) => name.endsWith(".whl")) ?? "caveat.whl");
  }

  private digest(): string {
    return createHash("sha256").update(fs.readFileSync(this.wheel())).digest("hex");
  }
}

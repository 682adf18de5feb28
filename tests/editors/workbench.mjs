// A real VS Code, as code-server on loopback with the built .vsix installed, and what a user does in it.
import { execFileSync, spawn } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { launch } from "./browser.mjs";

const here = (name) => fileURLToPath(new URL(name, import.meta.url));
const EDITOR = ":is(.editor-instance, .cell-editor-container)";
const QUIET = {
  "workbench.startupEditor": "none",
  "workbench.colorTheme": "Default Dark Modern",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "chat.disableAIFeatures": true,
  "editor.cursorSurroundingLines": 9,
  "editor.minimap.enabled": false,
  "editor.stickyScroll.enabled": false,
  "editor.quickSuggestions": { other: "off" },
  "files.autoSave": "off",
  "git.enabled": false,
  "telemetry.telemetryLevel": "off",
};

export async function until(condition, seconds = 90) {
  for (const deadline = Date.now() + seconds * 1000; Date.now() < deadline; await sleep(100)) {
    const value = await condition();
    if (value) return value;
  }
  throw new Error(`timed out: ${condition}`);
}

function freePort() {
  return new Promise((resolve) => {
    const server = createServer().listen(0, "127.0.0.1", () => {
      const { port } = server.address();
      server.close(() => resolve(port));
    });
  });
}

export class Workbench {
  async start({ scratch, project, settings, trust = false, path = process.env.PATH }) {
    const bin = join(process.env.CAVEAT_EDITORS, "code-server", "bin");
    const env = {
      ...process.env,
      PATH: `${bin}:${path}`,
      EXTENSIONS_GALLERY: "{}",
      VSCODE_CLI: "1", // Take this PATH, not a login shell's.
      XDG_CONFIG_HOME: join(scratch, "config"),
    };
    const profile = ["--user-data-dir", join(scratch, "user"), "--extensions-dir", join(scratch, "extensions")];
    // code-server is a remote, and so keeps the paths of programs apart from the user's settings.
    const { "caveat.serverPath": serverPath, ...others } = settings;
    const scopes = { User: { ...QUIET, ...others }, Machine: { "caveat.serverPath": serverPath } };
    for (const [scope, values] of Object.entries(scopes)) {
      mkdirSync(join(scratch, "user", scope), { recursive: true });
      writeFileSync(join(scratch, "user", scope, "settings.json"), JSON.stringify(values));
    }
    const program = join(bin, "code-server");
    execFileSync(program, [...profile, "--install-extension", here("../../vscode-client/caveat.vsix")], { env });
    const address = `127.0.0.1:${await freePort()}`;
    const flags = ["--bind-addr", address, "--auth", "none", "--disable-telemetry", "--disable-update-check"];
    this.process = spawn(program, [...profile, ...flags, ...(trust ? [] : ["--disable-workspace-trust"])], {
      env,
      detached: true,
      stdio: "ignore",
    });
    await until(() => fetch(`http://${address}/healthz`).catch(() => false));
    this.browser = await launch();
    this.page = await this.browser.newPage({ viewport: { width: 1180, height: 620 } });
    this.page.setDefaultTimeout(90_000);
    await this.page.route(
      (url) => url.hostname !== "127.0.0.1",
      (route) => route.abort(),
    );
    this.keys = this.page.keyboard;
    await this.page.goto(`http://${address}/?folder=${project}`);
  }

  async stop() {
    await this.browser?.close();
    if (this.process) process.kill(-this.process.pid, "SIGKILL");
  }

  /** The text of each match, with ordinary spaces. */
  async texts(selector) {
    return (await this.page.locator(selector).allTextContents()).map((text) => text.replaceAll("\u00a0", " "));
  }

  async status() {
    return (await this.texts('.statusbar-item[id^="caveat."]')).join("").split(" · ")[0].trim();
  }

  ready(seconds = 150) {
    return until(async () => (await this.status()) === "Caveat: ready", seconds);
  }

  async open(name) {
    await this.page.locator(".explorer-folders-view .monaco-list-row", { hasText: name }).dblclick();
    await this.page.locator(".editor-instance .view-line").first().waitFor();
    await this.page.locator(".editor-instance .view-lines").first().click();
  }

  async pick(label, typed = label) {
    await this.page.locator(".quick-input-widget input").first().waitFor();
    await this.keys.type(typed);
    await this.page.locator(".quick-input-list .monaco-list-row", { hasText: label }).first().click();
  }

  async palette(title) {
    await this.keys.press("F1");
    await this.pick(title);
  }

  async goTo(line) {
    await this.keys.press("Control+g");
    await this.page.locator(".quick-input-widget").waitFor();
    await this.keys.type(String(line));
    await this.page.locator(".quick-input-list", { hasText: `to line ${line}` }).waitFor();
    await this.keys.press("Enter");
    await this.page.locator(".quick-input-widget").waitFor({ state: "hidden" });
    await this.keys.press("End");
  }

  async ghost() {
    const first = (await this.texts(`${EDITOR} :is(.ghost-text-decoration, .ghost-text-decoration-preview)`)).join("");
    return [first, ...(await this.texts(`${EDITOR} .suggest-preview-text .view-line`))].join("\n");
  }

  /** The texts that the extension draws into the lines. */
  notes() {
    return this.page
      .locator(`${EDITOR} .view-line span`)
      .evaluateAll((spans) =>
        spans.map((span) => getComputedStyle(span, "::after").content).filter((content) => content !== "none"),
      );
  }

  /** The one after the first ghost line. */
  async risks() {
    return (await this.notes()).find((content) => content.includes("risk")) ?? "";
  }

  /** Each as the number of its line, and its middle on the page. */
  squiggles(kind = ":is(.squiggly-info, .squiggly-warning)") {
    return this.page.locator(`${EDITOR} ${kind}`).evaluateAll((waves) =>
      waves
        .filter((wave) => wave.isConnected)
        .map((wave) => {
          const numbers = [...wave.closest(".monaco-editor").querySelectorAll(".margin-view-overlays .line-numbers")];
          const number = numbers.find((one) => one.parentElement.style.top === wave.parentElement.style.top);
          const box = wave.getBoundingClientRect();
          return { line: Number(number?.textContent), x: box.x + box.width / 2, y: box.y + box.height / 2 };
        })
        .sort((one, other) => one.line - other.line),
    );
  }

  async squiggledLines() {
    return (await this.squiggles()).map(({ line }) => line).join();
  }

  screenshot(name, clip) {
    return this.page.screenshot({ path: here(`output/${name}.png`), clip });
  }

  /** The language servers that this VS Code has started. */
  servers() {
    // Without -ww, ps cuts a long path off at $COLUMNS, which pytest's workers have.
    const flags = ["-ww", "-o", "pid=,args=", "-g", String(this.process.pid)];
    const table = execFileSync("ps", flags, { encoding: "utf8" });
    return table
      .split("\n")
      .filter((row) => / serve$/.test(row))
      .map((row) => parseInt(row));
  }
}

export function isRunning(id) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${id}/stat`, "utf8"));
  } catch {
    return false;
  }
}

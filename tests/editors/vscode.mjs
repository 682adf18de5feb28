// node vscode.mjs SCENARIO SETUP_JSON: one scenario of test_vscode.py, which prepares its files.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { isRunning, until, Workbench } from "./workbench.mjs";

const code = new Workbench();
const setup = JSON.parse(process.argv[3]);
const decodes = () => readFileSync(setup.log, "utf8").split('"decode"').length - 1;
const notified = (text) =>
  until(async () => (await code.texts(".notification-list-item")).some((one) => one.includes(text)), 400);

async function typeAndSeeGhostText(field = "sold") {
  await code.goTo(11);
  await code.keys.type(`\n${field}: bool = F`, { delay: 30 });
  await until(async () => (await code.ghost()).startsWith("alse"));
}

/** Returns the flagged lines' numbers, as the risks shown before accepting give them. */
async function acceptBlock(picture) {
  await code.keys.press("Control+End");
  await code.keys.press("Backspace");
  await code.keys.press("Enter");
  await code.keys.press("Alt+\\");
  const risks = await until(() => code.risks());
  await until(async () => (await code.ghost()).includes("\n"));
  await picture?.();
  const flagged = risks.split("bug risk").length - 1;
  await code.keys.press("Tab");
  await until(async () => !(await code.ghost()));
  await code.keys.press("End"); // Only lines in sight are drawn, and this scrolls to the block's last one.
  await until(async () => (await code.squiggles()).length === flagged);
  return code.squiggles();
}

async function hoverOver({ x, y }) {
  await code.page.mouse.move(x - 2, y);
  await code.page.mouse.move(x, y);
  await until(async () => (await code.texts(".monaco-hover")).join().match(/Chance of a bug.* \d+%/s));
}

async function retrain() {
  await code.palette("Caveat: Retrain Detector");
  await code.pick("This workspace");
  await code.pick("About 3 minutes");
  await notified("retraining");
}

const scenarios = {
  async daily_use() {
    await code.open("inventory.py");
    await code.ready();
    await typeAndSeeGhostText();
    await code.keys.press("Tab");

    const squiggles = await acceptBlock();
    const lines = await code.squiggledLines();
    assert.ok(squiggles[0].line >= 27, lines);
    await hoverOver(squiggles[0]);
    await code.goTo(squiggles[0].line);
    await code.keys.type("x");
    await until(
      async () =>
        (await code.squiggledLines()) ===
        squiggles
          .slice(1)
          .map(({ line }) => line)
          .join(),
    );
    await code.keys.press("Control+z");
    await until(async () => (await code.squiggledLines()) === lines);
    await code.palette("View: Focus Problems");
    await until(async () => (await code.texts(".markers-panel .monaco-list-row")).join().includes("a bug ("));
    await code.keys.press("Control+j");
    await code.palette("Caveat: Clear Marks");
    await until(async () => (await code.squiggledLines()) === "");

    await code.open("inventory.py");
    await code.palette("Caveat: Check File");
    await notified("lines flagged");

    const [server] = code.servers();
    process.kill(server, "SIGKILL");
    await until(() => code.servers().some((id) => id !== server));
    await code.ready();
    const [revived] = code.servers();
    code.page.on("dialog", (dialog) => dialog.accept());
    await code.page.goto("about:blank");
    await until(() => !isRunning(revived), 15);
  },

  async next_edits() {
    const offered = (note) => until(async () => (await code.notes()).join().includes(note), 30);
    const shows = (text) => until(async () => (await code.texts(".view-line")).some((line) => line.includes(text)));
    await code.open("prices.py");
    await code.ready();
    await code.palette("Notifications: Clear All Notifications");
    await code.goTo(1);
    for (const key of ["Home", "Control+ArrowRight", "ArrowRight", "Control+Shift+ArrowRight"]) await code.keys.press(key);
    await code.keys.type("gross", { delay: 60 });
    await offered("Tab: go here");
    await code.keys.press("Control+b");
    await sleep(500);
    await code.screenshot("vscode-next-edit", { x: 0, y: 30, width: 1180, height: 200 });
    await code.keys.press("Tab");
    await offered("Tab: apply");
    await code.keys.press("Tab");
    await shows("sum(gross(item)");
    for (const note of ["in line 68", "Tab: apply", "in report.py:1", "Tab: apply"]) {
      await offered(note);
      await code.keys.press("Tab");
    }
    await shows("from prices import gross");
    await offered("Tab: go here");
    await code.keys.press("Escape");
    await until(async () => (await code.notes()).length === 0);
    await code.keys.press("Control+z");
    await shows("from prices import with_tax");
    await code.keys.press("Home");
    await code.keys.press("Tab");
    await shows("    from prices import with_tax");
  },

  async retraining() {
    await code.open("inventory.py");
    await code.ready();
    await retrain();
    await code.open("inventory.py");
    await typeAndSeeGhostText("hidden");
    await notified("For completions");
    await until(async () => /ROC-AUC +0\.\d+ +0\.\d+/.test((await code.texts(".view-line")).join()));
    await code.screenshot("vscode-retrained");
    const [server] = code.servers();
    await code.palette("Caveat: Choose Detector");
    await code.pick("warehouse");
    const item = code.page.locator('.statusbar-item[id^="caveat."]');
    await until(async () => (await item.getAttribute("aria-label")).includes("detector warehouse"));
    assert.deepEqual(code.servers(), [server]);
  },

  async fixes() {
    await code.open("inventory.py");
    await code.ready();
    await code.palette("Caveat: Check Uncommitted Changes");
    await notified("lines flagged");
    await code.page.locator(".tab", { hasText: "paths.py" }).click();
    await until(async () => (await code.squiggles(".squiggly-warning")).length === 1);
    await code.palette("Caveat: Clear Marks");
    await code.palette("Notifications: Clear All Notifications");
    await code.goTo(5);
    await code.keys.press("Shift+Home");
    await code.palette("Caveat: Check Selection");
    await notified("1 of 1 lines flagged");
    const [{ x, y }] = await code.squiggles(".squiggly-warning");
    await code.page.mouse.click(x, y);
    await code.keys.press("Control+."); // at once, before VS Code asks for the actions by itself
    await until(async () => (await code.texts(".action-widget .monaco-list-row")).join().includes("Mark as correct"));
    await code.screenshot("vscode-fixes");
    await code.keys.press("Enter");
    await until(async () => (await code.texts(".view-line")).join().includes("os.path.join(root, name)"));
    await until(async () => (await code.squiggledLines()) === "");
    await code.keys.press("Control+s");
  },

  async both_roles() {
    await code.open("inventory.py");
    await code.ready();
    await code.palette("Caveat: Retrain Detector");
    await code.pick("A file");
    await code.page.locator(".quick-input-list .monaco-list-row", { hasText: "collu.csv" }).click();
    await code.page.locator(".quick-input-title", { hasText: "Retrain for" }).waitFor();
    await code.pick("About 3 minutes");
    const report = /For squiggles.*For completions/;
    await until(async () => report.test((await code.texts(".view-line")).join()), 400);
    await code.page.locator(".tab", { hasText: "collu-csv" }).waitFor();
    await code.palette("Notifications: Show Notifications");
    await notified("For squiggles, ");
    const notices = (await code.texts(".notifications-center .notification-list-item")).filter((one) => /For /.test(one));
    assert.equal(notices.length, 1);
    assert.match(notices[0], /^(?!.*Brier).*For squiggles, .*For completions, /);
  },

  // The scripted model writes `total = price * count` and `return total`, both flagged; the gate is off.
  async cases() {
    await code.open("a.py");
    await code.ready();
    await code.goTo(2);
    await code.keys.type(" ");
    await until(async () => (await code.ghost()).startsWith("total = price"));
    const before = decodes();
    const box = await code.page.locator(".ghost-text-decoration").first().boundingBox();
    await code.page.mouse.move(box.x + 8, box.y + 8, { steps: 3 });
    await sleep(1500);
    await code.page.mouse.move(700, 400);
    await code.keys.type("to", { delay: 300 });
    await until(async () => (await code.ghost()).startsWith("tal = price") && (await code.risks()).includes("·"));
    assert.equal(await code.squiggledLines(), "");
    await code.keys.press("Control+ArrowRight");
    await until(async () => (await code.squiggledLines()) === "2" && (await code.risks()));
    assert.equal(decodes(), before, "neither the mouse nor typing along runs the model");
    await code.keys.press("Control+ArrowDown");
    await until(async () => !(await code.ghost()).includes("price") && (await code.risks()));
    await code.keys.press("Control+ArrowDown");
    await until(async () => (await code.squiggledLines()) === "2,3");
    await code.keys.press("Control+s");
    await until(() =>
      readFileSync(`${setup.project}/a.py`, "utf8").startsWith(
        "def f():\r\n    total = price * count\r\n    return total\r\n",
      ),
    );

    await code.keys.press("Control+End");
    await code.keys.type("y = ");
    await until(() => code.ghost());
    const calm = decodes();
    for (let count = 0; count < 200; count++) {
      await code.keys.press("x");
      assert.ok(count === 0 || !(await code.ghost()).startsWith("otal"));
    }
    await until(() => code.risks());
    assert.ok(decodes() - calm <= 20, `${decodes() - calm} decodes for 200 keys`);
    await code.keys.press("Escape");
    await until(async () => !(await code.ghost()) && !(await code.risks()));

    // C14: the suggestion goes on from the entry that is selected in the menu.
    await code.keys.type("\ncou");
    await code.keys.press("Control+Space");
    await until(async () => (await code.ghost()).startsWith("nttotal"));
    await code.keys.press("Escape");

    for (const toggle of ["Caveat: Toggle for This Language", "Caveat: Toggle"]) {
      await code.keys.press("F1");
      await code.pick(new RegExp(`^${toggle}(?! for)`), toggle);
      await until(async () => (await code.status()) === "Caveat: off");
      await code.keys.press("F1");
      await code.pick(new RegExp(`^${toggle}(?! for)`), toggle);
      await code.ready();
    }

    await code.palette("File: New Untitled Text File");
    await code.page.locator(".tab.active", { hasText: "Untitled" }).waitFor();
    await code.keys.type("z = ", { delay: 200 });
    await until(async () => (await code.ghost()).startsWith("total"));
    await code.page.locator(".explorer-folders-view .monaco-list-row", { hasText: "cells.ipynb" }).dblclick();
    await code.page.locator(".cell-editor-container .view-line").first().click();
    await code.keys.press("End");
    await code.keys.type(" ");
    await until(async () => (await code.ghost()).startsWith("total"));
    await code.keys.press("Tab");
    await until(async () => (await code.squiggles()).length);
  },

  // The scripted model writes `total + price(count)`, and only guesses `count`.
  async parts() {
    await code.open("a.py");
    await code.ready();
    await notified("6.2 GB");
    await code.palette("Notifications: Clear All Notifications");
    await code.goTo(1);
    await code.keys.type(" ");
    await until(async () => (await code.ghost()) === "total + price(");
    await code.keys.press("Tab");
    await until(async () => (await code.texts(".view-line"))[0].split("price(").length === 3);
    await code.screenshot("vscode-parts");
    await code.keys.type("9)", { delay: 100 });
    await code.keys.press("Control+s");
    await until(() => readFileSync(`${setup.project}/a.py`, "utf8") === "x = total + price(9)\n");
  },

  async trial() {
    await code.open("inventory.py");
    await code.ready();
    await code.palette("Caveat: Choose Model");
    await code.pick("135M");
    await code.page.locator(".quick-input-title", { hasText: "135M" }).waitFor();
    await code.pick("Try it first");
    await notified("Switch to");
    await code.screenshot("vscode-trial");
    await code.page.getByRole("button", { name: "Switch", exact: true }).click();
    const item = code.page.locator('.statusbar-item[id^="caveat."]');
    await until(async () => (await item.getAttribute("aria-label")).includes("135M"));
  },

  async first_run() {
    await code.page.getByRole("button", { name: "No, I don't trust the authors" }).click();
    await code.open("inventory.py");
    await until(async () => (await code.status()) === "Caveat: not installed");
    await code.page.locator('.statusbar-item[id^="caveat."]').click(); // The first offer has faded by now.
    await code.page.getByRole("button", { name: "Install", exact: true }).click();
    await notified("Installing");
    await code.ready(400); // so the untrusted workspace's own model was not taken
    await code.open("inventory.py");
    await typeAndSeeGhostText();

    await retrain();
    await code.page.getByRole("button", { name: "Cancel" }).click();
    await until(async () => !(await code.texts(".notification-list-item")).join().includes("retraining"));

    await code.palette("Caveat: Choose Model");
    await code.pick("Another model");
    await code.page.locator(".quick-input-message", { hasText: "owner/name" }).waitFor();
    await code.keys.type("/no/such/model\n");
    await code.page.locator(".quick-input-title", { hasText: "/no/such/model" }).waitFor();
    await code.pick("Switch now");
    await until(async () => (await code.status()).startsWith("Caveat: failed: unknown model"));
    await code.page.locator('.statusbar-item[id^="caveat."]').click();
    await until(async () => (await code.texts(".output-view .view-line")).join().includes("unknown model"));
    const [server] = code.servers();
    await code.palette("Caveat: Restart");
    await until(() => !isRunning(server) && code.servers().length === 1);
  },

  async screenshots() {
    await code.open("inventory.py");
    await code.ready();
    await code.palette("Notifications: Clear All Notifications");
    await code.keys.press("Control+b");
    const squiggles = await acceptBlock(() => code.screenshot("vscode-ghost"));
    await code.keys.press("Escape");
    await hoverOver(squiggles[0]);
    await sleep(500);
    await code.screenshot("vscode-hover");
  },
};

try {
  await code.start(setup);
  await scenarios[process.argv[2]]();
} catch (error) {
  await code.screenshot(`failed-${process.argv[2]}`).catch(() => {});
  throw error;
} finally {
  await code.stop();
}

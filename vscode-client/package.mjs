// Build caveat.vsix: the bundled extension, with the server's wheel and its installer inside.
import { execFileSync } from "node:child_process";
import { copyFileSync, rmSync } from "node:fs";
import { createVSIX } from "@vscode/vsce";
import { build } from "esbuild";

rmSync("dist", { recursive: true, force: true });
await build({
  entryPoints: ["src/extension.ts"],
  outfile: "dist/extension.js",
  bundle: true,
  minify: true,
  platform: "node",
  target: "node20",
  external: ["vscode"],
});
if (!process.argv.includes("--without-server")) {
  // setuptools would pack whatever an earlier build left here.
  rmSync("../build", { recursive: true, force: true });
  const python = process.env.PYTHON ?? (process.platform === "win32" ? "python" : "python3");
  const wheel = ["-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", "dist", ".."];
  execFileSync(python, wheel, { stdio: "inherit" });
}
copyFileSync("../install.py", "dist/install.py");
copyFileSync("../LICENSE", "LICENSE");
await createVSIX({ packagePath: "caveat.vsix", dependencies: false, allowMissingRepository: true });

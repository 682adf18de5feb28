// Check unsaved sources with the language service of TypeScript 5 or 6, which speak no LSP.
//
//   node service.cjs TYPESCRIPT_FOLDER
//
// Each line of input is a question in JSON, and each line of output its answer. `texts` stand in for files, and
// null gives one back. Places are offsets in UTF-16 units. The service loads no plugins; only tsserver would.
"use strict";
const path = require("node:path");
const ts = require(process.argv[2]);

const WITHOUT_PROJECT = { allowJs: true, jsx: ts.JsxEmit.Preserve, target: ts.ScriptTarget.ESNext,
  module: ts.ModuleKind.ESNext, moduleResolution: ts.ModuleResolutionKind.Bundler, allowImportingTsExtensions: true, noEmit: true };
const texts = new Map(), versions = new Map(), projects = new Map(), registry = ts.createDocumentRegistry();
let version = 0;

const files = {
  ...ts.sys,
  readFile: (name) => texts.get(name) ?? ts.sys.readFile(name),
  fileExists: (name) => texts.has(name) || ts.sys.fileExists(name),
};

/** `config` is empty for the project of the files that no tsconfig.json takes in. */
function project(config, folder = path.dirname(config)) {
  if (!projects.has(config)) {
    const parsed = config && ts.getParsedCommandLineOfConfigFile(config, {}, { ...files, onUnRecoverableConfigFileDiagnostic() {} });
    const roots = new Set(parsed ? parsed.fileNames : []);
    const service = ts.createLanguageService({
      ...files,
      useCaseSensitiveFileNames: () => ts.sys.useCaseSensitiveFileNames,
      getCurrentDirectory: () => folder,
      getCompilationSettings: () => (parsed ? parsed.options : WITHOUT_PROJECT),
      getProjectVersion: () => String(version),
      getScriptFileNames: () => [...roots],
      getScriptVersion: (name) => String(versions.get(name) ?? 0),
      getScriptSnapshot: (name) => (files.fileExists(name) ? ts.ScriptSnapshot.fromString(files.readFile(name)) : undefined),
      getDefaultLibFileName: ts.getDefaultLibFilePath,
    }, registry);
    const references = ((parsed && parsed.projectReferences) || []).map(ts.resolveProjectReferencePath);
    projects.set(config, { config, service, roots, references });
  }
  return projects.get(config);
}

function projectOf(name, configs) {
  const waiting = new Set(configs);
  for (const config of waiting) {
    const found = project(config);
    if (found.roots.has(name)) return found;
    found.references.forEach((other) => waiting.add(other));
  }
  const loose = project("", path.dirname(name));
  if (!loose.roots.has(name)) {
    loose.roots.add(name);
    version += 1;
  }
  return loose;
}

const ANSWERS = {
  config: ({ config }) => config,
  diagnostics: ({ service }, name) =>
    [...service.getSyntacticDiagnostics(name), ...service.getSemanticDiagnostics(name)]
      .filter((found) => found.category === ts.DiagnosticCategory.Error)
      .map(({ code, messageText, start = 0, length = 0 }) =>
        [code, ts.flattenDiagnosticMessageText(messageText, "\n"), start, start + length]),
  names: ({ service }, name, start) =>
    (service.getCompletionsAtPosition(name, start, {})?.entries ?? [])
      .filter((entry) => !["keyword", "warning"].includes(entry.kind))
      .map((entry) => entry.name),
  imports: ({ service }, name, start, end, code) =>
    service.getCodeFixesAtPosition(name, start, end, [code], ts.getDefaultFormatCodeSettings("\n"), {})
      .filter((fix) => fix.fixName === "import")
      .map((fix) => fix.changes[0].textChanges.map(({ span, newText }) => [span.start, span.start + span.length, newText])),
};

require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const question = JSON.parse(line);
  for (const [name, text] of Object.entries(question.texts)) {
    if (text === null) texts.delete(name);
    else texts.set(name, text);
    versions.set(name, ++version);
  }
  if (question.reload) projects.clear();
  const answer = ANSWERS[question.ask](projectOf(question.name, question.configs), question.name, ...question.about);
  process.stdout.write(JSON.stringify(answer) + "\n");
});

// Read and write the `caveat` settings.
import * as vscode from "vscode";

export function setting<T>(name: string): T {
  return vscode.workspace.getConfiguration("caveat").get(name) as T;
}

/** Writes where the value in force comes from, so that the change takes effect. */
export async function change(name: string, value: unknown): Promise<void> {
  const configuration = vscode.workspace.getConfiguration("caveat");
  const inWorkspace = configuration.inspect(name)?.workspaceValue !== undefined && vscode.workspace.isTrusted;
  await configuration.update(name, value, !inWorkspace);
}

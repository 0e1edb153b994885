// Hands each of Promptfoo's calls to `aes`.
import { spawn } from "node:child_process";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { isAbsolute } from "node:path";

const said = new Set();
const largeWorlds = [];

// Assertions may read a workspace until the evaluation ends.
process.once("exit", () => {
  for (const world of largeWorlds) {
    try {
      rmSync(world, { recursive: true, force: true });
    } catch {} // A later run removes what is left.
  }
});

function aesCommand() {
  try {
    const command = JSON.parse(readFileSync(new URL("aes.local.json", import.meta.url), "utf8"));
    if (command.filter((word) => isAbsolute(word)).every((path) => existsSync(path))) return command;
  } catch {} // `aes init` has not run on this machine.
  return ["aes"];
}

function ask(kind, call, abortSignal) {
  return new Promise((resolve, reject) => {
    if (abortSignal?.aborted) return reject(new Error("Interrupted."));
    const [program, ...args] = aesCommand();
    const child = spawn(program, [...args, "promptfoo", kind]);
    const stop = () => child.stdin.end();
    let stdout = "";
    let stderr = "";
    abortSignal?.addEventListener("abort", stop);
    child.stdout.setEncoding("utf8").on("data", (text) => (stdout += text));
    child.stderr.setEncoding("utf8").on("data", (text) => (stderr += text));
    child.stdin.on("error", () => {}); // `close` says why it stopped reading.
    child.on("error", ({ message }) => {
      const mend = "Put it on PATH, or run `aes init --promptfoo` on this machine.";
      reject(new Error(`\`aes\` could not be started (${message}). ${mend}`));
    });
    child.on("close", (code, signal) => {
      abortSignal?.removeEventListener("abort", stop);
      try {
        resolve(JSON.parse(stdout));
      } catch {
        reject(new Error(`\`aes\` ended (${signal ?? code}) with no answer: ${stderr.slice(-2000)}`));
      }
    });
    child.stdin.write(JSON.stringify(call) + "\n");
  });
}

export function provider(kind) {
  return class {
    constructor({ id, label, config } = {}) {
      this.id = () => id ?? `aes:${kind}`;
      this.label = label;
      this.config = config ?? {};
    }

    async callApi(prompt, { vars, test } = {}, { abortSignal } = {}) {
      try {
        const options = { label: this.label, config: this.config };
        // Promptfoo's context is circular, and so is an assertion's own provider.
        const assert = JSON.parse(
          JSON.stringify(test?.assert ?? [], (key, value) => (key === "provider" ? undefined : value)),
        );
        const context = { vars, test: { description: test?.description, assert } };
        const response = await ask(kind, { text: prompt, options, context }, abortSignal);
        if (response.metadata?.aes?.large) largeWorlds.push(response.metadata.worldPath);
        for (const warning of response.metadata?.warnings ?? []) {
          if (!said.has(warning)) console.warn(`aes: ${warning}`);
          said.add(warning);
        }
        return response;
      } catch ({ message }) {
        return { error: message };
      }
    }
  };
}

export function assertion(output, { vars, config, metadata, providerResponse, provider }) {
  const context = {
    vars,
    config,
    metadata: providerResponse?.metadata ?? metadata,
    providerResponse: { cached: providerResponse?.cached },
    provider: { config: { basePath: provider?.config?.basePath } },
  };
  return ask("assertions", { text: "", options: {}, context });
}

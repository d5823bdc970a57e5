// Runs one command inside srt. It calls srt's library, because srt's own command can neither
// leave the network open nor tell us which host it blocked.
import { spawn } from "node:child_process";
import { writeSync } from "node:fs";
import { constants } from "node:os";

const RUNNER = 3;
// In a variable, as it holds the model's key and any user can read a command line.
const { library, filesystem, hosts, script, env } = JSON.parse(process.env.DISPATCHER_SANDBOX);
const { SandboxManager } = await import(library);

// Without a list the network is open. An empty list needs no proxy, which is quicker.
const settings = { filesystem, network: hosts ? { allowedDomains: hosts, deniedDomains: [] } : {} };
if (hosts?.length) {
  await SandboxManager.initialize(settings, async ({ host, port }) => {
    writeSync(RUNNER, `${port === 80 || port === 443 ? host : `${host}:${port}`}\n`);
    return false;
  });
}

const wrapped = await SandboxManager.wrapWithSandbox(script, undefined, settings);
spawn(wrapped, { shell: true, stdio: "inherit", env }).on("exit", (code, signal) =>
  process.exit(code ?? 128 + constants.signals[signal]),
);

// Puts each sound edit of the config to use while `up` runs.
import { isProblem, messageOf, orProblem, Problem } from "#shared/base/problem.js";
import { repeat } from "#shared/base/repeat.js";
import { connectBus, requireNatsSettings } from "#shared/bus/connect.js";
import type { Config } from "#shared/config/config.js";
import { parseConfig, readConfigText } from "#shared/config/load.js";
import { secretVariables } from "#shared/config/lookup.js";
import { createRedactor } from "#shared/config/redact.js";
import type { LogRecord } from "#shared/runtime/log-format.js";
import { setTrouble } from "#shared/store/notices.js";
import { ownRecord, type Ports } from "./service-group.js";
import type { Stack } from "./start-stack.js";

interface Following {
  stack: Stack;
  config: Config;
  text: string;
  signal: AbortSignal;
  onLog(record: LogRecord): void;
  /** The services have started again, perhaps on other ports. */
  onRestart(config: Config, ports: Ports): void;
}

/** Reading works for every editor and file system, as a watch does not. An edit counts once two reads agree on it. */
const READ_EVERY_MS = 1000;

/** Faults that show only beside the config in use. */
function requireUsable(edited: Config, inUse: Config, env: NodeJS.ProcessEnv): void {
  // A file that is half saved is valid too, and every task would fail for want of its repo.
  if (edited.repos.length === 0 && inUse.repos.length > 0)
    throw new Problem(`${edited.path} has no repos left.`, "To look after none, stop `nightkeep up`.");
  const known = [...secretVariables(inUse), ...edited.sandbox.passEnv];
  const unset = secretVariables(edited).filter((name) => !known.includes(name) && !env[name]?.trim());
  if (unset.length > 0)
    throw new Problem(
      `It needs ${unset.join(", ")}, which \`up\` was started without.`,
      "Export that, and start `nightkeep up` again.",
    );
}

export async function followConfig({ stack, signal, onLog, onRestart, ...first }: Following): Promise<void> {
  let inUse = first.config;
  let [handled, previous] = [first.text, first.text];
  let fault = "";
  /** Unset at first, so that the fault of an earlier run is cleared. */
  let stored: string | undefined;

  async function take(text: string): Promise<void> {
    const edited = parseConfig(text, inUse.path);
    if (edited.hash === inUse.hash) return;
    requireUsable(edited, inUse, stack.env);
    onLog(ownRecord(30, "The config has changed, so the services start again. Running tasks go on afterwards."));
    const { ports, refusal } = await stack.reload(text);
    if (!refusal) inUse = edited;
    onRestart(inUse, ports);
    if (refusal) throw refusal;
  }

  async function storeFault(): Promise<void> {
    const settings = { ...requireNatsSettings(stack.env), replicas: inUse.nats.replicas };
    const bus = await connectBus({ ...settings, name: "up", wait: false });
    const trouble = { title: "The config's last edit is not in use", body: fault };
    await setTrouble(bus, "config", trouble, Date.now()).finally(() => bus.close());
    stored = fault;
  }

  await repeat({ signal }, async () => {
    const read = orProblem(() => readConfigText(inUse.path));
    const seen = isProblem(read) ? read.message : read;
    if (seen === previous && seen !== handled) {
      handled = seen;
      const cause = isProblem(read) ? seen : await take(read).then(() => "", messageOf);
      fault = cause && createRedactor(inUse).text(`${cause}\nThe old config stays until the file is mended.`);
      if (fault) onLog(ownRecord(50, `The config's last edit is not in use. ${fault}`));
    }
    previous = seen;
    // While NATS is away, the next round tries again.
    if (stored !== fault) await storeFault().catch(() => {});
    return { afterMs: READ_EVERY_MS };
  });
}

import { type Command, InvalidArgumentError, Option } from "commander";
import { digestText } from "#shared/app/digest-text.js";
import type { Config } from "#shared/config/config.js";
import { configPath, parseConfig, readConfigText } from "#shared/config/load.js";
import { SERVICE_NAMES, type ServiceName } from "#shared/domain/service-names.js";
import { dashboardLink, dashboardToken } from "#shared/runtime/dashboard-token.js";
import { formatLogRecord, type LogRecord } from "#shared/runtime/log-format.js";
import { stopRequested } from "#shared/runtime/stop-request.js";
import { addExamples, bold, paint, print, printFailure, say } from "../output.js";
import { followConfig } from "../stack/follow-config.js";
import type { Ports } from "../stack/service-group.js";
import { startStack } from "../stack/start-stack.js";
import { withBus } from "../with-bus.js";

interface UpOptions {
  only?: ServiceName[];
  once?: boolean;
}

/** `up` says these once for all services. */
const ROUTINE_EVENTS = new Set<unknown>(["listening", "ready", "stopped", "problem"]);

function parseServices(list: string): ServiceName[] {
  const names = list.split(",").map((name) => name.trim().toLowerCase());
  const services = SERVICE_NAMES.filter((service) => names.includes(service));
  if (services.length === new Set(names).size) return services;
  throw new InvalidArgumentError(`Choose from ${SERVICE_NAMES.join(", ")}.`);
}

function showLog(record: LogRecord): void {
  if (!ROUTINE_EVENTS.has(record.event)) say(formatLogRecord(record, paint));
}

/** Standard output has one JSON value at most, so later ones are said on standard error. */
function announce(config: Config, ports: Ports, { isAgain = false } = {}): void {
  const { token, isGenerated } = dashboardToken(config);
  const dashboard = ports.console ? dashboardLink(config, ports.console, isGenerated ? token : undefined) : null;
  const repos = config.repos.map((repo) => repo.name);
  const text = [
    `${paint("green", "Nightkeep is up")}, looking after ${repos.join(", ") || "no repos"}. Ctrl-C stops it.`,
    ...(dashboard ? [`Dashboard: ${paint("underline", dashboard)}`] : []),
  ].join("\n");
  if (isAgain) say(text);
  else print({ v: 1, repos, dashboard, ports }, () => text);
}

async function upOnce(config: Config, text: string): Promise<void> {
  const startedAtMs = Date.now();
  const interrupt = new AbortController();
  void stopRequested().then(() => interrupt.abort());
  const stack = await startStack({ config, text, onLog: showLog });
  try {
    const { digest, exitCode } = await stack.whileRunning(async (signal) => {
      const [{ workOnce }] = await Promise.all([import("../work-once.js"), stack.ready]);
      return withBus((bus) => workOnce(bus, config, startedAtMs, signal), stack.env);
    }, interrupt.signal);
    // Stopped first, so that the digest is the last thing on the screen.
    await stack.stop();
    print(digest, () => `\n${digestText(digest, bold)}`);
    process.exitCode = exitCode;
  } catch (error) {
    if (!interrupt.signal.aborted) throw error;
    printFailure("Stopping before the work is done. The next run goes on with it.");
  } finally {
    await stack.stop();
  }
}

async function up({ only, once }: UpOptions): Promise<void> {
  const text = readConfigText(configPath());
  const config = parseConfig(text, configPath());
  if (once) return upOnce(config, text);
  const stopping = stopRequested();
  const stack = await startStack({ config, text, services: only, onLog: showLog });
  const over = new AbortController();
  async function keepWatch(): Promise<void> {
    announce(config, await stack.ready);
    const onRestart = (inUse: Config, ports: Ports) => announce(inUse, ports, { isAgain: true });
    await followConfig({ stack, config, text, signal: over.signal, onLog: showLog, onRestart });
  }
  try {
    await Promise.race([keepWatch(), stopping, stack.ended]);
    say("Stopping. Press Ctrl-C again to stop at once; no work is lost either way.");
  } finally {
    over.abort();
    await stack.stop();
  }
}

export function define(command: Command): void {
  command
    .description(
      "Run all services, each as a supervised child process, and NATS too unless NATS_URL is set. It follows edits of the config.",
    )
    .option("--only <services>", "run only these, separated by commas", parseServices)
    .addOption(
      new Option("--once", "look, work until only waiting is left, print the digest and exit").conflicts("only"),
    )
    .action(up);
  addExamples(command, {
    "nightkeep up": "keep watch until Ctrl-C",
    "nightkeep up --once": "from cron: exit 1 if work failed, 3 if it needs you, and otherwise 0",
    "NATS_URL=nats://keep.example.com nightkeep up --only executor,verifier":
      "lend this machine to another installation",
  });
}

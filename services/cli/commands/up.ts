import { type Command, InvalidArgumentError } from "commander";
import type { Config } from "../../../shared/config/config.js";
import { loadConfig } from "../../../shared/config/load.js";
import { dashboardLink, dashboardToken } from "../../../shared/service/dashboard-token.js";
import { formatLogRecord, type LogRecord } from "../../../shared/service/log-format.js";
import { SERVICE_NAMES, type ServiceName } from "../../../shared/service/service-names.js";
import { stopRequested } from "../../../shared/service/stop-request.js";
import { addExamples } from "../examples.js";
import { paint, print, say } from "../output.js";
import { type Stack, startStack } from "../stack/start-stack.js";

interface UpOptions {
  only?: ServiceName[];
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

async function announce(stack: Stack, config: Config): Promise<void> {
  const ports = await stack.ready;
  const { token, isGenerated } = dashboardToken(config);
  const dashboard = ports.console ? dashboardLink(config, ports.console, isGenerated ? token : undefined) : null;
  const repos = config.repos.map((repo) => repo.name);
  print({ v: 1, repos, dashboard, ports }, () =>
    [
      `${paint("green", "Nightkeep is up")}, looking after ${repos.join(", ") || "no repos"}. Ctrl-C stops it.`,
      ...(dashboard ? [`Dashboard: ${paint("underline", dashboard)}`] : []),
    ].join("\n"),
  );
}

async function up({ only }: UpOptions): Promise<void> {
  const config = loadConfig();
  const stopping = stopRequested();
  const stack = await startStack({ config, services: only, onLog: showLog });
  try {
    await Promise.race([announce(stack, config).then(() => stopping), stopping, stack.ended]);
    say("Stopping. Press Ctrl-C again to stop at once; no work is lost either way.");
  } finally {
    await stack.stop();
  }
}

export function define(command: Command): void {
  command
    .description("Run all services, each as a supervised child process, and NATS too unless NATS_URL is set.")
    .option("--only <services>", "run only these, separated by commas", parseServices)
    .action(up);
  addExamples(command, {
    "nightkeep up": "keep watch until Ctrl-C",
    "NATS_URL=nats://keep.example.com nightkeep up --only executor,verifier":
      "lend this machine to another installation",
  });
}

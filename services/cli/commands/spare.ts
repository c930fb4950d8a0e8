import { type Command, InvalidArgumentError } from "commander";
import { formatTokens } from "#shared/app/figures.js";
import { Problem } from "#shared/base/problem.js";
import { parseDurationMs } from "#shared/base/quantity.js";
import { loadConfig } from "#shared/config/load.js";
import { opened, type StopReason, stopped } from "#shared/domain/spare.js";
import { changeSpare, type SpareReport, spareReport } from "#shared/store/spare.js";
import { addExamples, print } from "../output.js";
import { localMinute } from "../render/layout.js";
import { table } from "../table.js";
import { withBus } from "../with-bus.js";

const DEFAULT_LENGTH_MS = 8 * 3_600_000;
const MAX_LENGTH_MS = 7 * 86_400_000;

const ENDINGS: Record<StopReason, string> = {
  window_ended: "ran to its end",
  no_work: "stopped with nothing left to do",
  cancelled: "was stopped",
};

const local = (instant: string | null) => instant && localMinute(instant);

function headline({ started_at, ends_at, stop_reason }: SpareReport): string {
  if (!started_at) return "No window has been opened yet. `nightkeep spare start` opens one.";
  return `The window of ${local(started_at)} ${stop_reason ? ENDINGS[stop_reason] : `is open until ${local(ends_at)}`}.`;
}

function render(report: SpareReport): string {
  const { providers, tasks, totals } = report;
  const standings = table(
    ["provider", "state", "used", "limit", "floor", "until"],
    providers.map((each) => [
      each.name,
      each.state,
      ...[each.tokens_used, each.token_limit, each.floor_tokens].map(formatTokens),
      local(each.until),
    ]),
  );
  const work = table(
    ["id", "repo", "source", "state", "provider", "model", "goal"],
    tasks.map(({ id, repo, source, state, provider, model, goal }) => [id, repo, source, state, provider, model, goal]),
  );
  const sum = `Tasks: ${totals.tasks}. Tokens: ${formatTokens(totals.input_tokens)} in, ${formatTokens(totals.output_tokens)} out.`;
  return [
    headline(report),
    ...(providers.length > 0 ? [standings] : []),
    ...(tasks.length > 0 ? [work, sum] : []),
  ].join("\n\n");
}

function parseLength(text: string): number {
  const lengthMs = parseDurationMs(text);
  if (lengthMs && lengthMs <= MAX_LENGTH_MS) return lengthMs;
  throw new InvalidArgumentError("Give a duration of up to 7 days, such as 90m or 8h.");
}

async function start(options: { for?: number }): Promise<void> {
  if (!loadConfig().providers.some(({ billing }) => billing === "subscription")) {
    throw new Problem(
      'No provider has billing = "subscription", and spare quota never spends a metered one.',
      "For regular work on a metered provider, give a skill `every: 24h` or `every: sunday`.",
    );
  }
  const report = await withBus(async (bus) => {
    const nowMs = Date.now();
    await changeSpare(bus, nowMs, (state) => opened(state, nowMs, nowMs + (options.for ?? DEFAULT_LENGTH_MS)));
    return spareReport(bus);
  });
  print(report, () => `${headline(report)} While Nightkeep is up, \`nightkeep spare report\` shows its work.`);
}

async function stop(): Promise<void> {
  const report = await withBus(async (bus) => {
    await changeSpare(bus, Date.now(), (state) => stopped(state, "cancelled"));
    return spareReport(bus);
  });
  print(report, headline);
}

export function define(command: Command): void {
  command
    .command("start")
    .description("open a window now")
    .option("--for <duration>", "how long it stays open (default: 8h)", parseLength)
    .action(start);
  command.command("stop").description("close the window, and cancel the task that is spending").action(stop);
  command
    .command("report")
    .description("show the latest window")
    .action(async () => print(await withBus(spareReport), render));
  addExamples(command, {
    "nightkeep spare start --for 2h": "put subscription quota to work over lunch",
    "nightkeep spare report": "see what last night's quota went to",
  });
}

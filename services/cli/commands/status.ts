import { type Command, InvalidArgumentError, Option } from "commander";
import { buildDigest } from "#shared/app/digest.js";
import { digestText, LISTED_FOR_TEXT } from "#shared/app/digest-text.js";
import { formatTokens, formatUsd } from "#shared/app/figures.js";
import { readStatus, type Status } from "#shared/app/status.js";
import { parseDurationMs } from "#shared/base/quantity.js";
import { addExamples, bold, isJsonOutput, paint, print } from "../output.js";
import { facts, indented, localMinute, paragraphs, section } from "../render/layout.js";
import { table } from "../table.js";
import { configOrDefaults, withBus } from "../with-bus.js";

function renderServices({ services, missing_services }: Status): string {
  if (services.length === 0) return "";
  const stale = paint("yellow", "its config differs: restart it");
  return table(
    ["service", "address", "since", "state"],
    [
      ...services.map(({ service, host, port, started_at, config_differs }) => [
        service,
        `${host}:${port}`,
        localMinute(started_at),
        config_differs ? stale : paint("green", "running"),
      ]),
      ...missing_services.map((service) => [service, "", "", paint("red", "not running")]),
    ],
  );
}

function renderRepo({ name, head, checks, unreachable }: Status["repos"][number]): string {
  if (unreachable) return `${name}: ${paint("red", "unreachable")}. ${unreachable}`;
  if (!head) return `${name}: no commit has been checked yet`;
  const results = checks.map(
    (check) => `${check.name} ${paint(check.outcome === "pass" ? "green" : "red", check.outcome)}`,
  );
  return `${name}: ${head.branch} at ${head.commit.slice(0, 12)}; ${results.join(", ") || "no checks"}`;
}

function renderProvider({ name, state, reason, until, quota }: Status["providers"][number]): string {
  const left = quota ? `; ${formatTokens(quota.used)} of ${formatTokens(quota.limit)} tokens used` : "";
  if (state === "ready") return `${name}: ${paint("green", state)}${left}`;
  if (state === "failing") return `${name}: ${paint("red", state)}${left}. ${reason}`;
  return `${name}: ${paint("yellow", state)} until ${until ? localMinute(until) : "`nightkeep resume`"}${left}. ${reason}`;
}

/** Without a price, "$0.00" would say that the tokens were free. */
function renderSpend({ spent, reserved, limit }: Status["spend"]): string {
  const isPriced = limit.usd !== null || spent.usd > 0 || reserved.usd > 0;
  const money = isPriced ? `, ${formatUsd(spent.usd)}${limit.usd === null ? "" : ` of ${formatUsd(limit.usd)}`}` : "";
  const heldMoney = isPriced ? ` and ${formatUsd(reserved.usd)}` : "";
  const held = reserved.tokens > 0 ? `; ${formatTokens(reserved.tokens)} tokens${heldMoney} reserved` : "";
  return `${formatTokens(spent.tokens)} of ${formatTokens(limit.tokens)} tokens${money}${held}`;
}

function renderStatus(status: Status): string {
  const { signals, dead_letters: dead } = status;
  const queue = Object.entries(status.queue).filter(([, count]) => count > 0);
  const letters = dead.latest.map((letter) => `${localMinute(letter.at)}  ${letter.subject}: ${letter.reason}`);
  const faults = status.faults.map(({ title, body }) => `${paint("red", title)}\n${indented(body)}`);
  return paragraphs(
    section("Trouble", faults.join("\n")),
    renderServices(status),
    facts({
      mode: status.paused ? `${status.mode}, ${paint("yellow", "paused")} until \`nightkeep resume\`` : status.mode,
      repos: status.repos.map(renderRepo).join("\n"),
      tasks: queue.map(([state, count]) => `${count} ${state.replace("_", " ")}`).join(", ") || "none open",
      signals: `${signals.held} held, ${signals.undecided} undecided`,
      today: renderSpend(status.spend),
      providers: status.providers.map(renderProvider).join("\n") || "none configured",
    }),
    section(`Dead letters (${dead.count})`, letters.join("\n")),
  );
}

export function defineStatus(command: Command): void {
  command.action(async () => {
    const config = configOrDefaults();
    print(await withBus((bus) => readStatus(bus, config, Date.now())), renderStatus);
  });
  addExamples(command, {
    "nightkeep status": "see whether all is well",
    "nightkeep status --json | jq -e '.missing_services == []'": "fail unless every service is running",
  });
}

const DAY_MS = 86_400_000;
/** As long as task events are kept. */
const MAX_DAYS = 30;

function parseSpanMs(text: string): number {
  const spanMs = parseDurationMs(text);
  if (spanMs !== undefined && spanMs <= MAX_DAYS * DAY_MS) return spanMs;
  throw new InvalidArgumentError(`Give a duration such as 12h or 7d, of at most ${MAX_DAYS} days.`);
}

export function defineDigest(command: Command): void {
  const since = new Option("--since <duration>", "how far back to look for ended tasks");
  command.addOption(since.default(DAY_MS, "24h").argParser(parseSpanMs)).action(async (options: { since: number }) => {
    const config = configOrDefaults();
    const nowMs = Date.now();
    const extent = { sinceMs: nowMs - options.since, listed: isJsonOutput() ? undefined : LISTED_FOR_TEXT };
    print(await withBus((bus) => buildDigest(bus, config, nowMs, extent)), (digest) => digestText(digest, bold));
  });
  addExamples(command, {
    "nightkeep digest": "see what the night brought",
    "nightkeep digest --since 3d": "catch up after a weekend",
  });
}

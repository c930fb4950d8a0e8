// All that is wrong now. Only some of it is stored as a trouble: a dead service, for one, cannot raise any.
import { commandTo } from "#shared/base/advice.js";
import { SERVICE_NAMES } from "#shared/domain/service-names.js";
import { isOnOffer, type QueueEntry } from "#shared/domain/task/queue-entry.js";
import type { Trouble } from "#shared/store/notices.js";
import { STARTS_KEPT_MINUTES, type Start } from "#shared/store/presence.js";
import type { ProviderReading } from "./provider-status.js";

export interface Fault {
  kind: "service" | "trouble" | "red" | "provider" | "config" | "dead_letters" | "paused";
  title: string;
  body: string;
  /** The task that is dealing with it. */
  task: string | null;
}

interface Findings {
  paused: boolean;
  services: { service: string; instance: string; config_hash: string; config_differs: boolean }[];
  missing_services: string[];
  repos: { name: string; head: { branch: string } | null; checks: { name: string; outcome: string }[] }[];
  troubles: Trouble[];
  dead_letters: { latest: { at: string; subject: string; reason: string }[] };
  starts: Start[];
  queue: QueueEntry[];
  providers: ProviderReading[];
}

const fault = (kind: Fault["kind"], title: string, body: string, task?: string): Fault => ({
  ...{ kind, title, body },
  task: task ?? null,
});

const inWords = (names: string[]) => names.join(", ").replace(/, (?=[^,]*$)/, " and ");
const are = (names: string[]) => `${inWords(names)} ${names.length === 1 ? "is" : "are"}`;

/** The gravest first. */
export function faultsOf(found: Findings, nowMs: number): Fault[] {
  const resume = "No attempt starts until `nightkeep resume`.";
  return [
    ...missingServices(found),
    ...restartingServices(found),
    ...found.troubles.map(({ title, body }) => fault("trouble", title, body)),
    ...failingProviders(found),
    ...redChecks(found),
    ...otherConfigs(found),
    ...deadLetters(found, nowMs),
    ...(found.paused ? [fault("paused", "Nightkeep is paused", resume)] : []),
  ];
}

function missingServices({ services, missing_services: missing }: Findings): Fault[] {
  if (missing.length === 0) return [];
  if (services.length === 0)
    return [
      fault("service", "No service is running", `Nothing is watched or worked on until ${commandTo("up")} runs.`),
    ];
  const body = `Work stops where it needs ${missing.length === 1 ? "it" : "them"}. Look at the log, then start again with ${commandTo("up")}.`;
  return [fault("service", `The ${are(missing)} not running`, body)];
}

const RESTARTS_TO_TELL = 3;

function restartingServices({ services, starts }: Findings): Fault[] {
  const living = new Set(services.map(({ instance }) => instance));
  const configs = new Set(services.map(({ config_hash }) => config_hash));
  const lives = SERVICE_NAMES.flatMap((name) => {
    const own = starts.filter(({ service }) => service === name);
    // A copy that stopped to take a new config has not failed.
    const ended = own.filter(
      (each) => !living.has(each.instance) && (!each.has_stopped || configs.has(each.config_hash)),
    );
    const isKnown = own.length > 0 || services.some(({ service }) => service === name);
    return isKnown ? { name, ends: ended.length, stops: ended.filter(({ has_stopped }) => has_stopped).length } : [];
  });
  // A service that gives up also stops in good order. But when all of them stop, a person or cron has asked for it.
  const asked = Math.min(...lives.map(({ stops }) => stops));
  return lives
    .filter(({ ends }) => ends - asked >= RESTARTS_TO_TELL)
    .map(({ name, ends }) => {
      const body = `It has ended ${ends - asked} times in the last ${STARTS_KEPT_MINUTES} minutes. Its log says why.`;
      return fault("service", `The ${name} keeps restarting`, body);
    });
}

function failingProviders({ providers }: Findings): Fault[] {
  return providers.flatMap(({ status: { name, state, reason }, isTold }) => {
    const how = state === "cooling" ? "limiting requests" : state;
    return state === "ready" || isTold ? [] : fault("provider", `Provider ${name} is ${how}`, reason ?? "");
  });
}

function redChecks({ repos, queue }: Findings): Fault[] {
  return repos.flatMap(({ name: repo, head, checks }) =>
    checks
      .filter(({ outcome }) => outcome === "fail")
      .map(({ name }) => {
        const fix = queue.find((entry) => entry.repo === repo && entry.fixes === name && entry.stage !== "withdraw");
        const body = !fix
          ? "No task is mending it. Its signal says why. If a fix has failed or was declined, you can retry that."
          : isOnOffer(fix)
            ? `Task ${fix.id} offers a fix.`
            : `Task ${fix.id} is to mend it, and is ${fix.state}.`;
        return fault("red", `The check ${name} is red on ${head?.branch} of ${repo}`, body, fix?.id);
      }),
  );
}

function otherConfigs({ services }: Findings): Fault[] {
  const names = [...new Set(services.filter(({ config_differs }) => config_differs).map(({ service }) => service))];
  const remedy = "A service keeps the config that it started with. Restart it.";
  return names.length > 0 ? [fault("config", `The ${are(names)} running with another config`, remedy)] : [];
}

const NEWS_FOR_MS = 86_400_000;

/** They are kept for a month and cannot be cleared, so only new ones count. */
function deadLetters({ dead_letters: { latest } }: Findings, nowMs: number): Fault[] {
  const recent = latest.filter(({ at }) => nowMs - Date.parse(at) < NEWS_FOR_MS);
  const body = recent.map(({ subject, reason }) => `${subject}: ${reason}`).join("\n");
  const title = `${recent.length === 1 ? "A message" : "Some messages"} could not be handled`;
  return recent.length > 0 ? [fault("dead_letters", title, body)] : [];
}

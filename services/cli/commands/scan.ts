import type { Command } from "commander";
import { execaNode } from "execa";
import { packageFile } from "#shared/base/paths.js";
import { Problem } from "#shared/base/problem.js";
import { repeat } from "#shared/base/repeat.js";
import type { Bus } from "#shared/bus/connect.js";
import type { Config } from "#shared/config/config.js";
import { loadConfig } from "#shared/config/load.js";
import { findRepo, namesOf } from "#shared/config/lookup.js";
import { publicTask } from "#shared/domain/task/task.js";
import { askForScan, type ScanResult } from "#shared/store/planner-requests.js";
import { presentServices } from "#shared/store/presence.js";
import { addExamples, EXIT, print, showProgress } from "../output.js";
import { table } from "../table.js";
import { withBus } from "../with-bus.js";

const PRESENCE_LOOK_MS = 1000;

/** A running planner does the scan, since it has the keys. While there is none, a stand-in does it from here. */
async function standInForPlanner(bus: Bus, env: NodeJS.ProcessEnv, signal: AbortSignal): Promise<void> {
  const hasPlanner = async () => (await presentServices(bus)).some(({ service }) => service === "planner");
  await repeat({ signal }, async () => ((await hasPlanner()) ? { afterMs: PRESENCE_LOOK_MS } : "stop"));
  if (signal.aborted) return;
  const entry = packageFile("dist/services/planner/scan.entry.js");
  const child = execaNode(entry, {
    env,
    extendEnv: false,
    ipc: false,
    stdio: ["pipe", "ignore", "inherit"],
    reject: false,
  });
  signal.addEventListener("abort", () => child.stdin.end());
  await child;
}

async function scanRepos(bus: Bus, env: NodeJS.ProcessEnv, repos: string[], dryRun: boolean): Promise<ScanResult[]> {
  const over = new AbortController();
  const standIn = standInForPlanner(bus, env, over.signal).finally(() => over.abort());
  async function askAll(): Promise<ScanResult[]> {
    const results: ScanResult[] = [];
    for (const repo of repos) {
      showProgress(`The Observer is looking at ${repo}…`);
      const unanswered = {
        repo,
        ok: false,
        reason: "The planner did not answer. See its log.",
        tasks: [],
        notices: [],
      };
      results.push((await askForScan(bus, repo, dryRun, over.signal)) ?? unanswered);
    }
    return results;
  }
  const [results] = await Promise.all([askAll().finally(() => over.abort()), standIn]);
  return results;
}

function requireObserver({ planner, providers }: Config): void {
  if (!planner.observer) throw new Problem("The Observer is off.", "Set planner.observer = true to scan.");
  if (providers.length === 0) throw new Problem("The Observer has no model.", "Add one under [[providers]].");
}

function render({ repo, reason, tasks, notices }: ScanResult, dryRun: boolean): string {
  const rows = tasks.map(({ id, priority, type, goal }) => [dryRun ? "-" : id, priority, type, goal]);
  const verdict = [dryRun && tasks.length > 0 && "A dry run: these tasks were not created.", reason];
  return [
    `${repo}: ${verdict.filter(Boolean).join(" ")}`,
    ...(rows.length > 0 ? [table(["id", "priority", "type", "goal"], rows)] : []),
    ...notices.map((notice) => `${dryRun ? "It would notify" : "It notified"}: ${notice}`),
  ].join("\n");
}

async function scan({ repo, dryRun = false }: { repo?: string; dryRun?: boolean }): Promise<void> {
  const config = loadConfig();
  const repos = repo === undefined && config.repos.length > 0 ? namesOf(config.repos) : [findRepo(config, repo).name];
  requireObserver(config);
  const results = await withBus((bus, env) => scanRepos(bus, { ...env, NIGHTKEEP_CONFIG: config.path }, repos, dryRun));
  const value = {
    v: 1,
    dry_run: dryRun,
    tasks: results.flatMap(({ tasks }) => tasks.map(publicTask)),
    repos: results.map(({ repo, ok, reason, notices }) => ({ repo, ok, reason, notices })),
  };
  print(value, () => results.map((result) => render(result, dryRun)).join("\n\n"));
  if (results.some(({ ok }) => !ok)) process.exitCode = EXIT.failed;
}

export function define(command: Command): void {
  command
    .option("--dry-run", "show the tasks that it would create, and create none")
    .option("--repo <name>", "only this repo")
    .action(scan);
  addExamples(command, {
    "nightkeep scan --dry-run": "see what the Observer would do; this costs a model request for each repo",
    "nightkeep scan --repo api": "let it look at one repo now",
  });
}

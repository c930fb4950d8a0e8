// A Nightkeep of its own, with its own store and ledger. Its one repo is a scratch one, which holds no commit later
// than the one that is being replayed, and which takes the pushes.
import { chmod, mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { stringify } from "smol-toml";
import { type Bus, connectBus, requireNatsSettings } from "#shared/bus/connect.js";
import type { Config, RepoConfig } from "#shared/config/config.js";
import { readDocument } from "#shared/config/document.js";
import { loadConfig } from "#shared/config/load.js";
import { isTable, parseToml } from "#shared/config/toml.js";
import { type GitStore, git, gitLine } from "#shared/git/local.js";
import { localPathOf } from "#shared/git/remote.js";
import type { LogRecord } from "#shared/runtime/log-format.js";
import { type Stack, startStack } from "../stack/start-stack.js";
import type { Subject } from "./subject.js";

export interface Running {
  config: Config;
  bus: Bus;
  stack: Stack;
}

export class ScratchInstallation {
  readonly remote: string;
  readonly dataDir: string;
  /** Shown to the sandboxes where upstream's own fixes are applied. */
  private readonly patches: string;
  #running: (Running & { text: string }) | undefined;

  constructor(
    private readonly folder: string,
    private readonly subject: Subject,
    private readonly options: { hasAgent: boolean; onLog(record: LogRecord): void },
  ) {
    [this.remote, this.dataDir, this.patches] = [
      join(folder, "repo.git"),
      join(folder, "data"),
      join(folder, "patches"),
    ];
  }

  /** A file at the top of a mounted folder would count as a new tool, and drop every stored setup. */
  get patchFile(): string {
    return join(this.patches, "now/fix.patch");
  }

  get mounts(): string[] {
    return [...this.subject.config.sandbox.mounts, ...(this.options.hasAgent ? [] : [this.patches])];
  }

  async create(branch: string): Promise<void> {
    const store = { gitDir: this.remote };
    await git(store, ["init", "--quiet", "--bare", "--template=", `--initial-branch=${branch}`]);
    // Submodules and LFS files come from where the repo does.
    await git(store, ["config", "remote.origin.url", localPathOf(this.subject.repo.url) ?? this.subject.repo.url]);
    for (const folder of [this.patches, dirname(this.patchFile)]) {
      await mkdir(folder);
      await chmod(folder, 0o755);
    }
  }

  /** Moves the scratch repo's branch to `commit`, with the tags that lead up to it and no others. */
  async rewindTo(mirror: GitStore, branch: string, commit: string): Promise<void> {
    const tagsIn = async (store: GitStore, ...flags: string[]) =>
      (await gitLine(store, ["for-each-ref", "--format=%(refname)", ...flags, "refs/tags"]))
        .split("\n")
        .filter(Boolean);
    const [wanted, present] = [await tagsIn(mirror, `--merged=${commit}`), await tagsIn({ gitDir: this.remote })];
    const changes = [
      `+${commit}:refs/heads/${branch}`,
      ...wanted.filter((tag) => !present.includes(tag)),
      ...present.filter((tag) => !wanted.includes(tag)).map((tag) => `:${tag}`),
    ];
    await git(mirror, ["push", "--quiet", "--no-verify", "--", this.remote, ...changes]);
  }

  /** The services, started anew if these commands differ from the last. */
  async runningFor(repo: RepoConfig, branch: string, signal: AbortSignal): Promise<Running> {
    const text = this.#configText(repo, branch);
    if (this.#running?.text === text) return this.#running;
    await this.stop();
    const path = join(this.folder, "nightkeep.toml");
    await writeFile(path, text, { mode: 0o600 });
    const config = loadConfig(path);
    const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("NATS_"));
    const env = { ...Object.fromEntries(inherited), NIGHTKEEP_DATA: this.dataDir, NIGHTKEEP_HTTP_PORT: "0" };
    const stack = await startStack({
      config,
      env,
      services: ["planner", "executor", "verifier"],
      onLog: this.options.onLog,
    });
    try {
      await stack.whileRunning(() => stack.ready, signal);
      const bus = await connectBus({ ...requireNatsSettings(stack.env), name: "rehearse", replicas: 1, wait: false });
      this.#running = { text, config, bus, stack };
      return this.#running;
    } catch (error) {
      await stack.stop();
      throw error;
    }
  }

  async stop(): Promise<void> {
    const running = this.#running;
    this.#running = undefined;
    await running?.bus.close();
    await running?.stack.stop();
  }

  /** The owner's agents, providers, limits and sandbox. No forge, channel or skill, so nothing leaves it. */
  #configText(repo: RepoConfig, branch: string): string {
    const { path } = this.subject.config;
    const { timezone, limits, sandbox, providers, agents } = parseToml(path ? readDocument(path) : "", path);
    const { name, setup, checks, testOne, protect, judge, cache, env, timeoutMs, rerunMs } = repo;
    const times = { timeout: `${timeoutMs / 1000}s`, rerun_time: `${rerunMs / 1000}s` };
    const entry = {
      name,
      url: this.remote,
      branch,
      setup,
      test_one: testOne,
      protect,
      judge,
      cache,
      env,
      ...times,
      checks,
    };
    return stringify({
      timezone,
      limits,
      sandbox: { ...(isTable(sandbox) && sandbox), mounts: this.mounts },
      planner: { observer: false },
      repos: [entry],
      ...(this.options.hasAgent && { providers, agents }),
    });
  }
}

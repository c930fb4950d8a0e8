import { BlobStore } from "#shared/bus/blobs.js";
import type { RepoConfig } from "#shared/config/config.js";
import { createRedactor } from "#shared/config/redact.js";
import type { CheckResult } from "#shared/domain/check.js";
import { openMirror } from "#shared/git/mirror.js";
import type { Aside } from "#shared/git/remote.js";
import { type Checker, createChecker } from "#shared/judge/checks/checker.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { audit } from "#shared/store/audit.js";

const RESULT_TTL_MS = 7 * 86_400_000;

interface Purpose {
  signal: AbortSignal;
  aside: Aside;
  task?: string;
  /** Told of each command that ran, in one line. */
  note?(text: string): Promise<void>;
}

/** A checker whose results all verifiers share, and whose commands are audited and counted. */
export async function openChecker(
  context: ActorContext,
  repo: RepoConfig,
  { signal, aside, task, note }: Purpose,
): Promise<Checker> {
  const { bus, clock, config, dataDir, cacheDir, metrics } = context;
  const redactor = createRedactor(config);

  async function onCommand({ commit, command, result }: { commit: string; command: string; result: CheckResult }) {
    const { name, outcome, duration_ms } = result;
    const seconds = (duration_ms / 1000).toFixed(1);
    const detail = redactor.text(`Check ${name} at ${commit.slice(0, 12)}: ${outcome} in ${seconds} s: ${command}`);
    metrics.add("nightkeep_checks_total", { outcome });
    await Promise.all([
      audit(bus, { atMs: clock.now(), action: "command", task, repo: repo.name, detail }),
      note?.(detail),
    ]);
  }

  return createChecker({
    dataDir,
    cacheDir,
    mirror: await openMirror(dataDir, { ...repo, aside }),
    repo,
    sandbox: config.sandbox,
    privatePaths: [config.path],
    cache: new BlobStore(bus, { name: "results", ttlMs: RESULT_TTL_MS }),
    redact: redactor.value,
    signal,
    onCommand,
    onSetup: (detail) =>
      audit(bus, { atMs: clock.now(), action: "command", task, repo: repo.name, detail: redactor.text(detail) }),
  });
}

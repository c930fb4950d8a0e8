import { withLease } from "#shared/bus/lease.js";
import { named } from "#shared/config/lookup.js";
import { blankSignal } from "#shared/domain/signal-body.js";
import { type Scan, type ScanResult, scanRequests } from "#shared/store/planner-requests.js";
import { answerRequests } from "../answer-requests.js";
import type { Planning } from "../planning.js";
import { OBSERVER_LEASE, observe } from "./observe.js";

/** Runs the Observer for `nightkeep scan`, until the signal aborts. */
export function answerScans(planning: Planning): Promise<void> {
  const { bus, instance, signal } = planning;
  const requests = scanRequests(bus);
  return answerRequests(requests, signal, async (request, key) => {
    // The answer is stored under the lease, or another copy would pay for the same dry run.
    await withLease(bus, { name: OBSERVER_LEASE, holder: instance, signal }, async (held) => {
      if ((await requests.get(key))?.answer !== null) return;
      const answer = await scan({ ...planning, signal: held }, request, key);
      await requests.update(key, (now) => now && { ...now, answer });
    });
    return (await requests.get(key))?.answer ?? undefined;
  });
}

async function scan(planning: Planning, { repo, dry_run }: Scan, key: string): Promise<ScanResult> {
  if (!named(planning.config.repos, repo)) {
    return { repo, ok: false, reason: "The planner's config has no such repo. Restart it.", tasks: [], notices: [] };
  }
  const signal = { ...blankSignal("scan", `scan-${key}`), repo, summary: "The owner asked for a look at this repo." };
  const { ended, reason, created, notices } = await observe(planning, {
    ref: key,
    signal,
    repo,
    scan: { dryRun: dry_run },
  });
  return { repo, ok: ended === "looked", reason, tasks: created, notices };
}

import { join } from "node:path";
import { firstLine, formatTokens, formatUsd } from "#shared/app/figures.js";
import { Problem } from "#shared/base/problem.js";
import { counted } from "#shared/base/text.js";
import type { Config, RepoConfig } from "#shared/config/config.js";
import { createRedactor } from "#shared/config/redact.js";
import { checkClaimsCanFit, taskClaims, worstCostOf } from "#shared/config/spending.js";
import { localDay } from "#shared/domain/calendar.js";
import { DAILY_ACCOUNT } from "#shared/domain/ledger.js";
import { newTask } from "#shared/domain/task/new-task.js";
import { cloneRefsOf, type Mirror, openMirror } from "#shared/git/mirror.js";
import { createChecker } from "#shared/judge/checks/checker.js";
import { filesOf } from "#shared/judge/files/changed-files.js";
import { ensureFolder } from "#shared/runtime/data-folder.js";
import { paint, say, showProgress } from "../output.js";
import { showTrouble } from "../stack/show-trouble.js";
import { resultFiles } from "../verify/local-checker.js";
import { detectRepo, type Overrides, overridden } from "../verify/settings.js";
import { findPastFixes, type PastFix } from "./past-fixes.js";
import { draftOf, isHeldUp, type Mode, replay } from "./replay.js";
import { describeRow, type Row, reportOf, rowOf } from "./report.js";
import { ScratchInstallation } from "./scratch-installation.js";
import type { Subject } from "./subject.js";

export interface Rehearsal {
  subject: Subject;
  /** An empty one, for all that the rehearsal writes. */
  folder: string;
  mode: Mode;
  commits: number;
  overrides: Overrides;
  rerunMs: number | undefined;
  signal: AbortSignal;
}

/** The most that so many tasks can spend: every attempt at its caps, and for metered use no more than one day's limit. */
function mostFor(config: Config, fix: PastFix, tasks: number) {
  const task = newTask({ ...draftOf(config, fix, "agent"), fix: undefined }, Date.now());
  const claims = taskClaims(config, task, Date.now());
  checkClaimsCanFit(claims);
  const each = worstCostOf(config, task, Date.now());
  const [claim] = claims;
  const limit = claim?.account.name === DAILY_ACCOUNT ? claim.account.limit : undefined;
  return {
    tokens: Math.min(tasks * each.tokens, limit?.tokens ?? Number.POSITIVE_INFINITY),
    usd: Math.min(tasks * each.usd, limit?.usd ?? Number.POSITIVE_INFINITY),
  };
}

async function search(rehearsal: Rehearsal, scratch: ScratchInstallation, mirror: Mirror, head: string) {
  const { subject, folder, mode, commits, overrides, rerunMs, signal } = rehearsal;
  const { config } = subject;
  const redactor = createRedactor(config);
  const reasons: string[] = [];
  async function repoAt(commit: string): Promise<RepoConfig> {
    const repo = subject.isConfigured
      ? overridden(subject.repo, overrides)
      : await detectRepo(subject.repo.url, await filesOf(mirror, commit), overrides);
    return { ...repo, rerunMs: rerunMs ?? repo.rerunMs };
  }
  if (Object.keys((await repoAt(head)).checks).length === 0)
    throw new Problem(
      "No checks were found for this repo.",
      'Name its tests: `nightkeep rehearse --test "make test"`.',
    );

  const options = {
    dataDir: join(folder, "search"),
    // The search runs later commits, of which an agent must meet nothing in a cache.
    cacheDir: mode === "agent" ? join(folder, "search/cache") : join(scratch.dataDir, "cache"),
    mirror: { ...mirror, remote: { ...mirror.remote, url: scratch.remote } },
    sandbox: { ...config.sandbox, mounts: scratch.mounts },
    privatePaths: [config.path].filter(Boolean),
    cache: resultFiles(ensureFolder(folder, "search", "results")),
    redact: redactor.value,
    signal,
    onStart: (_commit: string, name: string) => showProgress(`Trying a past commit: running ${name}…`),
    onSetup: async () => showProgress("Trying a past commit: running setup…"),
  };
  const fixes = await findPastFixes(
    {
      mirror,
      repoAt,
      checkerFor: (repo) => createChecker({ ...options, repo }),
      keepsBuildOutput: mode !== "agent",
      onTried({ commit, subject: title }, whyNot) {
        reasons.push(whyNot ?? "");
        const finding = whyNot ? paint("dim", firstLine(redactor.text(whyNot), 200)) : "It went from red to green.";
        say(`  ${commit.slice(0, 8)}  ${firstLine(title, 60)}\n            ${finding}`);
      },
    },
    head,
    commits,
  );
  if (fixes.length > 0) return { fixes, tried: reasons.length };
  const cause =
    reasons.length > 0
      ? `Of ${counted(reasons.length, "past commit")} with code and tests, none goes from red to green here.`
      : "No past commit changes both code and tests.";
  throw new Problem(`${cause} So there is nothing to rehearse.`, redactor.text(reasons.at(-1) ?? ""));
}

export async function rehearse(rehearsal: Rehearsal) {
  const { subject, folder, mode, commits, signal } = rehearsal;
  const { config, repo } = subject;
  if (mode === "agent" && config.providers.length === 0)
    throw new Problem(
      "No provider is configured, so no agent can rehearse.",
      "Add one under [[providers]], or give --upstream.",
    );
  showProgress(`Fetching ${repo.name}…`);
  const mirror = await openMirror(join(folder, "search"), repo);
  const head = await mirror.fetch(signal);
  if (!head) throw new Problem(`Repo "${repo.name}" has no commits.`, "There is nothing to rehearse.");
  if ((await cloneRefsOf(mirror)).shallow)
    throw new Problem(
      `Repo "${repo.name}" is a shallow clone, and its origin cannot be reached.`,
      "Run `git fetch --unshallow` in it.",
    );
  const scratch = new ScratchInstallation(folder, subject, { hasAgent: mode === "agent", onLog: showTrouble });
  await scratch.create(head.branch);

  say(
    `Looking in ${repo.name} for ${counted(commits, "past commit")} that went from red to green. This asks no model.`,
  );
  const { fixes, tried } = await search(rehearsal, scratch, mirror, head.commit);
  const [sample] = fixes;
  const mostOf = (tasks: number) =>
    mode === "agent" && sample ? mostFor(config, sample, tasks) : { tokens: 0, usd: 0 };
  const most = mostOf(fixes.length);
  const price =
    mode === "agent"
      ? `It can spend at most ${formatTokens(most.tokens)} tokens${most.usd > 0 ? `, ${formatUsd(most.usd)}` : ""}.`
      : "It spends nothing.";
  say(`\nReplaying ${counted(fixes.length, "commit")}. Nothing is pushed. ${price}`);

  const about = { repo: repo.name, mode, most, tried };
  const rows: Row[] = [];
  const firstDay = localDay(Date.now(), config.timezone);
  /** The ledger starts afresh at midnight, but what was stated still holds. */
  function mayPassMost(): boolean {
    const { input_tokens, output_tokens, usd } = reportOf(about, rows).totals.usage;
    const next = mostOf(1);
    const isOver = input_tokens + output_tokens + next.tokens > most.tokens || usd + next.usd > most.usd;
    return isOver && localDay(Date.now(), config.timezone) !== firstDay;
  }

  let obstacle: string | undefined;
  try {
    for (const [index, fix] of fixes.entries()) {
      obstacle ??= mayPassMost() ? "Another task could pass the most that was stated." : undefined;
      if (obstacle) {
        rows.push(rowOf(fix, undefined, { reason: obstacle }));
        continue;
      }
      const label = `${index + 1}/${fixes.length} ${fix.commit.slice(0, 8)}`;
      const startedAt = performance.now();
      const onProgress = ({ reason }: { reason: string }) => showProgress(`${label}  ${reason}`);
      const task = await replay(fix, { scratch, mirror, branch: head.branch, mode, signal, onProgress });
      const row = rowOf(fix, task, { seconds: Math.round((performance.now() - startedAt) / 1000) });
      rows.push(row);
      say(`  ${label}  ${describeRow(row)}`);
      if (isHeldUp(task)) obstacle = task.reason;
    }
  } catch (error) {
    // What has been paid for is still reported.
    if (!signal.aborted) throw error;
    rows.push(...fixes.slice(rows.length).map((fix) => rowOf(fix, undefined, { reason: "It was interrupted." })));
  } finally {
    await scratch.stop();
  }
  return reportOf(about, rows);
}

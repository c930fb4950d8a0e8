import { z } from "zod";
import { hashOf } from "#shared/base/hash.js";
import { ifProblem, isProblem } from "#shared/base/problem.js";
import { repeat } from "#shared/base/repeat.js";
import { clip } from "#shared/base/text.js";
import { asLeader } from "#shared/bus/lease.js";
import { RecordStore } from "#shared/bus/records.js";
import type { RepoConfig } from "#shared/config/config.js";
import { createRedactor } from "#shared/config/redact.js";
import type { BacklogDraft } from "#shared/domain/backlog.js";
import { describeComment, fromWriters } from "#shared/forge/comments.js";
import { type Forge, type ForgeConfig, type ForgeIssue, isForgeProblem, redJobs } from "#shared/forge/forge.js";
import { openForge } from "#shared/forge/forges.js";
import { describeFailure } from "#shared/forge/job-log.js";
import { remoteHead } from "#shared/git/remote-refs.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { syncBacklog } from "#shared/store/backlog.js";
import { clearTrouble, raiseTrouble } from "#shared/store/notices.js";
import { sendSignal } from "#shared/store/signals.js";

const BACKLOG_LABEL = "nightkeep";
/** How long a slow forge may hold up the start. */
const FIRST_POLL_MS = 15_000;
const OUTAGES_BEFORE_NOTICE = 3;
/** A matrix build fails many times for one cause. */
const MAX_JOBS_PER_COMMIT = 10;
const MAX_NAME_CHARS = 120;
const MAX_DETAILS_CHARS = 4000;

const announcedSchema = z.object({ v: z.literal(1), commit: z.string(), jobs: z.array(z.string()) });

/** Polls each forge for red CI and labelled issues, so that it works behind NAT. The first poll is part of the start. */
export async function startForges(context: ActorContext): Promise<void> {
  const { bus, config, instance, signal } = context;
  const pollers = config.repos.flatMap((repo) => (repo.forge ? [new ForgePoller(context, repo, repo.forge)] : []));
  if (pollers.length === 0) return;
  const patience = AbortSignal.timeout(FIRST_POLL_MS);
  await Promise.all(pollers.map((poller) => poller.poll(AbortSignal.any([signal, patience]))));
  context.spawn(() =>
    asLeader(bus, { name: "poll-forges", holder: instance, signal }, async (leading) => {
      await Promise.all(pollers.map((poller) => poller.keepPolling(leading)));
    }),
  );
}

class ForgePoller {
  #outages = 0;
  #dueAtMs = 0;
  /** What the backlog was last made equal to, so that a poll that finds nothing new reads no store. */
  #synced: string | undefined;
  #comments = new Map<number, IssueComments>();

  constructor(
    private readonly context: ActorContext,
    private readonly repo: RepoConfig,
    private readonly forgeConfig: ForgeConfig,
  ) {}

  keepPolling(signal: AbortSignal): Promise<void> {
    const next = () => ({ atMs: this.#dueAtMs, afterMs: this.repo.pollMs });
    this.#synced = undefined;
    return repeat({ ...this.context, signal, first: next() }, () => this.poll(signal).then(next));
  }

  async poll(signal: AbortSignal): Promise<void> {
    const { bus, clock, config, log } = this.context;
    const { name: repo, pollMs } = this.repo;
    const forge = await openForge(this.forgeConfig, signal);
    const faults: Error[] = [];
    // A token that may not read the one may still read the other.
    for (const part of [() => this.#announceRedJobs(forge, signal), () => this.#syncIssues(forge)]) {
      await part().catch((error) => {
        if (isProblem(error)) faults.push(error);
        else if (!signal.aborted) throw error;
      });
    }
    if (signal.aborted) return;
    this.#dueAtMs = clock.now() + pollMs;

    const [fault] = faults;
    const key = `repo-forge:${repo}`;
    this.#outages = fault ? this.#outages + 1 : 0;
    if (!fault) return clearTrouble(bus, key);
    if (this.#outages === 1) log.warn({ repo }, fault.message);
    const mayPass = isForgeProblem(fault, "outage") && this.#outages < OUTAGES_BEFORE_NOTICE;
    if (mayPass || isForgeProblem(fault, "rate_limit")) return;
    const body = createRedactor(config).text(fault.message);
    await raiseTrouble(bus, key, { title: `The forge of ${repo} cannot be read`, body, repo }, clock.now());
  }

  /** Only the watched branch's head is asked about, so CI on Nightkeep's own branches never comes back as a signal. */
  async #announceRedJobs(forge: Forge, signal: AbortSignal): Promise<void> {
    const { bus, config } = this.context;
    const repo = this.repo.name;
    // The poll of heads tells the owner about the remote.
    const head = await remoteHead(this.repo, { signal }).catch(ifProblem(() => null));
    if (!head) return;
    const { branch, commit } = head;
    const redact = createRedactor(config);
    const failed = await redJobs(forge, commit);
    if (failed.length === 0) return;

    const store = new RecordStore(bus, { name: "red_jobs", schema: announcedSchema });
    const before = await store.get(repo);
    const jobs = before?.commit === commit ? [...before.jobs] : [];
    for (const red of failed) {
      const { name, url } = redact.value(red);
      const job = [...name.replace(/[\s\p{Cc}]+/gu, " ").trim()].slice(0, MAX_NAME_CHARS).join("");
      if (jobs.includes(job) || jobs.length >= MAX_JOBS_PER_COMMIT) continue;
      const output = redact.text(await describeFailure(forge, commit, red, MAX_DETAILS_CHARS));
      await sendSignal(bus, "check_failed", {
        id: `ci-${hashOf([repo, commit, job], 12)}`,
        repo,
        // Apart from the configured checks' keys, so that its cooldown never holds one of those back.
        key: `ci:${job}`,
        summary: `The CI job ${job} is red on ${branch} at ${commit.slice(0, 8)}.`,
        data: { branch, commit, job, url: url && clip(url, 2000), output },
      });
      jobs.push(job);
      await store.put(repo, { v: 1, commit, jobs });
    }
  }

  async #syncIssues(forge: Forge): Promise<void> {
    const { bus, config } = this.context;
    const issues = await forge.openIssues(BACKLOG_LABEL);
    const comments = new Map<number, IssueComments>();
    let withheld: unknown;
    for (const issue of issues.filter(({ comments }) => comments > 0)) {
      try {
        comments.set(issue.number, await commentsOf(forge, issue, this.#comments.get(issue.number)));
      } catch (error) {
        // The issue itself is still work.
        if (!isForgeProblem(error, "forbidden", "not_found")) throw error;
        withheld = error;
      }
    }
    this.#comments = comments;
    const items = createRedactor(config).value(
      issues.map((issue) => backlogItemOf(issue, comments.get(issue.number)?.text)),
    );
    const digest = hashOf(items);
    if (digest !== this.#synced) await syncBacklog(bus, this.repo.name, "forge", items);
    this.#synced = digest;
    if (withheld) throw withheld;
  }
}

interface IssueComments {
  /** Of the issue, when they were read. */
  version: string;
  text: string;
}

async function commentsOf(forge: Forge, issue: ForgeIssue, known: IssueComments | undefined): Promise<IssueComments> {
  const version = `${issue.comments} ${issue.updatedAt}`;
  if (known?.version === version) return known;
  const comments = await fromWriters(forge, await forge.commentsOn(issue.number));
  return { version, text: comments.map(describeComment).join("\n\n") };
}

/** A label from P0 to P4 sets the priority. */
function backlogItemOf({ number, title, body, labels, url }: ForgeIssue, comments: string | undefined): BacklogDraft {
  const priorities = labels.filter((label) => /^p[0-4]$/i.test(label)).map((label) => Number(label[1]));
  return {
    id: `#${number}`,
    title,
    body,
    ...(comments && { comments }),
    labels,
    url,
    ...(priorities.length > 0 && { priority: Math.min(...priorities) }),
  };
}

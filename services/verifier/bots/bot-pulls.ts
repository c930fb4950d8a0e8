// Dependency bots' pull requests. Each push to one is checked once, and a red one becomes a task.
import { z } from "zod";
import { isProblem } from "#shared/base/problem.js";
import { clip, foldName, headline } from "#shared/base/text.js";
import { recordStore } from "#shared/bus/records.js";
import type { RepoConfig } from "#shared/config/config.js";
import { createRedactor } from "#shared/config/redact.js";
import { planSchema } from "#shared/domain/plan.js";
import { newTask, taskId } from "#shared/domain/task/new-task.js";
import { hasEnded, type LabelledText, standingOffer } from "#shared/domain/task/task.js";
import { type Forge, isForgeProblem, type OpenPull } from "#shared/forge/forge.js";
import { openForge } from "#shared/forge/forges.js";
import type { Aside, Head } from "#shared/git/remote.js";
import { remoteBranches } from "#shared/git/remote-refs.js";
import { type Checker, configuredChecks } from "#shared/judge/checks/checker.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { getRepoState } from "#shared/store/repos.js";
import { changeTask, createTask, getTask } from "#shared/store/tasks.js";
import { openThread } from "#shared/store/threads.js";
import { saveWork } from "#shared/store/work.js";
import { failuresOf, newlyRedJobs } from "../offers/red-jobs.js";
import { openChecker } from "../open-checker.js";
import { failureEvidence } from "../stages/failure-evidence.js";
import { readBump } from "./read-bump.js";

const MAX_BODY_CHARS = 6000;
const INSTRUCTIONS =
  "A dependency has been upgraded in the files, and is installed. Checks that passed before now fail. " +
  "Adapt this repository's code to the new version. Leave the upgrade, the manifests and the lock files as they are.";

const seenSchema = z.object({
  /** The bot's commit that was last checked, and whether the repo's own checks passed on it. */
  commit: z.string(),
  is_green: z.boolean(),
  /** The latest task for it, and the title that it had then. A bot changes the title when it changes the version. */
  task: z.string().optional(),
  title: z.string().optional(),
});
type Seen = z.infer<typeof seenSchema>;

/** By repo, then by the number of each open pull request. */
const seenStore = recordStore("bot_pulls", z.object({ v: z.literal(1), pulls: z.record(z.string(), seenSchema) }));

interface Look {
  context: ActorContext;
  repo: RepoConfig;
  forge: Forge;
  head: Head;
  signal: AbortSignal;
  /** Runs `work` when the verifier has room for one more check. */
  inSlot<T>(work: () => Promise<T>): Promise<T>;
  aside: Aside;
}

/** GitHub calls an app "renovate[bot]", and people call it Renovate. A user of that bare name is somebody else there. */
function isListed({ mendPulls, forge }: RepoConfig, author: string): boolean {
  const onGitHub = (name: string) => name.replace(/^(?:app\/(.+)|(renovate|dependabot))$/, "$1$2[bot]");
  return mendPulls
    .map(foldName)
    .some((name) => (forge?.kind === "github" ? onGitHub(name) : name) === foldName(author));
}

export async function lookAtBotPulls(
  context: ActorContext,
  repo: RepoConfig,
  signal: AbortSignal,
  { inSlot, aside }: Pick<Look, "inSlot" | "aside">,
) {
  const { bus, log } = context;
  const { head, streaks } = await getRepoState(bus, repo.name);
  if (!head || !repo.forge) return;
  const forge = await openForge(repo.forge, signal);
  const pulls = (await forge.openPulls(head.branch)).filter(({ author }) => isListed(repo, author));
  const before = (await seenStore(bus).get(repo.name))?.pulls ?? {};
  const save = (number: string, seen: Seen | undefined) =>
    seenStore(bus).update(repo.name, (record) => {
      const { [number]: _, ...others } = record?.pulls ?? {};
      return { v: 1 as const, pulls: seen ? { ...others, [number]: seen } : others };
    });

  for (const [number, seen] of Object.entries(before)) {
    if (pulls.some((pull) => String(pull.number) === number)) continue;
    await callOff(context, seen, "The bot's pull request was closed.");
    await save(number, undefined);
  }
  // On a red base, a red bump says nothing.
  if (streaks.some(({ outcome }) => outcome !== "pass")) return;
  for (const pull of pulls) {
    let hasRun = false;
    const noting: Look["inSlot"] = (work) =>
      inSlot(work).finally(() => {
        hasRun = true;
      });
    try {
      const seen = await lookAt(
        { context, repo, forge, head, signal, inSlot: noting, aside },
        pull,
        before[pull.number],
      );
      if (seen !== before[pull.number]) await save(String(pull.number), seen);
    } catch (error) {
      if (signal.aborted || !isProblem(error)) throw error;
      log.warn({ repo: repo.name }, `${pull.url} could not be checked. ${error.message}`);
      // A fault that lasts would otherwise cost an install and all checks at each poll.
      if (hasRun && !isForgeProblem(error, "outage", "rate_limit"))
        await save(String(pull.number), { ...before[pull.number], commit: pull.commit, is_green: false });
    }
  }
}

/** An offer stays, since a maintainer may close the bot's pull request in favour of it. */
async function callOff({ bus, clock }: ActorContext, seen: Seen | undefined, reason: string): Promise<void> {
  const task = seen?.task && (await getTask(bus, seen.task));
  if (task && !hasEnded(task.state) && !standingOffer(task))
    await changeTask(bus, task.id, { type: "cancel", reason }, clock.now());
}

async function lookAt(look: Look, pull: OpenPull, seen: Seen | undefined): Promise<Seen | undefined> {
  const { context, repo, forge, head, signal } = look;
  const isNewCommit = seen?.commit !== pull.commit;
  if (seen?.task && seen.title === pull.title) {
    // Each version gets one task, unless that was called off before it began.
    const task = isNewCommit ? await getTask(context.bus, seen.task) : undefined;
    if (task?.state !== "cancelled" || task.attempts > 0) return isNewCommit ? { ...seen, commit: pull.commit } : seen;
  }
  if (!isNewCommit && !seen?.is_green) return seen;
  const jobs = await newlyRedJobs(forge, pull.commit, [head.commit]);
  if (!isNewCommit && jobs.length === 0) return seen;

  const checker = await openChecker(context, repo, { signal, aside: look.aside });
  // The forge's word is not enough for what will run with the network: the repo's own branch must be at that commit.
  if ((await remoteBranches(repo, { signal })).get(pull.branch) !== pull.commit) return seen;
  for (const commit of [head.commit, pull.commit]) await checker.mirror.ensure(commit, signal);
  const bump = await readBump(checker.mirror, repo, { branch: pull.branch, commit: pull.commit }, head);
  const settled = { ...seen, commit: pull.commit, is_green: false };
  if (typeof bump === "string") {
    context.log.info({ repo: repo.name }, `${pull.url} is left alone. ${bump}`);
    return settled;
  }
  const checkout = { commit: bump.whole, setupCommit: bump.dependencies, isApproved: true };
  const runs = isNewCommit ? await look.inSlot(() => checker.runUnstored(checkout, configuredChecks(repo))) : [];
  const broken = runs.find(({ outcome }) => outcome === "error");
  if (broken) {
    context.log.warn({ repo: repo.name }, `${pull.url} cannot be checked. ${broken.reason}`);
    return broken.is_outage ? seen : settled;
  }
  const red = runs.filter(({ outcome }) => outcome === "fail");
  if (red.length + jobs.length === 0) return { ...settled, is_green: true };

  await callOff(context, seen, "The bot's pull request has moved on to another version.");
  const evidence = [
    ...red.flatMap((run) => failureEvidence(repo, run, [])),
    ...(await failuresOf(forge, pull.commit, jobs)),
  ];
  return { ...settled, task: await startTask(look, checker, pull, bump, evidence), title: pull.title };
}

async function startTask(
  { context, repo, head }: Look,
  { mirror }: Checker,
  pull: OpenPull,
  { tip, whole, paths }: { tip: Head; whole: string; paths: string[] },
  evidence: LabelledText[],
): Promise<string> {
  const { bus, clock, config } = context;
  const redact = createRedactor(config);
  const id = taskId("bump", repo.name, pull.number, pull.commit);
  const work = await saveWork(bus, id, { mirror, base: head.commit, latest: whole }, redact.secrets);
  const notes = { label: "the bot's pull request", text: clip(`${pull.title}\n\n${pull.body}`, MAX_BODY_CHARS) };
  const task = newTask(
    {
      ...{ id, repo: repo.name, source: "rule", maxAttempts: config.limits.maxAttempts },
      goal: redact.text(`Adapt the code to "${headline(pull.title, 200)}"`),
      plan: planSchema.parse({ steps: [{ id: "agent", action: { type: "implement", spec: INSTRUCTIONS } }] }),
      origin: { thread: pull.number },
      bump: { url: pull.url, tip, base: head, work, paths },
      context: redact.value([...evidence, notes]),
    },
    clock.now(),
  );
  await openThread(bus, task);
  await createTask(bus, task);
  return id;
}

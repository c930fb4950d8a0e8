// What an open offer needs: the words of a reviewer first, then a conflict, then red CI.
import { randomUUID } from "node:crypto";
import { createRedactor } from "#shared/config/redact.js";
import type { OutsideEvent, RevisionAsked } from "#shared/domain/task/events.js";
import { branchOf, type Task } from "#shared/domain/task/task.js";
import { describeComment, fromWriters, isCommand, keyOf } from "#shared/forge/comments.js";
import type { Forge, ForgeComment, PullRequest } from "#shared/forge/forge.js";
import { forgeNamed } from "#shared/forge/forges.js";
import { rebase } from "#shared/git/commit.js";
import { changesBetween } from "#shared/git/diff.js";
import { forkOf } from "#shared/git/fork.js";
import { hasCommit } from "#shared/git/mirror.js";
import { hasReachedEdited } from "./fate.js";
import { isReportCurrent, type Look } from "./look.js";
import { failuresOf, newlyRedJobs } from "./red-jobs.js";

type Found = Pick<RevisionAsked, "cause" | "request" | "evidence" | "heard">;

function asked({ context: { config } }: Look, { request, evidence, ...rest }: Found): RevisionAsked {
  const redact = createRedactor(config);
  const texts = { request: redact.text(request), evidence: redact.value(evidence) };
  return { type: "revision_asked", ...rest, ...texts, key: randomUUID(), maxRevisions: config.limits.maxRevisions };
}

/** The comments of a request are all that writers have said since the last one, since "/nightkeep" may point at them. */
export async function askedByReview(
  look: Look,
  forge: Forge,
  task: Task,
  pull: PullRequest,
): Promise<OutsideEvent | undefined> {
  // A branch that was renamed is its owner's now.
  if (!look.branches.has(branchOf(task))) return undefined;
  const all = [...(await forge.reviewsOf(pull)), ...(await forge.commentsOn(pull.number))];
  const isOverruled = (review: ForgeComment) =>
    all.slice(all.indexOf(review)).some(({ author, verdict }) => author === review.author && verdict === "approved");
  const asks = (each: ForgeComment) => isCommand(each) || (each.verdict === "changes_requested" && !isOverruled(each));
  const unheard = all.filter((each) => !task.heard?.includes(keyOf(each)));
  // Rights are asked for only where there is a request.
  if ((await fromWriters(forge, unheard.filter(asks))).length === 0) return undefined;
  const comments = await fromWriters(forge, unheard);
  const request = comments
    .filter((each) => each.body.trim() || asks(each))
    .map(describeComment)
    .join("\n\n");
  return asked(look, { cause: "review", request, evidence: [], heard: comments.map(keyOf) });
}

/** Nothing is said of an offer that is only behind. */
export async function askedByConflict(
  look: Look,
  task: Task,
  pull: PullRequest | undefined,
): Promise<OutsideEvent | undefined> {
  const { head, branches } = look;
  const branch = branchOf(task);
  const tip = branches.get(branch);
  // A new head may hold the owner's own fix, which its checks are about to show.
  if (!tip || head.commit === task.base?.commit || (task.fix && !isReportCurrent(look))) return undefined;
  // A bump gets another try when its bot has rebased.
  const heard = [`conflict:${tip}${task.bump ? branches.get(task.bump.tip.branch) : ""}`];
  if (heard.every((key) => task.heard?.includes(key))) return undefined;
  const conflict = await look.remembered(`conflict ${tip} ${head.commit}`, () => conflictOf(look, task, tip));
  if (!conflict) return undefined;
  if (!task.fix && !pull && (await hasReachedEdited(look, task)))
    return { type: "offer_settled", outcome: "merged", reason: `Its change has reached ${head.branch}, with edits.` };
  if (tip !== task.offer?.commit || task.is_touched)
    return {
      type: "left_alone",
      heard: ["touched"],
      reason: `${conflict} A person has touched ${branch}, so Nightkeep does not rebase it.`,
    };
  if (task.bump && (await isBotBehind(look, task))) return undefined;
  return asked(look, { cause: "conflict", request: "", evidence: [], heard });
}

async function conflictOf(
  { repo, mirror, head, signal }: Look,
  { base }: Task,
  tip: string,
): Promise<string | undefined> {
  await mirror.ensure(tip, signal);
  if (!base || !(await hasCommit(mirror, base.commit))) return undefined;
  const { fork, isDropped } = await forkOf(mirror, tip, { base: base.commit, head: head.commit });
  if (isDropped) return `It holds commits that a force-push took off ${head.branch}.`;
  const { conflicts } = await rebase(mirror, tip, { base: fork, head: head.commit });
  if (conflicts) return `It conflicts with ${head.branch} in ${conflicts.slice(0, 10).join(", ")}.`;
  if (!repo.forge || forgeNamed(repo.forge.kind).followsRenames) return undefined;
  const [own, since] = await Promise.all([
    changesBetween(mirror, fork, tip),
    changesBetween(mirror, fork, head.commit),
  ]);
  const edited = new Set(own.flatMap(({ path, status }) => (status === "modified" ? path : [])));
  const renamed = since.find(({ path, status }) => status === "deleted" && edited.has(path));
  return renamed && `${head.branch} has renamed ${renamed.path}.`;
}

/** Whether the bot's own branch conflicts too. It will rebase that, and only it can write its lock file. */
async function isBotBehind({ mirror, head, branches, signal }: Look, { bump }: Task): Promise<boolean> {
  const tip = bump && branches.get(bump.tip.branch);
  if (!bump || !tip) return false;
  await mirror.ensure(tip, signal);
  const { fork } = await forkOf(mirror, tip, { base: head.commit, head: head.commit });
  return (await rebase(mirror, tip, { base: fork, head: head.commit })).conflicts !== undefined;
}

/** One revision for each commit, however many of its jobs turn red. Red CI on a person's commits is theirs. */
export async function askedByRedCi(look: Look, forge: Forge, task: Task): Promise<OutsideEvent | undefined> {
  const { offer, base } = task;
  if (!offer || !base || task.is_touched || look.branches.get(branchOf(task)) !== offer.commit) return undefined;
  const heard = [`ci:${offer.commit}`];
  if (heard.some((key) => task.heard?.includes(key))) return undefined;
  const jobs = await newlyRedJobs(forge, offer.commit, [base.commit, look.head.commit]);
  if (jobs.length === 0) return undefined;
  return asked(look, { cause: "ci", request: "", evidence: await failuresOf(forge, offer.commit, jobs), heard });
}

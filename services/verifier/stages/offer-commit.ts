import { workingCommitting } from "#shared/app/push-obstacles.js";
import { branchOf, currentRevision, type Task } from "#shared/domain/task/task.js";
import { rebase } from "#shared/git/commit.js";
import { changedPaths } from "#shared/git/diff.js";
import { forkOf } from "#shared/git/fork.js";
import { treeOf } from "#shared/git/history.js";
import { commitAs } from "#shared/git/owners-commit.js";
import { keptRules } from "#shared/store/remote-rules.js";
import { commitMessage } from "../offers/offer-text.js";
import { habitsOf, titleOf } from "../offers/title.js";
import { clearRepoTrouble, raiseRepoTrouble } from "../repo-troubles.js";
import type { ClaimedTask } from "./claimed-task.js";
import { onRemote } from "./remote-faults.js";

interface Shape {
  treeOf: string;
  parents: string[];
  /** What the commit is a change to. */
  from: string;
}

/**
 * A commit on the offer's branch, or on the bot's, whose merge into `base` gives just the files that were judged.
 * Undefined where the branch must be brought up to date for that. "same": it gives them already.
 */
async function addedTo(
  { mirror }: ClaimedTask,
  tip: string,
  made: { on: string; base: string; judged: string },
): Promise<Shape | "same" | undefined> {
  const { on, base, judged } = made;
  const { fork, isDropped } = await forkOf(mirror, tip, { base: on, head: base });
  const merged = async (commit: string) => (await rebase(mirror, commit, { base: fork, head: base })).commit;
  const isJudged = async (commit: string | undefined) =>
    commit !== undefined && (await treeOf(mirror, commit)) === (await treeOf(mirror, judged));
  const before = isDropped ? undefined : await merged(tip);
  if (!before) return undefined;
  if (await isJudged(before)) return "same";
  const { commit } = await rebase(mirror, judged, { base: before, head: tip });
  return commit && (await isJudged(await merged(commit))) ? { treeOf: commit, parents: [tip], from: tip } : undefined;
}

async function shapeOf(
  claimed: ClaimedTask,
  base: string,
  judged: string,
  mayRewrite: boolean,
): Promise<Shape | "same"> {
  const { mirror, held } = claimed;
  const { revising, bump } = held.task;
  const alone = { treeOf: judged, parents: [base], from: base };
  const tip = (revising ? revising.tip : bump?.tip)?.commit;
  const on = (revising?.standing.base ?? bump?.base)?.commit;
  if (!tip || !on) return alone;
  // A bot may have replaced its commit, and the remote may have collected the old one.
  const isHere = await Promise.all([tip, on].map((each) => mirror.ensure(each, held.signal))).then(
    () => true,
    () => false,
  );
  if (!revising) return (isHere && (await addedTo(claimed, tip, { on, base, judged }))) || alone;
  const isRebase = currentRevision(held.task)?.cause === "conflict";
  const added = isRebase ? undefined : await addedTo(claimed, tip, { on, base, judged });
  return added ?? (mayRewrite ? alone : { treeOf: judged, parents: [tip, base], from: base });
}

/** The commit to push for the `judged` files, as the owner would make it. Undefined where it would change nothing. */
export async function offerCommit(claimed: ClaimedTask, task: Task, base: string, judged: string) {
  const { context, repo, mirror } = claimed;
  const rules = await keptRules(context.bus, repo.name);
  const shape = await shapeOf(claimed, base, judged, !task.is_touched && !rules.includes("force"));
  if (shape === "same") return undefined;

  // A commit that replaces the offer's is the offer again, and is worded as that was.
  const { revising, offered_as } = task;
  const isWhole = !revising || shape.parents[0] === base;
  const told = revising && isWhole ? { ...task, revising: undefined, summary: revising.standing.summary } : task;
  const paths = await changedPaths(mirror, shape.from, shape.treeOf);
  const habits = await habitsOf(mirror, base, paths, rules.includes("conventional"));
  const title = (revising && isWhole && offered_as?.title) || titleOf(told, paths, habits);

  const how = await onRemote(claimed, "sign", () => workingCommitting(mirror, repo, base));
  if (how.unsigned) await raiseRepoTrouble(context, repo.name, "sign", how.unsigned);
  else await clearRepoTrouble(context, repo.name, "sign");
  const message = commitMessage(told, title);
  const commit = await onRemote(claimed, "sign", () =>
    commitAs(mirror, how, { ...shape, message, at: context.clock.now() }),
  );
  // An offer of an earlier release has no name on record.
  const wasOffered = task.history.some(({ kind }) => kind === "offered");
  const branch = branchOf(task, wasOffered ? undefined : repo.offers.branchPrefix);
  return { commit, as: { branch, title: revising ? (offered_as?.title ?? title) : title } };
}

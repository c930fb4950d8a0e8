// Whether an offer was merged or declined, and whether a fix is still needed.
import { isProblem } from "#shared/base/problem.js";
import { clip } from "#shared/base/text.js";
import type { RepoState } from "#shared/domain/repo-state.js";
import type { OutsideEvent } from "#shared/domain/task/events.js";
import { branchOf, standingOffer, type Task } from "#shared/domain/task/task.js";
import { describeComment, fromWriters, keyOf } from "#shared/forge/comments.js";
import { type Forge, ifWithheld, type PullRequest } from "#shared/forge/forge.js";
import { importBundle } from "#shared/git/bundle.js";
import { containsPatch } from "#shared/git/diff.js";
import { mergeBase } from "#shared/git/history.js";
import { containsEditedPatch, hasCommitSaying } from "#shared/git/landed.js";
import { hasCommit } from "#shared/git/mirror.js";
import { loadArtifact } from "#shared/store/artifacts.js";
import { isReportCurrent, type Look } from "./look.js";
import { trailerOf } from "./offer-text.js";

const MAX_CLOSING_COMMENTS = 2;
/** What was said longer before the closing is about something else. */
const CLOSING_WINDOW_MS = 6 * 3_600_000;
const MAX_CLOSING_CHARS = 2000;

const merged = (reason: string): OutsideEvent => ({ type: "offer_settled", outcome: "merged", reason });

export async function fateOf(look: Look, task: Task, pull: PullRequest | undefined): Promise<OutsideEvent | undefined> {
  const { head, branches, forge } = look;
  const standing = standingOffer(task);
  if (!standing) return needlessFix(look, task);
  const change = await changeOf(look, task);
  const landed = (how: string, find: (fork: string, commit: string) => Promise<boolean>) =>
    change &&
    change.fork !== head.commit &&
    look.remembered(`${how} ${change.commit} ${head.commit}`, () => find(change.fork, change.commit));

  if (await landed("whole", (fork, commit) => hasReached(look, task, fork, commit)))
    return merged(`Its change has reached ${head.branch}.`);
  if (pull?.state === "merged") return merged("Its pull request was merged.");
  const branch = branchOf(task);
  // A branch that was renamed is still there to be merged.
  const isGone =
    pull?.state !== "open" && !branches.has(branch) && ![...branches.values()].includes(standing.offer.commit);
  const reason =
    pull?.state === "closed" ? "Its pull request was closed." : isGone && `Its branch ${branch} was deleted.`;
  const ending = reason ? ({ type: "offer_settled", outcome: "declined", reason } as const) : needlessFix(look, task);
  // Likeness is no proof, so it counts only where the offer is over anyway, and its pull request is not open.
  const isOver = ending && pull?.state !== "open";
  if (isOver && (await hasReachedEdited(look, task)))
    return merged(`Its change has reached ${head.branch}, with edits.`);
  if (ending?.type !== "offer_settled" || !pull || !forge) return ending;
  return { ...ending, comment: await closingComment(forge, task, pull).catch(ifWithheld(undefined)) };
}

/** The offer's commit, and where its branch began. Undefined once a force-push has taken its base away for good. */
async function changeOf({ context, mirror }: Look, task: Task) {
  const { offer, base } = standingOffer(task) ?? {};
  if (!offer || !base) return undefined;
  try {
    if (!(await hasCommit(mirror, offer.commit)))
      await importBundle(mirror, await loadArtifact(context.bus, offer.bundle));
    await mirror.ensure(base.commit);
  } catch (error) {
    if (!isProblem(error)) throw error;
    // Only if the remote still answers is it the base that is missing.
    await mirror.fetch();
    return undefined;
  }
  const isAddedTo = task.bump !== undefined || task.revisions !== undefined;
  return {
    commit: offer.commit,
    fork: (isAddedTo && (await mergeBase(mirror, offer.commit, base.commit))) || base.commit,
  };
}

async function hasReached({ mirror, head }: Look, task: Task, fork: string, commit: string): Promise<boolean> {
  return (
    (await containsPatch(mirror, head.commit, fork, commit)) ||
    hasCommitSaying(mirror, fork, head.commit, trailerOf(task))
  );
}

/** Whether the head has a commit that names the offer's branch, or most of its change. */
export async function hasReachedEdited(look: Look, task: Task): Promise<boolean> {
  const { mirror, head } = look;
  const change = await changeOf(look, task);
  if (!change || change.fork === head.commit) return false;
  const { fork, commit } = change;
  return (
    (await hasCommitSaying(mirror, fork, head.commit, branchOf(task))) ||
    containsEditedPatch(mirror, head.commit, fork, commit, task.bump?.paths)
  );
}

async function closingComment(forge: Forge, { heard = [] }: Task, pull: PullRequest): Promise<string | undefined> {
  const sinceMs = (pull.closedAtMs ?? 0) - CLOSING_WINDOW_MS;
  const recent = [...(await forge.reviewsOf(pull)), ...(await forge.commentsOn(pull.number))]
    .filter(
      (each) =>
        each.kind !== "line" && each.body.trim() && !heard.includes(keyOf(each)) && (each.atMs ?? sinceMs) >= sinceMs,
    )
    .sort((a, b) => (a.atMs ?? 0) - (b.atMs ?? 0));
  const last = (await fromWriters(forge, recent)).slice(-MAX_CLOSING_COMMENTS);
  return clip(last.toReversed().map(describeComment).join("\n"), MAX_CLOSING_CHARS) || undefined;
}

function needlessFix(look: Look, { fix, base }: Task): OutsideEvent | undefined {
  const { state, head } = look;
  const green = fix && greenSince(state, fix)?.slice(0, 8);
  if (green)
    return { type: "cancel", reason: `The check ${fix.check} was green at ${green}, so its failure is a new one.` };
  // A report on any commit but the present head may be older than the failure.
  const isCurrent = isReportCurrent(look) && head.commit !== (base?.commit ?? fix?.first_red);
  if (!fix || !isCurrent || !isGreen(state, fix.check)) return undefined;
  return {
    type: "cancel",
    reason: `The check ${fix.check} is green again, on ${head.branch} at ${head.commit.slice(0, 8)}.`,
  };
}

export function mayBeNeedless(state: RepoState, { fix }: Task): boolean {
  return fix !== null && (isGreen(state, fix.check) || greenSince(state, fix) !== null);
}

function isGreen({ streaks }: RepoState, check: string | null): boolean {
  return streaks.some(({ name, outcome }) => name === check && outcome === "pass");
}

/** The green head between the fix's failure and a later one, which has a task of its own. No look may have seen it. */
function greenSince({ streaks }: RepoState, { check, first_red }: NonNullable<Task["fix"]>): string | null {
  const red = streaks.find(({ name }) => name === check)?.red;
  return red && red.first_red !== first_red ? red.last_green : null;
}

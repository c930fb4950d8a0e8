import { Setback } from "#shared/base/problem.js";
import { clip } from "#shared/base/text.js";
import type { Plan } from "#shared/domain/plan.js";
import type { Gate, TestCount, Warning } from "#shared/domain/verdict.js";
import type { Checkout } from "../checks/batch.js";
import type { Checker } from "../checks/checker.js";
import type { CheckRun } from "../checks/run-check.js";
import type { ComparedCheck } from "../criteria.js";
import type { ChangedFile, CommitFiles } from "../files/changed-files.js";

export interface JudgeRequest {
  checker: Checker;
  /** A trusted commit: `setup` runs on it, with the network. */
  base: string;
  /** Already in the mirror. Only its tree is judged, so only its tree may be offered, not the commits before it. */
  candidate: string;
  plan: Plan;
  /**
   * A `fix` is to mend a red check, so it may not do that by changing the check. Of a change whose purpose is `unknown`
   * the same holds once it turns a check green, and nobody has asked it to skip a test.
   */
  purpose: "fix" | "other" | "unknown";
  /** A person approved this very candidate's dependencies, so `setup` may run on it. */
  dependenciesApproved: boolean;
  /** The base with a listed bot's change of dependencies. That change is approved, and `setup` may run on this commit. */
  bumped?: string | undefined;
  /** The last commit on which the check that is to be mended was green. */
  lastGreen?: string | null;
  /** The tests that have been flaky on the watched branch. */
  flakyTests?: TestCount[];
  /** The change will be committed as it is, so it must hold what its owner's `git commit` would. */
  willBePushed?: boolean;
  /** Besides the changed files, those of which the runs say whether they altered them. */
  compared?: string[];
  /** Whoever made this fix says that a test is out of date. It gives what changed the behaviour, as a sentence. */
  explainOutdatedTest?(): Promise<string>;
  /** Names are `before-<name>.png` and `after-<name>.png`, in letters, digits and `_-.`. */
  saveCapture?(name: string, png: Uint8Array): Promise<unknown>;
}

/** What the gates share. Each adds what it finds, for those after it. */
export interface Judging extends JudgeRequest {
  files: ChangedFile[];
  baseFiles: CommitFiles;
  candidateFiles: CommitFiles;
  /** The judge files that both commits have. */
  guarded: string[];
  /** The files of the bump that the candidate has as the bot wrote them, and those that it has put back. */
  bump: { kept: string[]; undone: string[] };
  /** The commit whose `setup` the candidate gets. */
  setupCommit: string;
  checks: ComparedCheck[];
  /** The runs with the base's judge files. */
  reruns: Rerun[];
  /** Judge files that the checks wrote to on the candidate, and do not write to on the base. */
  rewritten: string[];
  /** The tests that both passed and failed on the base. */
  flaky: TestCount[];
  warnings: Warning[];
  isUnprovable?: boolean;
}

export function checkoutOf({ base, candidate, setupCommit }: Judging, commit = candidate): Checkout {
  return { commit, setupCommit, isApproved: setupCommit !== base, isMix: commit !== candidate };
}

/** The candidate cannot be checked until a person lets setup run on it with the network. */
export class NeedsNetwork extends Error {}

export interface Rerun {
  check: ComparedCheck;
  run: CheckRun;
}

export type GateResult = Omit<Gate, "name">;

/** A fault of the machine or the network says nothing about the candidate. */
export function requireSoundMachine({ base, setupCommit }: Judging, runs: CheckRun[]): void {
  const stopped = runs.find(
    ({ fault, is_outage }) => is_outage || fault === "sandbox" || (fault === "setup" && setupCommit === base),
  );
  if (stopped) throw new Setback(stopped.reason);
  const offline = runs.find(({ fault }) => fault === "needs_network");
  if (offline) throw new NeedsNetwork(offline.reason);
}

const OUTPUT_BUDGET_CHARS = 10_000;
const MAX_EVIDENCE_CHARS = 12_000;
const MAX_LISTED = 20;

export function result(outcome: Gate["outcome"], ...paragraphs: string[]): GateResult {
  return { outcome, evidence: clip(paragraphs.filter(Boolean).join("\n"), MAX_EVIDENCE_CHARS) };
}

/** The first few, and how many more there are. */
export function listed(items: string[], separator = ", "): string {
  const more = items.length > MAX_LISTED ? [`and ${items.length - MAX_LISTED} more`] : [];
  return [...items.slice(0, MAX_LISTED), ...more].join(separator);
}

/** Shares the room between the failures, so that one long log does not push out the others. */
export function fitted(failures: string[]): string[] {
  return failures.map((text) => clip(text, Math.max(500, Math.floor(OUTPUT_BUDGET_CHARS / failures.length))));
}

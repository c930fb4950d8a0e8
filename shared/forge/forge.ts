import { Problem } from "#shared/base/problem.js";

export interface PullRequest {
  number: number;
  url: string;
  state: "open" | "merged" | "closed";
  /** The commit at its head. */
  commit: string;
}

export interface PullRequestDraft {
  branch: string;
  base: string;
  title: string;
  body: string;
}

export interface FailedJob {
  name: string;
  details: string;
  url: string | null;
}

export interface Issue {
  number: number;
  title: string;
  body: string;
  labels: string[];
  url: string;
}

/** One repo on GitHub or Gitea. All text from it is untrusted. Every method may throw a ForgeProblem. */
export interface Forge {
  /** The pull requests from one of the repo's own branches into another: all open ones, and recently closed ones. */
  pullsOf(branch: string, base: string): Promise<PullRequest[]>;
  /** Undefined once it has been deleted. */
  pullAt(url: string): Promise<PullRequest | undefined>;
  openPull(draft: PullRequestDraft): Promise<PullRequest>;
  closePull(pull: PullRequest, comment: string): Promise<void>;
  /** The CI jobs whose latest run on the commit failed. */
  failedJobs(commit: string): Promise<FailedJob[]>;
  /** Every open issue with the label, never a part of them. */
  openIssues(label: string): Promise<Issue[]>;
}

export class ForgeProblem extends Problem {
  constructor(
    cause: string,
    remedy: string,
    /** `outage` and `rate_limit` pass by themselves. The others last until a person mends them. */
    readonly kind: "outage" | "rate_limit" | "forbidden" | "not_found" | "refused",
  ) {
    super(cause, remedy);
  }
}

export function isForgeProblem(error: unknown, kind: ForgeProblem["kind"]): boolean {
  return error instanceof ForgeProblem && error.kind === kind;
}

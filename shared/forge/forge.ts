import { Problem } from "#shared/base/problem.js";
import type { RepoLocation } from "#shared/domain/repo-url.js";

export interface ForgeConfig {
  /** The name of one of `FORGES`. */
  kind: string;
  tokenEnv: string;
  /** With no slash at the end. */
  apiUrl: string;
  /** owner/name */
  repo: string;
}

/** All that Nightkeep knows of one kind of forge. Each has a folder, and a line in `forges.ts`. */
export interface ForgeKind {
  /** What `forge.kind` says. */
  name: string;
  /** The default of `forge.token_env`. */
  tokenEnv: string;
  /** From `forge.api_url`, or else from where the repo is. Undefined if neither tells. */
  apiUrl(given: string | undefined, location: RepoLocation): string | undefined;
  exampleApiUrl: string;
  /** Imports the code that talks to it, so that a thread which meets no such forge never holds that. */
  open(config: ForgeConfig, signal: AbortSignal): Promise<Forge>;
}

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

export interface ForgeIssue {
  number: number;
  title: string;
  body: string;
  labels: string[];
  url: string;
}

/** One repo on a forge. All text from it is untrusted. Every method may throw a ForgeProblem. */
export interface Forge {
  /** What the token may do with the repo, as far as the forge tells. */
  access(): Promise<"write" | "read" | "archived">;
  /** The pull requests from one of the repo's own branches into another: all open ones, and recently closed ones. */
  pullsOf(branch: string, base: string): Promise<PullRequest[]>;
  /** Undefined once it has been deleted. */
  pullAt(url: string): Promise<PullRequest | undefined>;
  openPull(draft: PullRequestDraft): Promise<PullRequest>;
  closePull(pull: PullRequest, comment: string): Promise<void>;
  /** The CI jobs whose latest run on the commit failed. */
  failedJobs(commit: string): Promise<FailedJob[]>;
  /** Every open issue with the label, never a part of them. */
  openIssues(label: string): Promise<ForgeIssue[]>;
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

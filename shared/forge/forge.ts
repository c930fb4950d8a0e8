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
  /** What `init` goes by: other usual names for the token, the names of its servers, and a folder that only it reads. */
  otherTokenEnvs: string[];
  hosts: RegExp;
  ownFolder?: RegExp;
  /** From `forge.api_url`, or else from where the repo is. Undefined if neither tells. */
  apiUrl(given: string | undefined, location: RepoLocation): string | undefined;
  exampleApiUrl: string;
  /** Its merge button carries a change over to a file that was renamed, as git's own merge does. */
  followsRenames: boolean;
  /** Imports the code that talks to it, so that a thread which meets no such forge never holds that. */
  open(config: ForgeConfig, signal: AbortSignal): Promise<Forge>;
}

export interface PullRequest {
  number: number;
  url: string;
  state: "open" | "merged" | "closed";
  /** The commit at its head. */
  commit: string;
  closedAtMs?: number | undefined;
}

export interface PullRequestDraft {
  branch: string;
  base: string;
  title: string;
  body: string;
  isDraft?: boolean;
}

/** An open pull request from one of the repo's own branches. */
export interface OpenPull extends PullRequest {
  author: string;
  title: string;
  body: string;
  branch: string;
}

/** The latest run of a CI job on a commit. */
export interface Job {
  name: string;
  /** A job that was skipped or cancelled is not red. */
  state: "red" | "pending" | "not_red";
  details: string;
  url: string | null;
}

export interface ForgeComment {
  /** Unique among comments of its kind. */
  id: number;
  kind: "comment" | "review" | "line";
  author: string;
  body: string;
  atMs?: number | undefined;
  /** Of a comment on a line: its file and line, as "src/a.js:12", and the diff up to there. */
  place?: { name: string; diff: string };
  /** Of a review, unless it was dismissed. */
  verdict?: "changes_requested" | "approved";
}

/** A rule of the forge's that would refuse a push. */
export type PushRule = "signatures" | "no_new_branch";

export interface ForgeIssue {
  number: number;
  title: string;
  body: string;
  labels: string[];
  url: string;
  comments: number;
  /** Changes with each comment. */
  updatedAt: string;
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
  /** Never a fork's. */
  openPulls(base: string): Promise<OpenPull[]>;
  /** Safe to repeat, as is `askForReview`. A team is written "org/team". */
  addLabels(pull: PullRequest, labels: string[]): Promise<void>;
  askForReview(pull: PullRequest, reviewers: string[]): Promise<void>;
  /** Submitted reviews and their comments on lines, oldest first. */
  reviewsOf(pull: PullRequest): Promise<ForgeComment[]>;
  /** On an issue or a pull request, oldest first. */
  commentsOn(number: number): Promise<ForgeComment[]>;
  /** Gives its id. */
  addComment(number: number, body: string): Promise<number>;
  editComment(id: number, body: string): Promise<void>;
  mayWrite(user: string): Promise<boolean>;
  /** The jobs that test this commit. One that a timetable started says nothing about it, and is left out. */
  jobsOn(commit: string): Promise<Job[]>;
  /** The end of a job's log. Undefined where the forge keeps none, or the token may not read it. */
  logOf(commit: string, job: Job): Promise<string | undefined>;
  /** As far as the forge tells. */
  pushRules(branch: string): Promise<PushRule[]>;
  closeIssue(number: number): Promise<void>;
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

export function isForgeProblem(error: unknown, ...kinds: ForgeProblem["kind"][]): boolean {
  return error instanceof ForgeProblem && kinds.includes(error.kind);
}

/** For `catch`, where a forge may lack what was asked for or keep it from this token. */
export function ifWithheld<T>(instead: T): (error: unknown) => T {
  return (error) => {
    if (isForgeProblem(error, "forbidden", "not_found")) return instead;
    throw error;
  };
}

export async function redJobs(forge: Forge, commit: string): Promise<Job[]> {
  return (await forge.jobsOn(commit)).filter(({ state }) => state === "red");
}

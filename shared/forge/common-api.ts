import { z } from "zod";
import type { ForgeClient } from "./client.js";
import { type Forge, type ForgeComment, type ForgeIssue, isForgeProblem, type Job, type PullRequest } from "./forge.js";

/** It ends up in links, so no other scheme will do. */
const webUrl = z.url({ protocol: /^https?$/ });
export const optionalUrl = webUrl.nullable().catch(null);

/** Gitea writes an empty list as null. */
export const listOf = <T>(item: z.ZodType<T>) =>
  z
    .array(item)
    .nullable()
    .transform((items) => items ?? []);

/** A deleted account has no user. */
export const authorSchema = z
  .object({ login: z.string() })
  .nullish()
  .transform((user) => user?.login ?? "");
export const textSchema = z
  .string()
  .nullish()
  .transform((text) => text ?? "");

const timeSchema = z
  .string()
  .nullish()
  .transform((text) => Date.parse(text ?? "") || undefined);

const sideSchema = z.object({
  ref: z.string(),
  label: z.string().nullish(),
  sha: z.string(),
  repo: z.object({ id: z.number() }).nullish(),
});

export const pullSchema = z.object({
  number: z.number(),
  html_url: webUrl,
  state: z.string(),
  merged_at: z.string().nullish(),
  closed_at: timeSchema,
  user: authorSchema,
  title: textSchema,
  body: textSchema,
  head: sideSchema,
  base: sideSchema,
});

export function toPull({
  number,
  html_url,
  state,
  merged_at,
  closed_at,
  head,
}: z.infer<typeof pullSchema>): PullRequest {
  return {
    number,
    url: html_url,
    commit: head.sha,
    closedAtMs: closed_at,
    state: merged_at ? "merged" : state === "open" ? "open" : "closed",
  };
}

const accessSchema = z.object({
  archived: z.boolean().optional(),
  permissions: z.object({ push: z.boolean() }).optional(),
});

export const isFromOwnBranch = ({ head, base }: z.infer<typeof pullSchema>) =>
  typeof head.repo?.id === "number" && head.repo.id === base.repo?.id;

export const numberIn = (url: string) => /\/pulls?\/(\d+)$/.exec(url)?.[1];

const commentSchema = z.object({ id: z.number(), user: authorSchema, body: textSchema, created_at: timeSchema });
const permissionSchema = z.object({ permission: z.string() });

export const reviewSchema = commentSchema.extend({
  state: z.string(),
  submitted_at: timeSchema,
  /** Gitea's alone, like the count. */
  dismissed: z.boolean().optional(),
  comments_count: z.number().optional(),
});
const VERDICTS: Record<string, ForgeComment["verdict"]> = {
  CHANGES_REQUESTED: "changes_requested",
  REQUEST_CHANGES: "changes_requested",
  APPROVED: "approved",
};

/** A pending review is its author's draft. */
export async function submittedReviews(client: ForgeClient, { number }: PullRequest) {
  const reviews = await client.list(`/pulls/${number}/reviews`, listOf(reviewSchema));
  return reviews.filter(({ state }) => state !== "PENDING" && state !== "REQUEST_REVIEW");
}

export function toReview({
  id,
  user,
  body,
  state,
  dismissed,
  submitted_at,
}: z.infer<typeof reviewSchema>): ForgeComment {
  const verdict = dismissed ? undefined : VERDICTS[state];
  return { id, kind: "review", author: user, body, atMs: submitted_at, ...(verdict && { verdict }) };
}

export const lineCommentSchema = commentSchema.extend({ path: z.string(), diff_hunk: textSchema });

export function toLineComment(comment: z.infer<typeof lineCommentSchema>, lines: string): ForgeComment {
  const { id, user, body, path, diff_hunk } = comment;
  return { id, kind: "line", author: user, body, place: { name: lines ? `${path}:${lines}` : path, diff: diff_hunk } };
}

type OwnCalls = "pullsOf" | "reviewsOf" | "jobsOn" | "logOf" | "pushRules" | "openIssues";

/** What GitHub's and Gitea's APIs do alike. */
export function commonCalls(client: ForgeClient): Omit<Forge, OwnCalls> {
  const addComment: Forge["addComment"] = async (number, body) =>
    (await client.call("POST", `/issues/${number}/comments`, z.object({ id: z.number() }), { body })).id;
  return {
    addComment,
    async access() {
      const { archived, permissions } = await client.call("GET", "", accessSchema);
      if (archived) return "archived";
      return permissions?.push === false ? "read" : "write";
    },
    async pullAt(url) {
      const number = numberIn(url);
      if (!number) return undefined;
      try {
        return toPull(await client.call("GET", `/pulls/${number}`, pullSchema));
      } catch (error) {
        if (isForgeProblem(error, "not_found")) return undefined;
        throw error;
      }
    },
    async openPull({ branch, base, title, body, isDraft }) {
      const values = { head: branch, base, title, body, ...(isDraft && { draft: true }) };
      return toPull(await client.call("POST", "/pulls", pullSchema, values));
    },
    async openPulls(base) {
      return (await client.list("/pulls", listOf(pullSchema), { state: "open" }))
        .filter((pull) => pull.base.ref === base && isFromOwnBranch(pull))
        .map((pull) => ({
          ...toPull(pull),
          author: pull.user,
          title: pull.title,
          body: pull.body,
          branch: pull.head.ref,
        }));
    },
    async addLabels({ number }, labels) {
      await client.call("POST", `/issues/${number}/labels`, z.unknown(), { labels });
    },
    async askForReview({ number }, names) {
      const reviewers = names.filter((name) => !name.includes("/"));
      const team_reviewers = names.flatMap((name) => name.split("/").slice(1));
      await client.call("POST", `/pulls/${number}/requested_reviewers`, z.unknown(), { reviewers, team_reviewers });
    },
    async commentsOn(number) {
      const comments = await client.list(`/issues/${number}/comments`, listOf(commentSchema));
      return comments.map(({ id, user, body, created_at }) => ({
        id,
        kind: "comment",
        author: user,
        body,
        atMs: created_at,
      }));
    },
    async editComment(id, body) {
      await client.call("PATCH", `/issues/comments/${id}`, z.unknown(), { body });
    },
    async mayWrite(user) {
      if (!user) return false;
      try {
        const path = `/collaborators/${encodeURIComponent(user)}/permission`;
        return ["write", "admin", "owner"].includes((await client.call("GET", path, permissionSchema)).permission);
      } catch (error) {
        if (isForgeProblem(error, "not_found")) return false;
        throw error;
      }
    },
    async closeIssue(number) {
      await client.call("PATCH", `/issues/${number}`, z.unknown(), { state: "closed" });
    },
    // Closing comes first: a repeat finds it closed, and so never comments twice.
    async closePull({ number }, comment) {
      await client.call("PATCH", `/pulls/${number}`, z.unknown(), { state: "closed" });
      await addComment(number, comment);
    },
  };
}

const statusSchema = z.object({
  context: z.string(),
  /** GitHub's name for it, and Gitea's. */
  state: z.string().optional(),
  status: z.string().optional(),
  description: z.string().nullish(),
  updated_at: timeSchema,
  /** Gitea's own jobs give a path. */
  target_url: z.string().nullish(),
});
const combinedSchema = z
  .object({ statuses: listOf(statusSchema) })
  .nullable()
  .transform((reply) => reply?.statuses ?? []);

/** Gitea sets a pending status for a scheduled run, and never ends it. */
const LONGEST_PENDING_MS = 2 * 3_600_000;

function stateOf({ state, status = state, description, updated_at }: z.infer<typeof statusSchema>): Job["state"] {
  if (status === "pending") return Date.now() - (updated_at ?? Date.now()) > LONGEST_PENDING_MS ? "not_red" : "pending";
  // Gitea's Actions report a cancelled job as a failure.
  return (status === "failure" || status === "error") && description !== "Has been cancelled" ? "red" : "not_red";
}

export async function commitStatuses(client: ForgeClient, commit: string): Promise<Job[]> {
  const statuses = await client.list(`/commits/${commit}/status`, combinedSchema);
  return statuses.map((status) => ({
    name: status.context,
    state: stateOf(status),
    details: status.description ?? "",
    url: status.target_url ? optionalUrl.parse(URL.parse(status.target_url, client.apiUrl)?.href) : null,
  }));
}

const runSchema = z.object({
  id: z.number(),
  name: z.string().nullish(),
  path: z.string(),
  event: z.string(),
  conclusion: z.string().nullish(),
  check_suite_id: z.number().optional(),
  html_url: optionalUrl,
});
const runsSchema = z.object({ workflow_runs: listOf(runSchema) }).transform((reply) => reply.workflow_runs);

/** Newest first. */
export function workflowRuns(client: ForgeClient, commit: string) {
  return client.list("/actions/runs", runsSchema, { head_sha: commit });
}

const runJobSchema = z.object({ id: z.number(), conclusion: z.string().nullish(), html_url: optionalUrl });
const runJobsSchema = z.object({ jobs: listOf(runJobSchema) }).transform((reply) => reply.jobs);

export const jobsOfRun = (client: ForgeClient, run: number | string) =>
  client.list(`/actions/runs/${run}/jobs`, runJobsSchema);

export const jobLog = (client: ForgeClient, job: number | string) => client.textEnd(`/actions/jobs/${job}/logs`);

const labelSchema = z.union([z.string(), z.object({ name: z.string().default("") }).transform(({ name }) => name)]);
const issueSchema = z.object({
  number: z.number(),
  title: z.string(),
  body: textSchema,
  html_url: webUrl,
  labels: listOf(labelSchema),
  comments: z.number().default(0),
  updated_at: textSchema,
  pull_request: z.unknown().optional(),
});

/** The server's filter is not trusted: GitHub lists pull requests too, and Gitea ignores a label that does not exist. */
export async function labelledIssues(
  client: ForgeClient,
  label: string,
  more: Record<string, string> = {},
): Promise<ForgeIssue[]> {
  return (await client.list("/issues", listOf(issueSchema), { state: "open", labels: label, ...more }))
    .filter(({ labels, pull_request }) => !pull_request && labels.some((name) => name.toLowerCase() === label))
    .map(({ number, title, body, labels, html_url, comments, updated_at }) => ({
      number,
      title,
      body,
      labels,
      url: html_url,
      comments,
      updatedAt: updated_at,
    }));
}

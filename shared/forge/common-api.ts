import { z } from "zod";
import type { ForgeClient } from "./client.js";
import { type FailedJob, type Forge, type ForgeIssue, isForgeProblem, type PullRequest } from "./forge.js";

/** It ends up in links, so no other scheme will do. */
const webUrl = z.url({ protocol: /^https?$/ });
export const optionalUrl = webUrl.nullable().catch(null);

/** Gitea writes an empty list as null. */
export const listOf = <T>(item: z.ZodType<T>) =>
  z
    .array(item)
    .nullable()
    .transform((items) => items ?? []);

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
  head: sideSchema,
  base: sideSchema,
});

export function toPull({ number, html_url, state, merged_at, head }: z.infer<typeof pullSchema>): PullRequest {
  return {
    number,
    url: html_url,
    commit: head.sha,
    state: merged_at ? "merged" : state === "open" ? "open" : "closed",
  };
}

const accessSchema = z.object({
  archived: z.boolean().optional(),
  permissions: z.object({ push: z.boolean() }).optional(),
});

/** What GitHub's and Gitea's APIs do alike. */
export function commonCalls(client: ForgeClient): Pick<Forge, "access" | "pullAt" | "openPull" | "closePull"> {
  return {
    async access() {
      const { archived, permissions } = await client.call("GET", "", accessSchema);
      if (archived) return "archived";
      return permissions?.push === false ? "read" : "write";
    },
    async pullAt(url) {
      const number = /\/pulls?\/(\d+)$/.exec(url)?.[1];
      if (!number) return undefined;
      try {
        return toPull(await client.call("GET", `/pulls/${number}`, pullSchema));
      } catch (error) {
        if (isForgeProblem(error, "not_found")) return undefined;
        throw error;
      }
    },
    async openPull({ branch, base, title, body }) {
      return toPull(await client.call("POST", "/pulls", pullSchema, { head: branch, base, title, body }));
    },
    // Closing comes first: a repeat finds it closed, and so never comments twice.
    async closePull({ number }, comment) {
      await client.call("PATCH", `/pulls/${number}`, z.unknown(), { state: "closed" });
      await client.call("POST", `/issues/${number}/comments`, z.unknown(), { body: comment });
    },
  };
}

const statusSchema = z.object({
  context: z.string(),
  /** GitHub's name for it, and Gitea's. */
  state: z.string().optional(),
  status: z.string().optional(),
  description: z.string().nullish(),
  target_url: optionalUrl,
});
const combinedSchema = z
  .object({ statuses: listOf(statusSchema) })
  .nullable()
  .transform((reply) => reply?.statuses ?? []);

export async function failedStatuses(client: ForgeClient, commit: string): Promise<FailedJob[]> {
  return (await client.list(`/commits/${commit}/status`, combinedSchema))
    .filter(({ state, status }) => ["failure", "error"].includes(state ?? status ?? ""))
    .map(({ context, description, target_url }) => ({ name: context, details: description ?? "", url: target_url }));
}

const labelSchema = z.union([z.string(), z.object({ name: z.string().default("") }).transform(({ name }) => name)]);
const issueSchema = z.object({
  number: z.number(),
  title: z.string(),
  body: z.string().nullish(),
  html_url: webUrl,
  labels: listOf(labelSchema),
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
    .map(({ number, title, body, labels, html_url }) => ({ number, title, body: body ?? "", labels, url: html_url }));
}

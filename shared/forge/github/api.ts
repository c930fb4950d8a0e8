import { z } from "zod";
import { ForgeClient, type ForgeDialect } from "../client.js";
import { commonCalls, failedStatuses, labelledIssues, listOf, optionalUrl, pullSchema, toPull } from "../common-api.js";
import { type FailedJob, type Forge, type ForgeConfig, isForgeProblem } from "../forge.js";

const DIALECT: ForgeDialect = {
  headers: { accept: "application/vnd.github+json", "x-github-api-version": "2022-11-28" },
  pageSize: ["per_page", 100],
};
const RED = ["failure", "timed_out", "startup_failure"];

const checkRunSchema = z.object({
  name: z.string(),
  conclusion: z.string().nullable(),
  html_url: optionalUrl,
  output: z.object({ title: z.string().nullish(), summary: z.string().nullish() }),
});
const checkRunsSchema = z.object({ check_runs: listOf(checkRunSchema) }).transform((reply) => reply.check_runs);

const workflowRunSchema = z.object({
  name: z.string().nullish(),
  path: z.string(),
  conclusion: z.string().nullable(),
  html_url: optionalUrl,
});
const workflowRunsSchema = z
  .object({ workflow_runs: listOf(workflowRunSchema) })
  .transform((reply) => reply.workflow_runs);

export function openGitHub(config: ForgeConfig, signal: AbortSignal): Forge {
  const client = new ForgeClient(config, DIALECT, signal);
  return {
    ...commonCalls(client),
    async pullsOf(branch, base) {
      const wanted = { head: `${client.owner}:${branch}`, base, state: "all" };
      const pulls = await client.list("/pulls", listOf(pullSchema), wanted);
      return pulls.filter(({ head }) => head.ref === branch).map(toPull);
    },
    async failedJobs(commit) {
      const runs = await failedCheckRuns(client, commit).catch((error) => {
        if (isForgeProblem(error, "forbidden")) return failedWorkflows(client, commit);
        throw error;
      });
      return [...runs, ...(await failedStatuses(client, commit))];
    },
    openIssues: (label) => labelledIssues(client, label),
  };
}

async function failedCheckRuns(client: ForgeClient, commit: string): Promise<FailedJob[]> {
  return (await client.list(`/commits/${commit}/check-runs`, checkRunsSchema, { filter: "latest" }))
    .filter(({ conclusion }) => RED.includes(conclusion ?? ""))
    .map(({ name, output, html_url }) => ({
      name,
      details: [output.title, output.summary].filter(Boolean).join("\n"),
      url: html_url,
    }));
}

/** For a token that may read Actions but not checks. */
async function failedWorkflows(client: ForgeClient, commit: string): Promise<FailedJob[]> {
  const newestFirst = await client.list("/actions/runs", workflowRunsSchema, { head_sha: commit });
  const latest = new Map(newestFirst.toReversed().map((run) => [run.path, run]));
  return [...latest.values()]
    .filter(({ conclusion }) => RED.includes(conclusion ?? ""))
    .map(({ name, path, html_url }) => ({ name: name ?? path, details: "", url: html_url }));
}

import { z } from "zod";
import type { ForgeClient } from "../client.js";
import { commitStatuses, jobLog, jobsOfRun, listOf, optionalUrl, workflowRuns } from "../common-api.js";
import { type ForgeConfig, ifWithheld, isForgeProblem, type Job } from "../forge.js";

const RED = ["failure", "timed_out", "startup_failure"];
/** A workflow that a timetable, an issue or Dependabot started runs on the default branch's head, and is not about it. */
const TESTS_THE_COMMIT = /^(push|pull_request(_target)?|merge_group|workflow_(call|dispatch|run))$/;

const checkRunSchema = z.object({
  name: z.string(),
  conclusion: z.string().nullable(),
  html_url: optionalUrl,
  check_suite: z.object({ id: z.number() }).nullish(),
  output: z.object({ title: z.string().nullish(), summary: z.string().nullish() }),
});
const checkRunsSchema = z.object({ check_runs: listOf(checkRunSchema) }).transform((reply) => reply.check_runs);

function stateOf(conclusion: string | null | undefined): Job["state"] {
  if (!conclusion) return "pending";
  return RED.includes(conclusion) ? "red" : "not_red";
}

/** By repo, when it last withheld its checks. A refusal counts against the rate limit, so they are asked for once an hour. */
const withheldAtMs = new Map<string, number>();
const ASK_AGAIN_MS = 3_600_000;

export async function jobsOn(client: ForgeClient, { apiUrl, repo }: ForgeConfig, commit: string): Promise<Job[]> {
  const key = `${apiUrl} ${repo}`;
  const isWithheld = Date.now() - (withheldAtMs.get(key) ?? 0) < ASK_AGAIN_MS;
  const checks = isWithheld
    ? undefined
    : await checkRuns(client, commit).catch((error) => {
        if (!isForgeProblem(error, "forbidden")) throw error;
        withheldAtMs.set(key, Date.now());
      });
  // A token that is refused here too has expired, which says nothing of its rights.
  const runs =
    checks ??
    (await workflows(client, commit).catch((error) => {
      withheldAtMs.delete(key);
      throw error;
    }));
  return [...runs, ...(await commitStatuses(client, commit))];
}

async function checkRuns(client: ForgeClient, commit: string): Promise<Job[]> {
  const runs = await client.list(`/commits/${commit}/check-runs`, checkRunsSchema, { filter: "latest" });
  const isAnyRed = runs.some(({ conclusion }) => stateOf(conclusion) === "red");
  const started = isAnyRed ? await workflowRuns(client, commit).catch(ifWithheld([])) : [];
  const unrelated = started.flatMap(({ event, check_suite_id }) =>
    TESTS_THE_COMMIT.test(event) ? [] : (check_suite_id ?? []),
  );
  return runs
    .filter(({ check_suite }) => !check_suite || !unrelated.includes(check_suite.id))
    .map(({ name, conclusion, output, html_url }) => ({
      name,
      state: stateOf(conclusion),
      details: [output.title, output.summary].filter(Boolean).join("\n"),
      url: html_url,
    }));
}

/** For a token that may read Actions but not checks. */
async function workflows(client: ForgeClient, commit: string): Promise<Job[]> {
  const runs = (await workflowRuns(client, commit)).filter(({ event }) => TESTS_THE_COMMIT.test(event));
  const latest = new Map(runs.toReversed().map((run) => [run.path, run]));
  return [...latest.values()].map(({ name, path, conclusion, html_url }) => ({
    name: name ?? path,
    state: stateOf(conclusion),
    details: "",
    url: html_url,
  }));
}

/** Only Actions keeps logs. The link names the job, or the run whose first red job is taken. */
export async function logOf(client: ForgeClient, { url }: Job): Promise<string | undefined> {
  const [, run, named] = /\/actions\/runs\/(\d+)(?:\/job\/(\d+))?/.exec(url ?? "") ?? [];
  if (!run) return undefined;
  const job = named ?? (await jobsOfRun(client, run)).find(({ conclusion }) => stateOf(conclusion) === "red")?.id;
  return job === undefined ? undefined : jobLog(client, job);
}

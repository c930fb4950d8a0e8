import { headline } from "#shared/base/text.js";
import type { LabelledText } from "#shared/domain/task/task.js";
import { type Forge, type Job, redJobs } from "#shared/forge/forge.js";
import { describeFailure } from "#shared/forge/job-log.js";

/** A matrix build fails many times for one cause. */
const MAX_LOGS = 3;
const MAX_LOG_CHARS = 4000;

/** One job has a name for each event that starts it. */
const bareName = ({ name }: Job) => name.replace(/ \((push|pull_request(_target)?)\)$|\/(push|pr)$/, "");

/** The jobs that are red on `commit`, and are neither red nor still running on any of the commits that it builds on. */
export async function newlyRedJobs(forge: Forge, commit: string, bases: string[]): Promise<Job[]> {
  const red = await redJobs(forge, commit);
  const doubtful = new Set<string>();
  for (const base of red.length > 0 ? new Set(bases) : []) {
    for (const job of await forge.jobsOn(base)) if (job.state !== "not_red") doubtful.add(bareName(job));
  }
  return red.filter((job) => !doubtful.has(bareName(job)));
}

export async function failuresOf(forge: Forge, commit: string, jobs: Job[]): Promise<LabelledText[]> {
  const failures: LabelledText[] = [];
  for (const job of jobs.slice(0, MAX_LOGS)) {
    const text = await describeFailure(forge, commit, job, MAX_LOG_CHARS);
    failures.push({
      label: "a red CI job",
      text: `${headline(job.name, 200)}\n${text || "The forge says no more of it."}`,
    });
  }
  const others = jobs.slice(MAX_LOGS).map(({ name }) => headline(name, 200));
  return others.length > 0 ? [...failures, { label: "more red CI jobs", text: others.join("\n") }] : failures;
}

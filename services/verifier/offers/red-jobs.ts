import { headline } from "#shared/base/text.js";
import type { LabelledText } from "#shared/domain/task/task.js";
import { type Forge, type Job, redJobs } from "#shared/forge/forge.js";
import { describeFailure } from "#shared/forge/job-log.js";

/** A matrix build fails many times for one cause. */
const MAX_LOGS = 3;
const MAX_LOG_CHARS = 4000;

/** One job has a name for each event that starts it. */
const bareName = ({ name }: Job) => name.replace(/ \((push|pull_request(_target)?)\)$|\/(push|pr)$/, "");

/** Jobs that judge a pull request's paperwork, or wait for a person. No change to the files turns them green. */
const NOT_ABOUT_CODE =
  /(?<![a-z])(dco|cla|sign(ed)?[ -]?off|labels?|labeler|title|semantic|commit-?lint|wip|review|approv\w+|triage|assign\w*|milestone|deploy\w*|preview|vercel|netlify|stability-days|minimum-release-age)(?![a-z])/i;

/**
 * The jobs that are red on `commit`, and are neither red nor still running on any of the commits that it builds on.
 * Many run only for pull requests, so one that those commits lack counts too, if it may be about the code.
 */
export async function newlyRedJobs(forge: Forge, commit: string, bases: string[]): Promise<Job[]> {
  const red = await redJobs(forge, commit);
  const onBase: Job[] = [];
  for (const base of red.length > 0 ? new Set(bases) : []) onBase.push(...(await forge.jobsOn(base)));
  return red.filter((job) => {
    const same = onBase.filter((each) => bareName(each) === bareName(job));
    return same.length > 0 ? same.every(({ state }) => state === "not_red") : !NOT_ABOUT_CODE.test(job.name);
  });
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

import { setTimeout as sleep } from "node:timers/promises";
import { stringify } from "smol-toml";
import { submitTask } from "#shared/app/actions.js";
import { parseConfig } from "#shared/config/load.js";
import { bash, say, startModel, write } from "../support/model.js";
import { makeRepo } from "../support/repo.js";

export const TURNS_PER_JOB = 3;
const THINKING_MS = 150;
const JOB = /job-\d+/;

/** Red while there are fewer notes than `wanted` says. */
const FILES = {
  "check.sh": '[ "$(ls notes | wc -l)" -ge "$(cat wanted)" ]\n',
  wanted: "1\n",
  "notes/first": "a note\n",
};

/** The second turn appends, so a tool call whose effect is kept twice shows in the branch. */
export const scriptFor = (job) => [
  write(`notes/${job}`, "written\n"),
  bash(`sleep 0.2; echo appended >> notes/${job}`),
  say("The note is written."),
];
export const NOTE = "written\nappended";
export const jobIn = (text) => JOB.exec(text)?.[0];

/** Its remote logs every update of a branch. */
export function makeNotesRepo(name, check = "notes", poll = "5s") {
  const repo = makeRepo(FILES, { name });
  repo.remote("config", "core.logAllRefUpdates", "always");
  const entry = { name, url: repo.url, poll, checks: { [check]: { run: "sh check.sh" } } };
  return { ...repo, entry, updatesOf: (branch) => repo.remote("reflog", "--format=%H", branch).split("\n") };
}

export function configFor(repos, model, more = {}) {
  return stringify({
    repos: repos.map(({ entry }) => entry),
    providers: [model.provider({ api_key_env: "MODEL_KEY" })],
    planner: { observer: false },
    ...more,
  });
}

export function submitJob(stack, bus, config, job, repo) {
  return submitTask(bus, parseConfig(config, stack.configFile), { goal: `Write ${job}`, repo }, Date.now());
}

/** Nine jobs in ten are a person's. The tenth is a commit that turns a repo red, so it passes through every service. */
export async function makeWorkload({ tasks, maxAgents, replicas = 1, poll = undefined, bystanders = [] }) {
  const shared = makeNotesRepo("shared");
  const jobs = Array.from({ length: tasks }, (_, index) => {
    const name = `job-${index}`;
    return { name, repo: index % 10 === 3 ? makeNotesRepo(`own${index}`, name, poll) : shared };
  });
  const repos = [...new Set(jobs.map(({ repo }) => repo))];
  let fenceOf;
  const model = await startModel(async (request) => {
    request.job = jobIn(request.prompt);
    request.startMs = performance.now();
    request.endMs = request.startMs + THINKING_MS;
    [request.fence] = await Promise.all([fenceOf(request.job), sleep(THINKING_MS)]);
    return scriptFor(request.job);
  });
  const limits = { max_concurrent_agents: maxAgents, daily_tokens: 1_000_000 * tasks };
  const config = configFor([...repos, ...bystanders], model, { limits, nats: { replicas } });
  let submitted = 0;
  return {
    jobs,
    repos,
    model,
    config,
    maxAgents,
    /** `read(job)` gives the fence of the job's task, by which one run of an agent is told from the next. */
    readFencesWith(read) {
      fenceOf = read;
    },
    turnsAsked: () => new Set(model.requests.map(({ job, position }) => `${job} ${position}`)).size,
    async submitUpTo(count, stack, bus) {
      while (submitted < Math.min(count, tasks)) {
        const { name, repo } = jobs[submitted++];
        if (repo === shared) await submitJob(stack, bus, config, name, repo.name);
        else repo.commit({ wanted: "2\n" });
      }
    },
  };
}

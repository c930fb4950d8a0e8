import { stringify } from "smol-toml";
import { readStream } from "#shared/bus/stream.js";
import { latestAudit } from "#shared/store/audit.js";
import { offersSettled } from "#shared/store/followed-offers.js";
import { noticeConsumer } from "#shared/store/notices.js";
import { askForChecks, getRepoState, waitForReport } from "#shared/store/repos.js";
import { latestTasks } from "#shared/store/tasks.js";
import { bash } from "../../support/model.js";
import { makeStack } from "../../support/stack.js";
import { until } from "../../support/wait.js";

export const PIPELINE = ["signal-source", "filter", "planner", "executor", "verifier"];

/** A project whose check takes milliseconds. */
export const GREEN = {
  "calc.sh": "add() { echo $(($1 + $2)); }\n",
  "test/run.sh": '. ./calc.sh\n[ "$(add 2 3)" = 5 ] || { echo "add 2 3 gave $(add 2 3)"; exit 1; }\n',
};
export const RED = { ...GREEN, "calc.sh": "add() { echo $(($1 - $2)); }\n" };
/** A fix that is not the agent's. */
export const OWNERS_FIX = { "calc.sh": "add() { expr $1 + $2; }\n" };
export const MEND = bash("sed -i 's/ - / + /' calc.sh");

export const entryOf = (repo, more = {}) => ({
  name: repo.name,
  url: repo.url,
  test: "sh test/run.sh",
  poll: "1s",
  rerun_time: "1s",
  ...more,
});

/** An installation with these settings, and ways to watch its stores. No service is started. */
export async function makeKeep(settings, env = {}) {
  const stack = await makeStack({ config: stringify({ planner: { observer: false }, ...settings }), env });
  const bus = await stack.connect();
  const tasksOf = async (repo) => (await latestTasks(bus, 100)).filter((task) => task.repo === repo.name);

  /** The repo's newest task that `fits`, once it rests in `state`. */
  async function reaches(repo, state, fits = (_task) => true) {
    let seen = [];
    return until(`a task of ${repo.name} is ${state}`, async () => {
      seen = await tasksOf(repo);
      const task = seen.find(fits);
      return task?.state === state && (state !== "cancelled" || task.stage === null) && task;
    }).catch((error) => {
      throw new Error(
        `${error.message}. Its tasks: ${seen.map((task) => `${task.state}: ${task.reason}`).join(" | ")}`,
      );
    });
  }

  /** Waits until the head has been checked again, its report announced, and the repo's offers looked at. */
  async function looked(repo) {
    const asked = await askForChecks(bus, repo.name);
    await waitForReport(bus, repo.name, asked, AbortSignal.timeout(120_000));
    await until("the report is announced", async () => (await getRepoState(bus, repo.name)).announced >= asked);
    await until("the offers are looked at", () => offersSettled(bus, { repos: [repo] }));
  }

  async function noticesOf(repo) {
    const messages = await readStream(bus, noticeConsumer("test").stream, {});
    return messages
      .map(({ data }) => JSON.parse(Buffer.from(data).toString()))
      .filter((each) => each.repo === repo.name);
  }

  const auditOf = async (task, action) =>
    (await latestAudit(bus, 2000)).filter((each) => each.task === task.id && each.action === action);
  return { stack, bus, tasksOf, reaches, looked, noticesOf, auditOf };
}

/** Runs named scenarios side by side on one installation, and names each one that fails. */
export async function sideBySide(scenarios) {
  const run = ([name, scenario]) =>
    scenario().catch((error) => {
      error.message = `${name}: ${error.message}`;
      throw error;
    });
  await Promise.all(Object.entries(scenarios).map(run));
}

export const reposNamed = (makeOne, ...names) => Object.fromEntries(names.map((name) => [name, makeOne(name)]));

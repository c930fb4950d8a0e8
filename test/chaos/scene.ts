import { hasEnded } from "#shared/domain/task/task.js";
import { getTask } from "#shared/store/tasks.js";
import { startModel } from "../support/model.js";
import { makeStack } from "../support/stack.js";
import { until } from "../support/wait.js";
import { configFor, jobIn, makeNotesRepo, scriptFor, submitJob } from "./workload.js";

/** An installation with nothing started, for scenarios that follow single tasks. */
export async function makeScene({ script = undefined, repos = [makeNotesRepo("app")], settings = {} } = {}) {
  const model = await startModel(script ?? (({ prompt }) => scriptFor(jobIn(prompt))));
  const config = configFor(repos, model, settings);
  const stack = await makeStack({ config, env: { MODEL_KEY: "made-up" } });
  const bus = await stack.connect();
  return {
    stack,
    bus,
    model,
    repo: repos[0],
    submit: async (job, repo = repos[0]) => (await submitJob(stack, bus, config, job, repo.name)).id,
    rested: (id) =>
      until(`task ${id} is offered or has ended`, async () => {
        const task = await getTask(bus, id);
        return (task.state === "offered" || hasEnded(task.state)) && task;
      }),
  };
}

import { expect } from "vitest";
import { FIX_SCRIPT, FIXED_INDEX, makeMinimist } from "../../support/minimist.js";
import { startModel } from "../../support/model.js";
import { install } from "./installation.js";

/** The main job on a real bug, with nobody watching: one `up --once` turns the red repo into a verified branch. */
export async function fixMinimist(api, env = {}) {
  const repo = makeMinimist();
  const model = await startModel(FIX_SCRIPT);
  const stack = await install({ ...repo.settings, providers: [model.provider({ api })] }, env);
  const digest = await stack.once(0);

  const [task] = digest.offered;
  expect(digest).toMatchObject({ offered: [{ source: "rule", attempts: 1 }], failed: [], troubles: [] });
  expect(repo.branches()).toEqual(["main", `nightkeep/${task.id}`]);
  expect(repo.remote("rev-parse", "main", task.branch).split("\n")).toEqual([repo.first, task.commit]);
  expect(repo.remote("diff", "--name-only", "main", task.branch)).toBe("index.js");
  expect(repo.remote("show", `${task.branch}:index.js`)).toBe(FIXED_INDEX.trimEnd());
  expect(model.requests.map((request) => request.api)).toEqual(FIX_SCRIPT.map(() => api));
  expect(model.requests.at(-1).toolResults.at(-1)).toMatch(/# pass +148/);
  expect(task.usage).toMatchObject({ tool_calls: 3, ...model.reported() });
  expect(digest.spent).toMatchObject(model.reported());
  return { repo, model, stack, task };
}

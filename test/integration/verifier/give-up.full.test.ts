import { expect, it } from "vitest";
import { changeTask, taskStore } from "#shared/store/tasks.js";
import { openWorkshop, shell } from "../executor/workshop.js";

it("withdraws the branch of a task that gives up after its push", async () => {
  const shop = await openWorkshop(["executor", "verifier"]);
  const { bus, repo } = shop;
  const { id, branch } = await shop.run("Append", { steps: [shell("append", "echo more >> notes.txt")] });
  expect(repo.offers()).toEqual([branch]);

  // The record as it is when a fifth verifier in a row has died between the push and recording it.
  const pushed = { state: "verifying", stage: "publish", holder: "dead", crashes: 4, branch: null };
  const { fence } = await taskStore(bus).update(id, (task) => ({ ...task, ...pushed }));
  await changeTask(bus, id, { type: "lease_expired", fence }, Date.now());

  const task = await shop.ended({ id });
  expect(repo.offers()).toEqual([]);
  expect(task).toMatchObject({ state: "failed", reason: expect.stringMatching(/5 times in a row.* was withdrawn/) });
});

import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { cancelTask } from "#shared/app/actions.js";
import { createTask } from "#shared/store/tasks.js";
import { bash, say } from "../../support/model.js";
import { scratch } from "../../support/scratch.js";
import { aTask } from "../../support/tasks.js";
import { until } from "../../support/wait.js";
import { openWorkshop, workspacesOf } from "./workshop.js";

/** A fix whose baseline is held up in its check, and an executor that has checked out `notes` for it meanwhile. */
async function fixInBaseline(notes) {
  const gates = join(scratch(), "gates");
  mkdirSync(gates);
  const check = `until [ -e ${gates}/open ]; do sleep 0.05; done; grep -q mended notes.txt`;
  const shop = await openWorkshop(["verifier"], { repo: { test: check }, sandbox: { mounts: [gates] } });
  const fix = { check: "test", first_red: "unknown", last_green: null, command: null };
  const plan = { agent: { type: "implementation" }, success: { tests: ["test"] } };
  const { task } = await createTask(shop.bus, aTask({ source: "rule", fix, plan }, Date.now()));
  await until("the base is pinned", async () => (await shop.transcript(task)).length > 0);
  if (notes !== "first\n") shop.repo.commit({ "notes.txt": notes });

  const executor = await shop.stack.start("executor");
  const folder = join(executor.data, "executor", "0", "workspaces");
  const checkout = await until("the executor has a checkout", () => {
    const [name] = existsSync(folder) ? workspacesOf(executor) : [];
    const file = join(folder, `${name}`, "tree", "notes.txt");
    return existsSync(file) && readFileSync(file, "utf8") === notes && name;
  });
  return { shop, task, executor, checkout, endBaseline: () => writeFileSync(join(gates, "open"), "") };
}

test("a fix's agent works in the checkout that was made during its baseline", async () => {
  const { shop, task, executor, checkout, endBaseline } = await fixInBaseline("first\n");
  let inUse;
  const mend = () => {
    inUse = workspacesOf(executor);
    return bash("echo mended >> notes.txt");
  };
  shop.model.play([mend, say("Mended.")]);
  endBaseline();
  expect(await shop.rested(task)).toMatchObject({ state: "offered" });
  expect(inUse).toEqual([checkout]);
  expect(workspacesOf(executor)).toEqual([]);
});

test("a checkout of a head that is not the task's base is thrown away", async () => {
  const { shop, task, executor, endBaseline } = await fixInBaseline("pushed later\n");
  shop.model.play([bash("echo mended >> notes.txt"), say("Mended.")]);
  endBaseline();
  const { branch } = await shop.rested(task);
  expect(shop.repo.remote("show", `${branch}:notes.txt`)).toBe("first\nmended");
  expect(workspacesOf(executor)).toEqual([]);
});

test("the checkout is removed when its task ends without coming to the executor", async () => {
  const { shop, task, executor } = await fixInBaseline("first\n");
  await cancelTask(shop.bus, task.id, "the test", Date.now());
  await until("the checkout is gone", () => workspacesOf(executor).length === 0);
  expect(shop.model.requests).toEqual([]);
});

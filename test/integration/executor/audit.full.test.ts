import { expect, test } from "vitest";
import { latestAudit } from "#shared/store/audit.js";
import { openWorkshop, shell } from "./workshop.js";

test("each run of setup is audited, by the executor and by the verifier, and a cached one is not", async () => {
  const shop = await openWorkshop(["executor"], { repo: { setup: "mkdir build" } });
  const setups = async () =>
    (await latestAudit(shop.bus, 200)).filter(({ detail }) => /^Setup at .*: mkdir build$/.test(detail));
  const first = await shop.run("Look", { steps: [shell("look", "true")] });
  await shop.run("Look again", { steps: [shell("look", "true")] });
  expect(await setups()).toMatchObject([{ action: "command", task: first.id }]);

  shop.repo.commit({ "package.json": "{}\n" });
  await shop.executor.stop();
  await shop.stack.startAll(["verifier"]);
  const checked = await shop.submit("Edit");
  await shop.when(checked, "has its baseline", ({ stage }) => stage === "execute");
  expect((await setups()).map(({ task }) => task)).toEqual([checked.id, first.id]);
});

import { chmodSync } from "node:fs";
import { expect, it } from "vitest";
import { openTroubles } from "#shared/store/notices.js";
import { startModel } from "../../support/model.js";
import { makeRepo } from "../../support/repo.js";
import { scratch, writeFiles } from "../../support/scratch.js";
import { until } from "../../support/wait.js";
import { entryOf, GREEN, MEND, makeKeep, PIPELINE, RED, reposNamed, sideBySide } from "./keep.js";

it("asks no model while the checks cannot run, or their failure does not come back", async () => {
  const { unprepared, missing, flaky } = reposNamed(
    (name) => makeRepo(RED, { name }),
    "unprepared",
    "missing",
    "flaky",
  );
  const empty = makeRepo(undefined, { name: "empty" });
  const weather = scratch();
  chmodSync(weather, 0o755);
  const model = await startModel([MEND]);
  const repos = [
    entryOf(unprepared, { setup: "echo bad token $REGISTRY_TOKEN; exit 3" }),
    entryOf(missing, { test: "no-such-runner --all" }),
    entryOf(flaky, { test: `test -e ${weather}/today/fair`, rerun_time: "10m" }),
    entryOf(empty),
  ];
  const sandbox = { mounts: [weather], pass_env: ["REGISTRY_TOKEN"] };
  const keep = await makeKeep({ repos, sandbox, providers: [model.provider()] }, { REGISTRY_TOKEN: "made-up-marker" });
  const { stack, bus, reaches, looked, noticesOf, tasksOf } = keep;
  await stack.startAll(PIPELINE.filter((name) => name !== "planner"));
  await looked(flaky);
  writeFiles(weather, { "today/fair": "" });
  await stack.start("planner");

  async function isToldOnce(repo, remedy) {
    await looked(repo);
    expect(await tasksOf(repo)).toEqual([]);
    await stack.json("run", "Mend it", "--repo", repo.name);
    const task = await reaches(repo, "failed");
    expect(task).toMatchObject({ attempts: 0, reason: expect.stringMatching(remedy) });
    await looked(repo);
    const notices = await noticesOf(repo);
    expect(notices).toMatchObject([{ body: expect.stringMatching(remedy) }]);
    expect(JSON.stringify([task, notices])).not.toContain("made-up-marker");
  }

  await sideBySide({
    "a failing setup": () => isToldOnce(unprepared, /mend `setup`.*bad token/s),
    "a test command that is not installed": () => isToldOnce(missing, /no-such-runner.*Install it/s),
    async "a flaky check"() {
      expect((await reaches(flaky, "done")).reason).toMatch(/is flaky: .* the check test failed 1 of 10 runs/);
      expect(await noticesOf(flaky)).toMatchObject([{ title: "The check test of flaky is flaky" }]);
    },
    async "a repo with no commits"() {
      await stack.json("run", "Start it", "--repo", "empty");
      expect((await reaches(empty, "failed")).reason).toContain("no commits yet");
    },
  });
  expect((await openTroubles(bus)).map(({ repo }) => repo).sort()).toEqual(["missing", "unprepared"]);
  expect(model.requests).toEqual([]);
});

it("names the breaking commit where no provider is configured", async () => {
  const repo = makeRepo(GREEN);
  const { stack, reaches, looked } = await makeKeep({ repos: [entryOf(repo)] });
  await stack.startAll(["signal-source", "filter", "planner", "verifier"]);
  await looked(repo);
  repo.git("checkout", "--quiet", "-b", "next");
  repo.commit({ "a.txt": "a" });
  const culprit = repo.commit(RED, "Simplify add");
  for (const name of ["b.txt", "c.txt"]) repo.commit({ [name]: name });
  repo.git("push", "--quiet", "origin", "next:main");

  const task = await reaches(repo, "failed");
  expect(task.reason).toContain(`broke in commit ${culprit.slice(0, 12)} "Simplify add"`);
  expect(task.reason).toContain("No provider is configured");
  expect(task.summary).toMatch(/Simplify add.*add 2 3 gave -1/s);
  await until("its transcript tells of it", async () =>
    (await stack.cli(["logs", task.id])).stdout.includes("Simplify add"),
  );
});

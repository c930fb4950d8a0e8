import { expect, test } from "vitest";
import { MINUTE, PIPELINE, plannerStack } from "./planner-stack.js";

test("with no provider, a fix command becomes a verified branch, and a red test a report that names its commit", async () => {
  const it = await plannerStack({
    files: { "src/answer.txt": "42\n", "src/style.txt": "tidy\n" },
    repo: {
      test: "grep -qx 42 src/answer.txt",
      checks: { lint: { run: "! grep -n ' $' src/style.txt", fix: "sed -i 's/ *$//' src/style.txt" } },
    },
    config: { providers: [] },
  });
  await it.stack.startAll(PIPELINE);
  await it.atRest();
  it.repo.commit({ "src/style.txt": "sloppy  \n" });
  const breaking = it.repo.commit({ "src/answer.txt": "41\n" }, "Round the answer down");
  for (const name of ["a", "b"]) it.repo.commit({ [name]: "" });
  it.clock.advance(MINUTE);
  await it.atRest();

  const tasks = await it.tasks();
  const [lint, red] = ["lint", "test"].map((check) => tasks.find(({ fix }) => fix.check === check));
  expect(tasks).toHaveLength(2);
  expect(lint).toMatchObject({ state: "offered", judgement: { outcome: "pass" } });
  expect(it.repo.offers()).toEqual([lint.branch]);
  expect(it.repo.remote("show", `${lint.branch}:src/style.txt`)).toBe("sloppy");
  expect(red.state).toBe("failed");
  expect(red.reason).toMatch(new RegExp(`${breaking.slice(0, 8)}.*Round the answer down.*No provider`));
});

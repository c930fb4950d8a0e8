import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { askForChecks, saveReport } from "#shared/store/repos.js";
import { listDecisions, sendSignal } from "#shared/store/signals.js";
import { startModel } from "../../support/model.js";
import { makeRepo } from "../../support/repo.js";
import { writeFiles } from "../../support/scratch.js";
import { until } from "../../support/wait.js";
import { entryOf, GREEN, MEND, makeKeep, OWNERS_FIX, PIPELINE, RED, reposNamed, sideBySide } from "./keep.js";

/** All that the owner has in a checkout, byte for byte. */
function stateOf({ dir }) {
  const files = readdirSync(dir, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .filter((path) => !/\.git\/(objects|(logs\/)?refs\/heads\/nightkeep)\//.test(path));
  return Object.fromEntries(files.map((path) => [path, readFileSync(path, "base64")]));
}

it("follows each offer on a plain remote to its end, and never disturbs the owner's work", async () => {
  const repos = reposNamed((name) => makeRepo(RED, { name }), "squashed", "deleted", "overtaken", "touched");
  const checkout = makeRepo(RED, { name: "checkout" });
  checkout.git("checkout", "--quiet", "-b", "feature");
  writeFiles(checkout.dir, { "staged.txt": "staged\n" });
  checkout.git("add", "staged.txt");
  writeFiles(checkout.dir, { "calc.sh": "half an edit\n", "untracked.txt": "mine\n" });
  const before = stateOf(checkout);

  const model = await startModel([MEND]);
  const entries = [
    ...Object.values(repos).map((repo) => entryOf(repo)),
    entryOf(checkout, { url: checkout.dir, branch: "main" }),
  ];
  const { stack, bus, reaches, looked, tasksOf, auditOf } = await makeKeep({
    repos: entries,
    providers: [model.provider()],
  });
  const { verifier } = await stack.startAll(PIPELINE);

  await sideBySide({
    async "a squash that reaches the watched branch is a merge, though its branch is deleted with it"() {
      const repo = repos.squashed;
      const task = await reaches(repo, "offered");
      expect(repo.remote("rev-parse", task.branch, `${task.branch}^`)).toBe(`${task.offer.commit}\n${repo.first}`);
      const message = repo.remote("log", "-1", "--format=%B", task.branch);
      expect(message).toMatch(/Cause:\n +The check test is red on main/);
      expect(message).toMatch(/change: pass.*checks: pass.*same_judge: .*inventory: /s);
      expect(message).toContain("1 attempt, 1 tool call, 200 input tokens, 40 output tokens");
      expect(await auditOf(task, "push")).toHaveLength(1);
      expect((await auditOf(task, "command")).map(({ detail }) => detail)).toContainEqual(
        expect.stringMatching(/pass.*sh test\/run.sh/),
      );

      writeFiles(repo.dir, { "calc.sh": GREEN["calc.sh"], "NEWS.md": "Adds again.\n" });
      repo.git("add", "--all");
      repo.git("commit", "--quiet", "--message", "Squash with other work");
      repo.git("push", "--quiet", "--atomic", "origin", "main", `:${task.branch}`);
      await reaches(repo, "merged");
    },

    async "deleting the branch declines it, for good"() {
      const repo = repos.deleted;
      repo.remote("branch", "-D", (await reaches(repo, "offered")).branch);
      expect((await reaches(repo, "declined")).reason).toContain("was deleted");
      await looked(repo);
      expect(repo.offers()).toEqual([]);
    },

    async "the owner's own fix cancels the task and withdraws its branch"() {
      const repo = repos.overtaken;
      await reaches(repo, "offered");
      repo.commit({ "README.md": "Still red.\n" });
      await looked(repo);
      expect((await tasksOf(repo)).map(({ state }) => state)).toEqual(["offered"]);
      repo.commit(OWNERS_FIX);
      expect((await reaches(repo, "cancelled")).reason).toMatch(/green again.*was withdrawn/);
      expect(repo.offers()).toEqual([]);
    },

    async "a branch that a person has committed to is left alone"() {
      const repo = repos.touched;
      const { branch } = await reaches(repo, "offered");
      repo.git("fetch", "--quiet");
      repo.git("checkout", "--quiet", branch);
      const theirs = repo.commit({ "NOTES.md": "Reviewed.\n" });
      await sendSignal(bus, "check_failed", { id: "again", repo: repo.name, key: "test" });
      await until("the signal is decided", async () =>
        (await listDecisions(bus, 100)).some(({ id }) => id === "again"),
      );
      await looked(repo);
      repo.git("checkout", "--quiet", "main");
      repo.commit(OWNERS_FIX);
      expect((await reaches(repo, "cancelled")).reason).toContain("left alone");
      expect(repo.offers()).toEqual([branch]);
      expect(repo.remote("rev-parse", branch)).toBe(theirs);
    },

    async "a watched checkout keeps its files, index and HEAD"() {
      const { branch } = await reaches(checkout, "offered");
      expect(stateOf(checkout)).toEqual(before);
      expect(checkout.git("diff", "--name-only", "main", branch)).toBe("calc.sh");
    },
  });

  expect(model.requests[0].text).toContain("add 2 3 gave -1");
  const metrics = async () => (await verifier.fetch("/metrics")).text();
  await until("the gates are counted", async () =>
    /nightkeep_gates_total\{gate="checks",outcome="pass".*\} 5/.test(await metrics()),
  );
  expect(await metrics()).toMatch(/nightkeep_checks_total\{outcome="fail"/);
});

it("withdraws a fix whose check was green and is red again before the offers are looked at", async () => {
  const repo = makeRepo(RED, { name: "api" });
  const model = await startModel([MEND]);
  const { stack, bus, reaches } = await makeKeep({ repos: [entryOf(repo)], providers: [model.provider()] });
  const { verifier } = await stack.startAll(PIPELINE);
  const { id, branch } = await reaches(repo, "offered");
  await verifier.stop();

  // The report on the green head comes when the branch has moved on, as it does where checks take minutes.
  const commit = repo.commit(OWNERS_FIX);
  repo.commit({ "calc.sh": "add() { echo $(($2 - $1)); }\n" });
  const results = [{ name: "test", outcome: "pass", reason: "It passed.", output: "", duration_ms: 1 }];
  await saveReport(bus, "api", {
    outcome: "checked",
    asked: await askForChecks(bus, "api"),
    branch: "main",
    commit,
    results,
  });
  await stack.start("verifier");
  const { reason } = await reaches(repo, "cancelled", (task) => task.id === id);
  expect(reason).toContain(`was green at ${commit.slice(0, 8)}`);
  expect(repo.offers()).not.toContain(branch);
});

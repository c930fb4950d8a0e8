// What every forge in the list must do. `<name>-server.ts` starts one that holds the repo's branches, and plays its users.

import { expect, onTestFinished, test, vi } from "vitest";
import { repoSchema } from "#shared/config/repo-schema.js";
import { commentOnce, fromWriters } from "#shared/forge/comments.js";
import { redJobs } from "#shared/forge/forge.js";
import { FORGES, openForge } from "#shared/forge/forges.js";
import { describeFailure } from "#shared/forge/job-log.js";
import { freePort } from "../../support/nats.js";
import { makeRepo } from "../../support/repo.js";
import { WORKFLOW } from "./workflow.js";

test.for(FORGES)("$name meets the contract of a forge", async ({ name, tokenEnv }) => {
  const repo = makeRepo({ "README.md": "An app\n", ...WORKFLOW });
  const heads = {};
  for (const branch of ["nightkeep/a", "nightkeep/b", "nightkeep/c"]) {
    repo.git("checkout", "--quiet", "-b", branch, "main");
    heads[branch] = repo.commit({ [branch]: "new\n" });
  }
  const server = await (await import(`./${name}-server.ts`)).startForContract(repo);
  const config = repoSchema("/").parse({ url: server.url, forge: { kind: name, ...server.table } }).forge;
  vi.stubEnv(tokenEnv, server.token);
  onTestFinished(() => vi.unstubAllEnvs());
  const stop = new AbortController();
  const forge = await openForge(config, stop.signal);
  expect(await forge.access()).toBe("write");

  // A pull request is found again by its branch and by its url, however it ends.
  const open = (branch) => forge.openPull({ branch, base: "main", title: "Mend it", body: "Why" });
  expect(await forge.pullsOf("nightkeep/a", "main")).toEqual([]);
  const [a, b] = [await open("nightkeep/a"), await open("nightkeep/b")];
  expect(a).toMatchObject({ state: "open", commit: heads["nightkeep/a"], url: expect.stringMatching(/^http/) });
  expect(await forge.pullsOf("nightkeep/a", "main")).toEqual([a]);
  await forge.closePull(a, "Withdrawn");
  await server.merge(b);
  expect([await forge.pullAt(a.url), await forge.pullAt(b.url)]).toEqual([
    { ...a, state: "closed", closedAtMs: expect.any(Number) },
    { ...b, state: "merged", closedAtMs: expect.any(Number) },
  ]);
  expect(await forge.pullsOf("nightkeep/a", "main")).toMatchObject([{ url: a.url, state: "closed" }]);
  expect(await server.commentsOn(a)).toEqual(["Withdrawn"]);
  expect(await forge.pullAt(a.url.replace(/\d+$/, "999"))).toBeUndefined();

  // A draft with its labels and reviewers, both safe to repeat.
  const c = await forge.openPull({ branch: "nightkeep/c", base: "main", title: "Mend it", body: "Why", isDraft: true });
  for (const _ of [1, 2]) await Promise.all([forge.addLabels(c, ["bug"]), forge.askForReview(c, ["owner"])]);
  expect(await server.pull(c)).toMatchObject({ isDraft: true, labels: ["bug"], reviewers: ["owner"] });
  expect(await forge.openPulls("main")).toMatchObject([{ url: c.url, author: "keeper", branch: "nightkeep/c" }]);
  expect(await forge.pushRules("nightkeep/c")).toEqual([]);

  // Reviews come with their files and lines, and only writers count.
  await server.requestChanges(c, "Not yet", [{ path: "nightkeep/c", line: 1, body: "Say more" }]);
  await server.requestChanges(c, "Mine too", [], "bystander");
  expect(await fromWriters(forge, await forge.reviewsOf(c))).toMatchObject([
    { kind: "review", author: "owner", body: "Not yet", verdict: "changes_requested" },
    { kind: "line", author: "owner", body: "Say more", place: { name: "nightkeep/c:1" } },
  ]);

  // A comment is written once, on any page, and Nightkeep never takes its own for a person's.
  for (const as of ["owner", "bystander", "keeper"]) await server.comment(c, `From ${as}`, as);
  const id = await commentOnce(forge, c.number, "key", "Started");
  expect(await commentOnce(forge, c.number, "key", "Started")).toBe(id);
  expect((await fromWriters(forge, await forge.commentsOn(c.number))).map(({ body }) => body)).toEqual([
    "From owner",
    "From keeper",
  ]);
  await forge.editComment(id, "Finished");
  expect((await server.commentsOn(c)).slice(3)).toEqual(["Finished"]);

  // A red job's log is quoted from its failing step.
  const passed = ["##[group]Run install", "Installed", "##[group]Run lint", "a.js:1:1: error: no semicolon"];
  await server.failWithLog(c.commit, [...passed, "##[error]Process completed with exit code 1.", "Cleaning up"]);
  const [job] = await redJobs(forge, c.commit);
  const failure = await describeFailure(forge, c.commit, job, 1000);
  expect(failure).toContain("Run lint\na.js:1:1: error: no semicolon");
  expect(failure).not.toMatch(/Installed|Cleaning up|\d\dT\d\d/);
  vi.stubEnv(tokenEnv, await server.makePrivate());
  expect(await describeFailure(forge, c.commit, job, 1000)).toBe(failure);
  vi.stubEnv(tokenEnv, server.token);

  // Only a job's latest run counts, and only on its own commit.
  await server.reportJob(repo.first, "lint", "failure");
  await server.reportJob(repo.first, "lint", "success");
  await server.reportJob(repo.first, "build", "failure");
  await server.reportJob(repo.first, "slow", "pending");
  await server.reportJob(repo.first, "stopped", "failure", "Has been cancelled");
  expect(await redJobs(forge, repo.first)).toMatchObject([{ name: "build" }]);
  expect(await redJobs(forge, heads["nightkeep/a"])).toEqual([]);

  await server.addIssue("Not ours", "bug");
  expect(await forge.openIssues("nightkeep")).toEqual([]);
  for (const title of ["One", "Three", "Two"]) await server.addIssue(title, "nightkeep");
  const issues = (await forge.openIssues("nightkeep")).sort((x, y) => x.title.localeCompare(y.title));
  expect(issues).toMatchObject(["One", "Three", "Two"].map((title) => ({ title, body: "", labels: ["nightkeep"] })));
  await forge.closeIssue(issues[0].number);
  expect(await server.isOpen(issues[0])).toBe(false);

  // Each fault has its kind, and none shows the token.
  const faultWith = async (more) =>
    (await openForge({ ...config, ...more }, stop.signal)).access().catch((error) => error);
  vi.stubEnv("WRONG_TOKEN", "made-up-wrong-token");
  const refused = await faultWith({ tokenEnv: "WRONG_TOKEN" });
  expect([refused.kind, refused.message]).toEqual(["forbidden", expect.not.stringContaining("made-up")]);
  expect(await faultWith({ tokenEnv: "UNSET_TOKEN" })).toMatchObject({ kind: "forbidden" });
  expect(await faultWith({ apiUrl: `http://127.0.0.1:${await freePort()}` })).toMatchObject({ kind: "outage" });
  stop.abort(new Error("Stopped"));
  await expect(forge.access()).rejects.toThrow("Stopped");
});

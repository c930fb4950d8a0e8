// What every forge in the list must do. `<name>-server.ts` starts one that holds the repo's branches, and plays its users.
import { expect, onTestFinished, test, vi } from "vitest";
import { repoSchema } from "#shared/config/repo-schema.js";
import { FORGES, openForge } from "#shared/forge/forges.js";
import { freePort } from "../../support/nats.js";
import { makeRepo } from "../../support/repo.js";

test.for(FORGES)("$name meets the contract of a forge", async ({ name, tokenEnv }) => {
  const repo = makeRepo({ "README.md": "An app\n" });
  const heads = {};
  for (const branch of ["nightkeep/a", "nightkeep/b"]) {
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
    { ...a, state: "closed" },
    { ...b, state: "merged" },
  ]);
  expect(await forge.pullsOf("nightkeep/a", "main")).toEqual([{ ...a, state: "closed" }]);
  expect(await server.commentsOn(a)).toEqual(["Withdrawn"]);
  expect(await forge.pullAt(a.url.replace(/\d+$/, "999"))).toBeUndefined();

  // Only a job's latest run counts, and only on its own commit.
  await server.reportJob(repo.first, "lint", "failure");
  await server.reportJob(repo.first, "lint", "success");
  await server.reportJob(repo.first, "build", "failure");
  await server.reportJob(repo.first, "slow", "pending");
  expect(await forge.failedJobs(repo.first)).toMatchObject([{ name: "build" }]);
  expect(await forge.failedJobs(heads["nightkeep/a"])).toEqual([]);

  await server.addIssue("Not ours", "bug");
  expect(await forge.openIssues("nightkeep")).toEqual([]);
  for (const title of ["One", "Three", "Two"]) await server.addIssue(title, "nightkeep");
  const issues = (await forge.openIssues("nightkeep")).sort((x, y) => x.title.localeCompare(y.title));
  expect(issues).toMatchObject(["One", "Three", "Two"].map((title) => ({ title, body: "", labels: ["nightkeep"] })));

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

import { expect, it, onTestFinished, vi } from "vitest";
import { openForge } from "#shared/forge/forges.js";
import { openTroubles } from "#shared/store/notices.js";
import { listDecisions } from "#shared/store/signals.js";
import { bash, say, startModel } from "../../support/model.js";
import { makeRepo } from "../../support/repo.js";
import { until } from "../../support/wait.js";
import { entryOf, MEND, makeKeep, PIPELINE, RED } from "../verifier/keep.js";
import { startGitea } from "./gitea-server.js";

const APP = "/repos/owner/app";
const LOUD = "Fixes #1, cc @bystander\n```\n# Heading <img src=x> @bystander closes #1";

// The server gives two items a page, so every list here is paged.
it("runs the whole loop against a real Gitea", { timeout: 600_000 }, async () => {
  const { site, api, token, tokens, cloneUrl } = await startGitea();
  const repo = makeRepo(RED);
  await api("POST", "/user/repos", { name: "app", default_branch: "main" });
  repo.git("push", "--quiet", cloneUrl("app"), "main");
  await api("POST", `${APP}/issues`, { title: "Not for Nightkeep" });

  const model = await startModel([
    ({ text }) => (text.includes("Write note") ? bash("date +%N > note.txt") : MEND),
    say(LOUD),
  ]);
  const entry = entryOf(repo, { url: cloneUrl("app"), forge: { kind: "gitea" } });
  const { stack, bus, reaches, tasksOf } = await makeKeep(
    { repos: [entry], providers: [model.provider()] },
    { GITEA_TOKEN: token },
  );
  await stack.startAll(PIPELINE);
  const pathOf = (task) => `${APP}/pulls/${task.url.split("/").at(-1)}`;
  const same = (task) => (other) => other.id === task.id;

  // A red check becomes a pull request. With no such label yet, Gitea lists every issue, and none may start work.
  const fix = await reaches(repo, "offered");
  const pull = await api("GET", pathOf(fix));
  expect(pull).toMatchObject({
    html_url: fix.url,
    state: "open",
    head: { sha: fix.offer.commit },
    base: { ref: "main" },
  });
  expect(pull.body).toMatch(/Cause.*is red on main.*<details>.*Gates.*checks: pass.*Cost.*1 tool call/s);
  expect(await tasksOf(repo)).toHaveLength(1);
  const page = await (await fetch(fix.url)).text();
  expect(page).toContain("&lt;img src=x&gt;");
  expect(page).not.toMatch(/<img src="?x|href="\/bystander"/);

  // Gitea refuses a merge until it has checked for conflicts.
  await until("it is merged", () =>
    api("POST", `${pathOf(fix)}/merge`, { Do: "rebase", delete_branch_after_merge: true }).then(
      () => true,
      () => false,
    ),
  );
  await reaches(repo, "merged");

  // Labelled issues become pull requests: one is closed, and one withdrawn.
  const { id: label } = await api("POST", `${APP}/labels`, { name: "nightkeep", color: "#123456" });
  const offers = [];
  for (const name of ["a", "b", "c"]) {
    const { number } = await api("POST", `${APP}/issues`, { title: `Write note ${name}`, labels: [label] });
    offers.push(reaches(repo, "offered", (task) => task.origin.backlog_id?.includes(`#${number}`)));
  }
  const [closed, cancelled, deleted] = await Promise.all(offers);
  await api("PATCH", pathOf(closed), { state: "closed" });
  await stack.json("cancel", cancelled.id);
  repo.git("push", "--quiet", cloneUrl("app"), `:${deleted.branch}`);
  expect((await reaches(repo, "declined", same(closed))).reason).toBe("Its pull request was closed.");
  await reaches(repo, "declined", same(deleted));
  await reaches(repo, "cancelled", same(cancelled));
  expect(await api("GET", pathOf(cancelled))).toMatchObject({ state: "closed", merged: false, comments: 1 });
  expect(repo.git("ls-remote", cloneUrl("app"), `refs/heads/${cancelled.branch}`)).toBe("");

  // Red CI counts on the watched branch alone.
  const { commit: head } = await api("GET", `${APP}/branches/main`);
  const report = (commit, context, state) => api("POST", `${APP}/statuses/${commit}`, { context, state });
  await report(closed.offer.commit, "own", "failure");
  for (const job of ["one", "two", "three"]) await report(head.id, job, "success");
  for (const job of ["one", "two", "three"]) await report(head.id, job, "failure");
  const keys = async () =>
    (await listDecisions(bus, 100)).map(({ key }) => key).filter((key) => key?.startsWith("ci:"));
  await until("each red job is announced", async () => (await keys()).length >= 3);
  expect((await keys()).sort()).toEqual(["ci:one", "ci:three", "ci:two"]);

  // The agent's words, merged into main by now, closed nothing and called nobody. A person's do.
  expect((await api("GET", `${APP}/issues/1`)).state).toBe("open");
  await api("POST", `${APP}/issues/1/comments`, { body: "Hello @bystander" });
  const inbox = () => api("GET", "/notifications", undefined, "bystander");
  await until("the person's mention arrives", async () => (await inbox()).length > 0);
  expect((await inbox()).map(({ subject }) => subject.title)).toEqual(["Not for Nightkeep"]);
  expect(await openTroubles(bus)).toEqual([]);

  // What a verifier that died would look for, and a repo without issues.
  vi.stubEnv("GITEA_TOKEN", token);
  onTestFinished(() => vi.unstubAllEnvs());
  const config = { kind: "gitea", apiUrl: `${site}/api/v1`, repo: "owner/app", tokenEnv: "GITEA_TOKEN" };
  const forge = await openForge(config, new AbortController().signal);
  await api("PATCH", pathOf(closed), { state: "open" });
  expect(await forge.pullsOf(closed.branch, "main")).toMatchObject([{ url: closed.url, state: "open" }]);
  expect(await forge.pullsOf(cancelled.branch, "main")).toMatchObject([
    { state: "closed", commit: cancelled.offer.commit },
  ]);
  expect(await forge.pullAt(`${site}/owner/app/pulls/999`)).toBeUndefined();
  await api("PATCH", APP, { name: "renamed" });
  await forge.addComment(1, "Said under the old name");
  await api("PATCH", "/repos/owner/renamed", { name: "app" });
  expect((await api("GET", `${APP}/issues/1/comments`)).at(-1).body).toBe("Said under the old name");
  await api("PATCH", APP, { has_issues: false });
  expect(await forge.openIssues("nightkeep")).toEqual([]);

  // In an organisation, a team's right to the code decides, as its settings page stores it.
  await api("POST", "/orgs", { username: "acme" });
  await api("POST", "/orgs/acme/repos", { name: "app" });
  async function addTeam(name, code, members) {
    const team = { name, includes_all_repositories: true, units_map: { "repo.code": code, "repo.pulls": "read" } };
    const { id } = await api("POST", "/orgs/acme/teams", team);
    for (const member of members) await api("PUT", `/teams/${id}/members/${member}`);
  }
  await addTeam("developers", "write", ["keeper", "renovate"]);
  vi.stubEnv("GITEA_TOKEN", tokens.keeper);
  const inOrganisation = await openForge({ ...config, repo: "acme/app" }, new AbortController().signal);
  const mayWrite = (user) => inOrganisation.mayWrite(user).catch(({ kind }) => kind);
  expect([await mayWrite("renovate"), await mayWrite("bystander")]).toEqual([true, false]);
  await addTeam("readers", "read", ["bystander"]);
  expect([await mayWrite("renovate"), await mayWrite("bystander")]).toEqual([true, "forbidden"]);
  vi.stubEnv("GITEA_TOKEN", token);
  expect([await mayWrite("renovate"), await mayWrite("bystander")]).toEqual([true, false]);
});

import { join } from "node:path";
import { expect, it } from "vitest";
import { packageFile } from "#shared/base/paths.js";
import { loadConfig } from "#shared/config/load.js";
import { startNode } from "../../support/process.js";
import { makeRepo } from "../../support/repo.js";
import { cleanEnv, scratch } from "../../support/scratch.js";
import { startGitea } from "../forge/gitea-server.js";

it("finds a Gitea by asking the server, and switches it on only with a token", async () => {
  const { site, api, token, cloneUrl } = await startGitea();
  await api("POST", "/user/repos", { name: "app", default_branch: "main" });
  // Neither the host's name nor any of the files says what the server is.
  makeRepo({ Makefile: "test:\n\ttrue\n" }).git("push", "--quiet", cloneUrl("app"), "main");

  async function init(env) {
    const home = scratch();
    const args = [packageFile("dist/services/cli/main.js"), "init", `${site}/owner/app.git`];
    const run = startNode(args, { cwd: home, env: cleanEnv(home, env) });
    expect(await run.exited, run.stderr).toBe(0);
    return { printed: run.stdout, forge: loadConfig(join(home, "nightkeep.toml")).repos[0].forge };
  }

  expect((await init({ GITEA_TOKEN: token })).forge).toMatchObject({ kind: "gitea" });

  const without = await init({});
  expect(without.forge).toBeUndefined();
  expect(without.printed).toContain("GITEA_TOKEN");
});

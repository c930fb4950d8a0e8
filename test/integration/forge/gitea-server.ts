import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { packageFile } from "#shared/base/paths.js";
import { freePort } from "../../support/nats.js";
import { cleanEnv, scratch } from "../../support/scratch.js";
import { until } from "../../support/wait.js";

const NOBODY = 65534;

/** A real Gitea on SQLite with the users "owner" and "bystander", until the running test ends. */
export async function startGitea() {
  const home = scratch();
  const port = await freePort();
  const site = `http://127.0.0.1:${port}`;
  // Gitea refuses to run as root, and its hooks call it again, so it needs a copy that its user can reach.
  const isRoot = process.getuid() === 0;
  const program = join(home, "gitea");
  execFileSync("cp", ["--reflink=auto", packageFile(".tools/bin/gitea"), program]);
  writeFileSync(
    join(home, "app.ini"),
    `[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = ${port}\nROOT_URL = ${site}/\nDISABLE_SSH = true\nOFFLINE_MODE = true\nLFS_START_SERVER = true
[database]\nDB_TYPE = sqlite3\nSQLITE_JOURNAL_MODE = WAL\nSQLITE_TIMEOUT = 60000
[security]\nINSTALL_LOCK = true
[api]\nMAX_RESPONSE_ITEMS = 2
[cron.update_checker]\nENABLED = false
[log]\nLEVEL = Error\n`,
  );
  if (isRoot) for (const path of [home, join(home, "app.ini")]) chownSync(path, NOBODY, NOBODY);
  const user = isRoot ? [`--reuid=${NOBODY}`, `--regid=${NOBODY}`, "--clear-groups"] : [];
  const argv = (...args) => [
    ...user,
    "--pdeathsig",
    "KILL",
    program,
    "--config",
    join(home, "app.ini"),
    "--work-path",
    home,
    ...args,
  ];
  const options = { cwd: home, env: cleanEnv(home, { PATH: "/usr/local/bin:/usr/bin:/bin", USER: "gitea" }) };
  const run = (...args) => execFileSync("setpriv", argv(...args), options).toString();

  function addUser(name) {
    const account = [
      "--username",
      name,
      "--email",
      `${name}@example.com`,
      "--random-password",
      "--must-change-password=false",
    ];
    return /[0-9a-f]{40}/.exec(run("admin", "user", "create", ...account, "--access-token"))[0];
  }
  run("migrate");
  const tokens = { owner: addUser("owner"), bystander: addUser("bystander") };

  const server = spawn("setpriv", argv("web"), { ...options, stdio: "ignore" });
  const ended = once(server, "exit");
  onTestFinished(async () => {
    server.kill("SIGKILL");
    await ended;
  });
  await until("Gitea answers", () =>
    fetch(`${site}/api/healthz`).then(
      ({ ok }) => ok,
      () => false,
    ),
  );

  async function api(method, path, body = undefined, as = "owner") {
    const headers = { authorization: `token ${tokens[as]}`, "content-type": "application/json" };
    const response = await fetch(`${site}/api/v1${path}`, { method, headers, body: body && JSON.stringify(body) });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${text}`);
    return text ? JSON.parse(text) : undefined;
  }
  return {
    site,
    api,
    token: tokens.owner,
    cloneUrl: (name) => `http://owner:${tokens.owner}@127.0.0.1:${port}/owner/${name}.git`,
  };
}

/** See contract.full.test.ts. */
export async function startForContract(repo) {
  const { api, token, cloneUrl } = await startGitea();
  const app = "/repos/owner/app";
  await api("POST", "/user/repos", { name: "app", default_branch: "main" });
  repo.git("push", "--quiet", "--all", cloneUrl("app"));
  await until("Gitea has seen the push", async () => !(await api("GET", app)).empty);
  const labels = {};
  return {
    table: {},
    url: cloneUrl("app"),
    token,
    // Gitea refuses a merge until it has checked for conflicts.
    merge: ({ number }) =>
      until("it is merged", () =>
        api("POST", `${app}/pulls/${number}/merge`, { Do: "merge" }).then(
          () => true,
          () => false,
        ),
      ),
    commentsOn: async ({ number }) => (await api("GET", `${app}/issues/${number}/comments`)).map(({ body }) => body),
    async addIssue(title, name) {
      labels[name] ??= await api("POST", `${app}/labels`, { name, color: "#123456" });
      await api("POST", `${app}/issues`, { title, labels: [labels[name].id] });
    },
    reportJob: (commit, context, state) => api("POST", `${app}/statuses/${commit}`, { context, state }),
  };
}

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

/** A real Gitea on SQLite with the users "owner", "keeper", "bystander" and "renovate", until the running test ends. */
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
  const tokens = Object.fromEntries(["owner", "keeper", "bystander", "renovate"].map((name) => [name, addUser(name)]));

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
    tokens,
    token: tokens.owner,
    cloneUrl: (name) => `http://owner:${tokens.owner}@127.0.0.1:${port}/owner/${name}.git`,
  };
}

/** Plays a runner of Gitea's Actions, by its own protocol. It ends the job for `commit` red, and any older one green. */
async function failAsRunner(site, registration, commit, lines) {
  let credentials = {};
  async function call(method, body) {
    const headers = { "content-type": "application/json", ...credentials };
    const response = await fetch(`${site}/api/actions/runner.v1.RunnerService/${method}`, {
      method: "POST",
      headers,
      body: JSON.stringify(body),
    });
    if (!response.ok) throw new Error(`${method}: ${await response.text()}`);
    return response.json();
  }
  const { runner } = await call("Register", { name: "runner", token: registration, labels: ["any"] });
  credentials = { "x-runner-uuid": runner.uuid, "x-runner-token": runner.token };
  await until("the commit's job has run", async () => {
    const { task } = await call("FetchTask", {});
    if (!task) return false;
    const isWanted = task.context.event.pull_request.head.sha === commit;
    const time = new Date().toISOString();
    await call("UpdateLog", { taskId: task.id, rows: lines.map((content) => ({ time, content })), noMore: true });
    await call("UpdateTask", {
      state: { id: task.id, result: isWanted ? "RESULT_FAILURE" : "RESULT_SUCCESS", stoppedAt: time },
    });
    return isWanted;
  });
}

/** See contract.full.test.ts. The token is that of "keeper", who may write and is no admin. */
export async function startForContract(repo) {
  const { site, api, tokens, cloneUrl } = await startGitea();
  const app = "/repos/owner/app";
  await api("POST", "/user/repos", { name: "app", default_branch: "main" });
  for (const user of ["keeper", "renovate"]) await api("PUT", `${app}/collaborators/${user}`, { permission: "write" });
  repo.git("remote", "set-url", "origin", cloneUrl("app"));
  repo.git("push", "--quiet", "--all", "origin");
  await until("Gitea has seen the push", async () => !(await api("GET", app)).empty);
  const labels = {};
  for (const name of ["nightkeep", "bug"])
    labels[name] = (await api("POST", `${app}/labels`, { name, color: "#123456" })).id;
  // Gitea takes in a push, and checks for conflicts, a moment later.
  const onceReady = (what, request) =>
    until(what, () =>
      request().then(
        (reply) => reply ?? true,
        () => false,
      ),
    );
  return {
    api,
    table: {},
    url: cloneUrl("app"),
    token: tokens.keeper,
    /** Gives a token that may still read its logs. */
    makePrivate: () => api("PATCH", app, { private: true }).then(() => tokens.owner),
    merge: ({ number }) =>
      onceReady("it is merged", () => api("POST", `${app}/pulls/${number}/merge`, { Do: "squash" })),
    close: ({ number }) => api("PATCH", `${app}/pulls/${number}`, { state: "closed" }),
    openPull: (head, title, as) =>
      onceReady("it is open", () =>
        api("POST", `${app}/pulls`, { head, base: "main", title, body: "Release notes" }, as),
      ),
    async pull({ number }) {
      const { title, body, draft, labels, requested_reviewers } = await api("GET", `${app}/pulls/${number}`);
      return {
        title,
        body,
        isDraft: draft,
        labels: labels.map(({ name }) => name),
        reviewers: (requested_reviewers ?? []).map(({ login }) => login),
      };
    },
    commentsOn: async ({ number }) => (await api("GET", `${app}/issues/${number}/comments`)).map(({ body }) => body),
    comment: ({ number }, body, as = "owner") => api("POST", `${app}/issues/${number}/comments`, { body }, as),
    requestChanges({ number }, body, lines = [], as = "owner") {
      const comments = lines.map(({ line, ...rest }) => ({ ...rest, new_position: line }));
      return api("POST", `${app}/pulls/${number}/reviews`, { event: "REQUEST_CHANGES", body, comments }, as);
    },
    addIssue: (title, name) => api("POST", `${app}/issues`, { title, labels: [labels[name]] }),
    isOpen: async ({ number }) => (await api("GET", `${app}/issues/${number}`)).state === "open",
    setLabel: ({ number }, name) =>
      api("PUT", `${app}/issues/${number}/labels`, { labels: name ? [labels[name]] : [] }),
    reportJob: (commit, context, state, description = "") =>
      api("POST", `${app}/statuses/${commit}`, { context, state, description }),
    async failWithLog(commit, lines) {
      const { token } = await api("POST", `${app}/actions/runners/registration-token`);
      await failAsRunner(site, token, commit, lines);
    },
  };
}

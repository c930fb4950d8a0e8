// A server with Docker, and a clone of Nightkeep on it in which the manual's commands are run.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { get } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json, text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const SOURCE = join(import.meta.dirname, "../..");
/** The guest has no registry, so its images were built outside. */
const IS_GUEST = Boolean(process.env.NIGHTKEEP_TEST_GUEST);
const IS_SLOW = process.env.NIGHTKEEP_TEST_GUEST === "emulated";
const PATIENCE_MS = IS_SLOW ? 1_500_000 : 900_000;
const BUILT = [
  "prepare",
  "signal-source",
  "filter",
  "planner",
  "executor",
  "verifier",
  "console",
  "tools",
  "init",
  "add",
];
const [CONSOLE_PORT, NATS_PORT] = [17740, 14222];

const FILES = {
  "package.json": '{ "type": "module", "scripts": { "test": "node --test" } }\n',
  ".gitignore": "package-lock.json\n",
  "add.js": "export const add = (a, b) => a - b;\n",
  "add.test.js": `import assert from "node:assert";
import test from "node:test";
import { add } from "./add.js";
test("adds", () => assert.equal(add(1, 2), 3));\n`,
};

/** The code blocks under a heading of docs/operations.md. */
export function blocksOf(heading) {
  const page = readFileSync(join(SOURCE, "docs/operations.md"), "utf8");
  const section = page.split(/^#+ (?=[A-Z])/m).find((each) => each.startsWith(`${heading}\n`));
  return Array.from(section.matchAll(/^```\w+\n([^`]*)```/gm), ([, block]) => block);
}

/** Not `fetch`, which never settles when Docker's proxy takes a connection and closes it at once. */
async function ask(path, headers = {}) {
  const options = {
    host: "127.0.0.1",
    port: CONSOLE_PORT,
    path,
    headers,
    agent: false,
    signal: AbortSignal.timeout(120_000),
  };
  const [reply] = await once(get(options), "response");
  if (reply.statusCode === 200) return reply;
  throw new Error(`${path} answers ${reply.statusCode}: ${await text(reply)}`);
}

export async function until(what, look) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(IS_SLOW ? 10_000 : 2000)) {
    const found = await look();
    if (found) return found;
  }
  throw new Error(`Gave up waiting until ${what}`);
}

/** `name` is Compose's project, so that no real installation on this host is touched. */
export function openServer(name, commit = "HEAD") {
  const top = mkdtempSync(join(tmpdir(), `${name}-`));
  const [folder, repos] = [join(top, "nightkeep"), join(top, "git")];
  const kept = Object.entries(process.env).filter(([key]) => /^(PATH|HOME|DOCKER_\w+)$/.test(key));
  const env = { ...Object.fromEntries(kept), COMPOSE_PROJECT_NAME: name };
  const startedAt = Date.now();

  function sh(script, cwd = folder) {
    console.log(`[${Math.round((Date.now() - startedAt) / 1000)} s] $ ${script.trim().replaceAll("\n", "\n  ")}`);
    const options = { cwd, env, encoding: "utf8", timeout: PATIENCE_MS, stdio: ["ignore", "pipe", "inherit"] };
    return execFileSync("sh", ["-ec", script], options);
  }

  /** Runs a block of the manual, with this server's values for the examples. */
  function follow(block) {
    const own = block
      .replace("=...", "=made-up-key")
      .replace("https://example.com/you/repo.git", "/srv/git/app.git")
      .replace("nightkeep_nats-store", `${name}_nats-store`)
      .replace(":4222", `:${NATS_PORT}`);
    return sh(IS_GUEST ? own.replace(" --build", "") : own);
  }

  function takeImagesOf(release) {
    if (IS_GUEST) sh(BUILT.map((service) => `docker tag nightkeep:${release} ${name}-${service}`).join("; "));
  }

  sh(
    `git -c safe.directory='*' clone -q '${SOURCE}' nightkeep; cd nightkeep; git checkout -q -B main; git reset -q --hard ${commit}`,
    top,
  );
  mkdirSync(join(top, "app"));
  for (const [path, content] of Object.entries(FILES)) writeFileSync(join(top, "app", path), content);
  const commitAll = "git add -A; git -c user.name=Owner -c user.email=owner@example.com commit -qm Start";
  const publish = ["app", "second"].map((repo) => `git clone -q --bare . ../git/${repo}.git`).join("; ");
  sh(`git init -q -b main; ${commitAll}; ${publish}`, join(top, "app"));
  writeFileSync(join(folder, ".env"), `NIGHTKEEP_CONSOLE_PORT=${CONSOLE_PORT}\nNIGHTKEEP_NATS_PORT=${NATS_PORT}\n`);
  writeFileSync(join(folder, ".env.models"), "OPENAI_BASE_URL=http://model:8080/v1\nOPENAI_MODEL=scripted\n");
  if (IS_SLOW) follow(blocksOf("A slow host")[0]);
  takeImagesOf(commit);
  if (!IS_GUEST) sh("docker compose build prepare");
  const asRoot = (command) =>
    sh(`docker run --rm --user 0 --network none -v '${top}:/top' ${name}-prepare ${command}`, top);
  asRoot("chown -R 1000:1000 /top/git");

  function writeOverride({ hasInit }) {
    const [mounts] = blocksOf("Repos and servers on the host");
    const own = mounts.replaceAll('"/srv/git:', `"${repos}:`).replace(hasInit ? "" : /.*(init|add):.*\n/g, "");
    const model = `{ image: ${name}-prepare, pull_policy: never, init: true, command: [node, /model.mjs], volumes: ["${top}/model.mjs:/model.mjs:ro"] }`;
    writeFileSync(join(folder, "docker-compose.override.yml"), own);
    appendFileSync(join(folder, "docker-compose.override.yml"), `  model: ${model}\n`);
  }
  writeFileSync(join(top, "model.mjs"), readFileSync(join(import.meta.dirname, "model.mjs")));
  writeOverride({ hasInit: commit === "HEAD" });

  let token;
  async function api(path) {
    token ??= sh("docker compose exec -T console cat /data/dashboard-token").trim();
    return json(await ask(path, { authorization: `Bearer ${token}` }));
  }
  const isReady = () =>
    ask("/readyz").then(
      (reply) => Boolean(reply.resume()),
      () => false,
    );

  return {
    ...{ folder, sh, follow, takeImagesOf, api },
    untilReady: () => until("the console is ready", isReady),
    nightkeep: (words) => JSON.parse(sh(`docker compose exec -T console nightkeep --json ${words}`)),
    fileOn: (branch, path) => sh(`docker compose exec -T console git -C /srv/git/app.git show ${branch}:${path}`),
    showLogs: () => console.log(sh("docker compose ps --all; docker compose logs --no-color --tail 40")),
    close() {
      sh("docker compose --profile tools down --volumes --timeout 1");
      asRoot("rm -rf /top/git /top/nightkeep");
      sh(`rm -rf '${top}'`, "/");
    },
  };
}

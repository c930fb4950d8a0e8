import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { pathToFileURL } from "node:url";
import { askForChecks, waitForReport } from "#shared/store/repos.js";
import { edits, finish, startModel, together } from "../../support/model.js";
import { makeRepo } from "../../support/repo.js";
import { cleanEnv, scratch } from "../../support/scratch.js";
import { cleanUp } from "../cleanups.js";
import { startInstallation } from "../installation.js";
import { median } from "../rounds.js";
import { atMostTimes } from "../row.js";
import { untilAtRest, writtenMb } from "../usage.js";

const TRACKED = 20_000;
const INSTALLED = 40_000;
const ROUNDS = 3;
const [SETUP, TEST] = ["node install.js", "node --test test/"];

const INSTALL = `const fs = require("node:fs");
for (let n = 0; n < ${INSTALLED}; n++) {
  const folder = "node_modules/package-" + Math.floor(n / 20);
  if (n % 20 === 0) fs.mkdirSync(folder, { recursive: true });
  fs.writeFileSync(folder + "/file-" + n + ".js", Buffer.alloc(10000, "// " + n + "\\n"));
}\n`;
const SUM_TEST = `const assert = require("node:assert");
require("node:test")("adds", () => {
  assert.ok(require("node:fs").existsSync("node_modules/package-0/file-0.js"));
  assert.equal(require("../sum.js")(2, 3), 5);
});\n`;
const sumWith = (sign) => `module.exports = (a, b) => a ${sign} b;\n`;

/** About 8 KB that compresses as source code does. */
function source(n) {
  const line = (row) =>
    `export const value${row} = lookUp("${createHash("md5").update(`${n} ${row}`).digest("hex").slice(0, 12)}", ${row});\n`;
  return [`src/part-${n % 500}/file-${n}.js`, Array.from({ length: 150 }, (_, row) => line(row)).join("")];
}

/** One clone, one setup and three runs of the tests: red, red again, and green after the fix. */
function byHand(url, commit) {
  const cwd = scratch();
  const script = `git clone -q ${url} app; cd app; ${SETUP}; ! ${TEST} >/dev/null; ! ${TEST} >/dev/null
    test "$(git rev-parse HEAD)" = ${commit}; sed -i 's/a . b/a + b/' sum.js; ${TEST} >/dev/null; cat /proc/$$/io`;
  const startedAt = performance.now();
  const io = execFileSync("sh", ["-ec", script], { cwd, env: cleanEnv(cwd), encoding: "utf8" });
  return { ms: performance.now() - startedAt, mb: Number(/^write_bytes: (\d+)/m.exec(io)[1]) / 1e6 };
}

async function oneRound() {
  const files = {
    ".gitignore": "node_modules\n",
    "install.js": INSTALL,
    "test/sum.test.js": SUM_TEST,
    "sum.js": sumWith("+"),
  };
  const repo = makeRepo({ ...Object.fromEntries(Array.from({ length: TRACKED - 4 }, (_, n) => source(n))), ...files });
  const url = pathToFileURL(repo.url).href;
  const firstRed = repo.commit({ "sum.js": sumWith("-") });
  // Nightkeep starts on a remote with no branch, so that all its work on the repo falls within the measure.
  repo.remote("update-ref", "-d", "refs/heads/main");
  let sign = "-";
  const model = await startModel(() =>
    together(edits(["sum.js", `a ${sign} b`, "a + b"]), finish("Add again", "The sum had the wrong sign.")),
  );
  const { bus, pids } = await startInstallation({
    repos: [{ name: repo.name, url, setup: SETUP, test: TEST, poll: "1h" }],
    providers: [model.provider()],
    planner: { observer: false },
    filter: { cooldowns: { check_failed: 0 } },
  });
  const look = async () =>
    waitForReport(bus, repo.name, await askForChecks(bus, repo.name), AbortSignal.timeout(600_000));

  async function untilOffered() {
    await settle(pids);
    const offered = bus.nats.subscribe("nightkeep.task.offered", { max: 1, timeout: 600_000 });
    const [startedAt, beforeMb] = [performance.now(), writtenMb(pids)];
    await askForChecks(bus, repo.name);
    for await (const _ of offered);
    const ms = performance.now() - startedAt;
    await untilAtRest(pids);
    return { ms, mb: writtenMb(pids) - beforeMb };
  }

  repo.remote("update-ref", "refs/heads/main", firstRed);
  await settle(pids);
  const hand = byHand(url, firstRed);
  const cold = await untilOffered();
  repo.git("pull", "--quiet", "--ff-only", "origin", repo.offers()[0]);
  repo.commit({});
  await look();
  sign = "*";
  repo.commit({ "sum.js": sumWith(sign) });
  const warm = await untilOffered();
  await cleanUp();
  return { hand, cold, warm };
}

/** Or writing out what came before would fall into the next measure's time. */
async function settle(pids) {
  await untilAtRest(pids);
  execFileSync("sync");
}

export async function largeRepo() {
  const rounds = [];
  for (let round = 0; round < ROUNDS; round++) rounds.push(await oneRound());
  const middle = (who, key) => median(rounds.map((round) => round[who][key]));
  const row = (name, unit, who, key, target) => ({
    name,
    unit,
    figure: middle(who, key),
    baseline: middle("hand", key),
    target,
  });
  const faster = { text: "< 1×", holds: (figure, baseline) => figure < baseline };
  return [
    row("Red to offered in a large repo: time", "ms", "cold", "ms", atMostTimes(1.5)),
    row("Red to offered in a large repo: bytes written", "MB", "cold", "mb", atMostTimes(1.5)),
    row("Its next red commit: time", "ms", "warm", "ms", faster),
    row("Its next red commit: bytes written", "MB", "warm", "mb"),
  ];
}

// The scripts run in a scratch checkout, on a PATH where the package managers only record how they were called.
import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, cpSync, existsSync, readFileSync, rmSync, symlinkSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { packageFile } from "#shared/base/paths.js";
import { scratch, writeFiles } from "../../support/scratch.js";

const REAL = ["cmp", "cp", "dirname", "find", "git", "ln", "mkdir", "node", "setpriv"];

function machine(uid) {
  const root = scratch();
  const recorder = (body) => `#!/bin/sh\necho "\${0##*/} $*" >> calls\n${body}\n`;
  const programs = {
    "bin/id": `#!/bin/sh\necho ${uid}\n`,
    "bin/apt-get": recorder('[ "$1" = update ] || ln -s id bin/bwrap'),
    "bin/npm": recorder("mkdir -p node_modules"),
    "bin/nats-server": "",
  };
  const cli = 'console.log(process.argv.slice(2).join(" "))';
  writeFiles(root, {
    ...programs,
    "package-lock.json": "1",
    "services/a.ts": "",
    "shared/a.ts": "",
    "deploy/build.mjs": `import fs from "node:fs"; fs.appendFileSync("calls", "build\\n");
      fs.mkdirSync("dist/services/cli", { recursive: true }); fs.writeFileSync("dist/services/cli/main.js", '${cli}');`,
  });
  for (const file of Object.keys(programs)) chmodSync(join(root, file), 0o755);
  const paths = execFileSync("sh", ["-c", 'for name; do command -v "$name"; done', "sh", ...REAL])
    .toString()
    .split("\n");
  for (const [index, name] of REAL.entries()) symlinkSync(paths[index], join(root, "bin", name));
  for (const script of ["deploy/setup.sh", "deploy/start.sh"]) cpSync(packageFile(script), join(root, script));

  function run(...args) {
    const calls = join(root, "calls");
    rmSync(calls, { force: true });
    const result = spawnSync("/bin/sh", args, { cwd: root, env: { PATH: join(root, "bin") }, encoding: "utf8" });
    return { ...result, calls: existsSync(calls) ? readFileSync(calls, "utf8").trim().split("\n") : [] };
  }
  return { root, run };
}

test("set-up installs and builds once, and then only what has changed", () => {
  const { root, run } = machine(0);
  expect(run("deploy/setup.sh")).toMatchObject({
    status: 0,
    calls: [/^apt-get update/, /^apt-get install .*bubblewrap/, /^npm ci/, /^build$/].map((call) =>
      expect.stringMatching(call),
    ),
  });
  expect(run("deploy/setup.sh")).toMatchObject({ status: 0, calls: [], stderr: "" });
  writeFiles(root, { "package-lock.json": "2" });
  utimesSync(join(root, "dist/services/cli/main.js"), 0, 0);
  expect(run("deploy/setup.sh").calls).toEqual([expect.stringMatching(/^npm ci/), "build"]);
});

test("without root it prints the one command, and runs nothing", () => {
  const { status, calls, stderr } = machine(1000).run("deploy/setup.sh", "test");
  expect([status, calls]).toEqual([2, []]);
  expect(stderr).toMatch(/sudo sh -c 'apt-get update && apt-get install -y .*bubblewrap.* chromium.*'/);
});

test("npm start runs the demo until there is a config", () => {
  const { root, run } = machine(0);
  run("deploy/setup.sh");
  expect(run("deploy/start.sh").stdout).toBe("demo\n");
  expect(run("deploy/start.sh", "--config", "x").stdout).toBe("up --config x\n");
  writeFiles(root, { "nightkeep.toml": "" });
  expect(run("deploy/start.sh", "--once").stdout).toBe("up --once\n");
});

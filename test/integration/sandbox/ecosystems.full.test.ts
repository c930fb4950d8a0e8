import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { describe, expect, test } from "vitest";
import { installDriver, machine, USERS } from "./machine.js";

installDriver();

const json = JSON.stringify;
const PNPM = resolve(import.meta.dirname, "../../../node_modules/pnpm");
const RUSTUP_HOME = process.env.RUSTUP_HOME ?? join(homedir(), ".rustup");

// Every dependency is a local file, so no registry is asked. Each project is red until `source` says 42.
const PROJECTS = {
  "an npm project": {
    files: {
      "package.json": json({ name: "app", scripts: { test: "check" }, dependencies: { dep: "file:vendor/dep" } }),
      "vendor/dep/package.json": json({ name: "dep", version: "1.0.0", bin: { check: "check.js" } }),
      "vendor/dep/check.js":
        '#!/usr/bin/env node\nprocess.exitCode = require(process.cwd() + "/answer.js") === 42 ? 0 : 1',
      "answer.js": "module.exports = 41",
    },
    setup: "npm install --offline --install-links --no-audit --no-fund",
    check: "npm test",
    source: "answer.js",
  },
  "a pnpm workspace": {
    files: {
      "package.json": json({ name: "top", private: true }),
      "pnpm-workspace.yaml": "packages: ['packages/*']\n",
      "packages/app/package.json": json({
        name: "app",
        scripts: { test: "node test.js" },
        dependencies: { lib: "workspace:*", dep: "file:../../vendor/dep" },
      }),
      "packages/app/test.js": 'require("node:assert").equal(require("lib"), require("dep"))',
      "packages/lib/package.json": json({ name: "lib", version: "1.0.0" }),
      "packages/lib/index.js": "module.exports = 41",
      "vendor/dep/package.json": json({ name: "dep", version: "1.0.0" }),
      "vendor/dep/index.js": "module.exports = 42",
    },
    setup: "pnpm install --offline",
    check: "pnpm -r test",
    source: "packages/lib/index.js",
  },
  "a Python virtual environment": {
    files: {
      "requirements.txt": "dep==1.0\n",
      "wheel/dep.py": "EXPECTED = 42\n",
      "wheel/dep-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: dep\nVersion: 1.0\n",
      "wheel/dep-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
      "wheel/dep-1.0.dist-info/RECORD": "",
      "answer.py": "ANSWER = 41\n",
    },
    setup: `python3 -m venv .venv && (cd wheel && python3 -m zipfile -c /tmp/dep-1.0-py3-none-any.whl *) &&
      .venv/bin/pip install --disable-pip-version-check --no-index --find-links /tmp -r requirements.txt`,
    check: ".venv/bin/python -c 'import answer, dep; assert answer.ANSWER == dep.EXPECTED'",
    source: "answer.py",
  },
  "a Cargo crate": {
    files: {
      "Cargo.toml":
        '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n[dependencies]\ndep = { path = "dep" }\n',
      "src/lib.rs": "#[test]\nfn answers() { assert_eq!(41, dep::EXPECTED); }\n",
      "dep/Cargo.toml": '[package]\nname = "dep"\nversion = "0.1.0"\nedition = "2021"\n',
      "dep/src/lib.rs": "pub const EXPECTED: u8 = 42;\n",
    },
    setup: "cargo fetch --offline",
    check: "cargo test --offline --lib",
    source: "src/lib.rs",
    cache: ["target"],
  },
};

test.each(Object.entries(PROJECTS))("%s installs once, and a fix is tested in a fresh copy", async (_, project) => {
  const { files, setup, check, source, cache = [] } = project;
  const host = machine(USERS[0], files, {
    // As `npm install --global` lays it out.
    prepare(home) {
      mkdirSync(join(home, "bin"));
      symlinkSync(join(PNPM, "bin/pnpm.cjs"), join(home, "bin/pnpm"));
    },
    env: (home) => ({ PATH: `${home}/bin:${process.env.PATH}`, ...(existsSync(RUSTUP_HOME) && { RUSTUP_HOME }) }),
  });
  const settings = { setup: `${setup} && cat /proc/sys/kernel/random/uuid > ~/run`, cache };
  const agent = await host.open(settings);
  expect([1, 101]).toContain((await agent.sh(check)).exitCode);
  await host.call("saveBuildCache", agent.workspace);
  await agent.sh(`sed -i s/41/42/ ${source}`);
  expect((await agent.changes()).map(({ path }) => path)).toEqual([source]);

  const commit = await host.call("snapshot", agent.workspace);
  const verifier = await host.open({ ...settings, commit, setupCommit: host.repo.first });
  expect(await verifier.sh(check)).toMatchObject({ exitCode: 0 });
  expect(await verifier.out("cat ~/run")).toBe(await agent.out("cat ~/run"));
});

describe.each(USERS)("as %s", (user) => {
  test("named pipes in place of git's own files do not hang a snapshot", async () => {
    const { sh, changes } = await machine(user).open();
    await sh("mkfifo .gitignore .gitattributes; echo two > a.txt");
    expect((await changes()).map(({ path }) => path)).toEqual(["a.txt"]);
  });
});

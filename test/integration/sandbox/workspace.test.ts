import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { makeRepo } from "../../support/repo.js";
import { until } from "../../support/wait.js";
import { installDriver, machine, processesRunning, USERS } from "./machine.js";

installDriver();

const SETUP = "mkdir -p deps; cat /proc/sys/kernel/random/uuid | tee deps/run > ~/run";
const summary = (changes) => changes.map(({ path, status }) => `${status} ${path}`);

describe.each(USERS)("as %s", (user) => {
  test("a snapshot holds exactly the changes, whatever their names", async () => {
    const host = machine(user, { ".gitignore": "*.log\n", "a.txt": "one\n", "gone.txt": "x", "dir/f": "x", file: "x" });
    const { workspace, sh, changes } = await host.open();
    const snapshot = () => host.call("snapshot", workspace);
    await sh("touch a.txt build.log");
    expect(await snapshot()).toBe(workspace.commit);

    await sh(`echo two > a.txt; rm -r gone.txt dir file; echo x > dir; mkdir file; echo x > file/f; echo x > ./-rf
      echo x > "$(printf 'new\\nline é*')"; echo x > "$(printf 'latin\\351')"; echo x > locked; chmod 0 locked`);
    const first = await snapshot();
    expect(await snapshot()).toBe(first);
    expect(summary(await changes()).sort()).toEqual([
      ...["added -rf", "added dir", "added file/f", "added latin\ufffd", "added locked", "added new\nline é*"],
      ...["deleted dir/f", "deleted file", "deleted gone.txt", "modified a.txt"],
    ]);

    await sh("echo six > a.txt");
    const resumed = await host.open({ commit: await snapshot() });
    expect(await resumed.out("cat a.txt; git rev-parse HEAD^; git status -s")).toBe(`six\n${first}\n`);
    await sh("truncate -s 101M big");
    await expect(snapshot()).rejects.toThrow(/^Problem: The change is too large/);
  });

  test("setup runs once for all processes, and no workspace's writes reach another", async () => {
    const host = machine(user, { "package.json": "{}", "a.txt": "one\n" });
    const settings = { setup: `${SETUP}; sed -i s/one/changed/ *.txt; git config core.hooksPath x; chmod 500 deps` };
    const [first, second] = await Promise.all([host.open(settings), host.startProcess().open(settings)]);
    const run = await first.out("cat deps/run");
    expect(await second.out("cat deps/run ~/run a.txt; git status -s -uno")).toBe(`${run}${run}changed\n M a.txt\n`);
    expect(await second.out("git config core.hooksPath")).toBe("x\n");

    expect(await first.sh("echo spoilt | tee deps/run > ~/run")).toMatchObject({ exitCode: 0 });
    expect(await first.changes()).toEqual([]);
    const edited = { commit: host.repo.commit({ "a.txt": "two\n" }), setupCommit: host.repo.first };
    expect(await (await host.open({ ...settings, ...edited })).out("cat deps/run ~/run a.txt")).toBe(
      `${run}${run}two\n`,
    );
    expect(await second.out("cat deps/run")).toBe(run);

    const copy = host.use(await host.call("copyWorkspace", first.workspace));
    expect(await copy.out("cat deps/run; echo three > a.txt")).toBe("spoilt\n");
    expect(summary(await copy.changes())).toEqual(["modified a.txt"]);
    expect(await first.out("cat a.txt")).toBe("changed\n");
  });

  test("the build cache gives each workspace a copy that is older than its sources", async () => {
    const host = machine(user);
    const settings = { cache: ["out/target/"] };
    const builder = await host.open(settings);
    await builder.sh(
      "mkdir -p out/target; echo built > out/target/app; touch out/other; touch -d '1 second ago' out/target/app",
    );
    await host.call("saveBuildCache", builder.workspace);

    const first = await host.open(settings);
    expect(
      await first.out("ls out; cat out/target/app; find a.txt -newer out/target/app; echo x > out/target/app"),
    ).toBe("target\nbuilt\na.txt\n");
    expect(await first.changes()).toEqual([]);
    await first.sh(`rm -r out; mkdir real real/target; ln -s ${first.workspace.dir}/real out`);
    await host.call("saveBuildCache", first.workspace);
    expect(await (await host.open(settings)).out("cat out/target/app")).toBe("built\n");
  });
});

const user = USERS[0];

test("setup runs again when a lock file, its script or its environment changes, and only on the trusted commit", async () => {
  const host = machine(user, { "install.sh": SETUP, "web/package-lock.json": "1" });
  const runOf = async (more) => (await host.open({ setup: "sh ./install.sh", ...more })).out("cat deps/run");
  const runs = [await runOf(), await runOf({ env: { CI: "1" } })];
  host.repo.commit({ "web/package-lock.json": "2" });
  runs.push(await runOf());
  const candidate = host.repo.commit({ "install.sh": `${SETUP}; true` });
  expect(await runOf({ commit: candidate, setupCommit: host.repo.first })).toBe(runs[0]);
  runs.push(await runOf());
  expect(new Set(runs).size).toBe(4);
});

test("a failed or cancelled setup is reported, never cached, and leaves nothing", async () => {
  const host = machine(user);
  const failing = { setup: `${SETUP}; cat deps/run; exit 4` };
  const [first, second] = [await host.tryOpen(failing), await host.tryOpen(failing)];
  expect(first).toEqual({
    ok: false,
    reason: expect.stringMatching(/Setup .* failed.*code 4.*`setup`/),
    isOutage: false,
  });
  expect(second.reason).not.toBe(first.reason);

  const seconds = `600.${process.pid}`;
  const opening = host.tryOpen({ setup: `sleep ${seconds}` });
  await until("setup runs", () => processesRunning("sleep", seconds).length > 0);
  await host.call("abort");
  expect(await opening).toEqual({ ok: false, reason: expect.stringContaining("cancelled") });
  expect(readdirSync(join(host.dataDir, "workspaces"))).toEqual([]);
});

test("a setup that was killed halfway runs again, and unused entries are evicted", async () => {
  const host = machine(user);
  const seconds = `600.${process.pid}1`;
  const settings = {
    setup: `${SETUP}; test -e ${host.repo.dir}/go || sleep ${seconds}`,
    sandbox: { mounts: [host.repo.dir] },
  };
  host.tryOpen(settings);
  await until("setup runs", () => processesRunning("sleep", seconds).length > 0);
  await host.kill();
  host.repo.commit({ go: "" });
  const next = host.startProcess();
  expect(await (await next.open(settings)).out("ls deps")).toBe("run\n");

  const folder = join(host.cacheDir, "sandbox");
  const [old] = readdirSync(folder).sort();
  utimesSync(join(folder, old), 1, 1);
  await next.open({ setup: SETUP });
  expect(readdirSync(folder).map((name) => name.startsWith(old))).toEqual([false, false]);
});

test("a token that setup stores reaches neither the cache nor a later command", async () => {
  const host = machine(user, undefined, { env: () => ({ NPM_TOKEN: "npm-0123456789" }) });
  const { out } = await host.open({
    setup: 'echo "t=$NPM_TOKEN" | tee .npmrc > ~/.npmrc',
    sandbox: { passEnv: ["NPM_TOKEN"] },
  });
  expect(await out("cat .npmrc ~/.npmrc")).toBe("t=xxxxxxxxxxxxxx\n".repeat(2));
  expect(() => execFileSync("grep", ["-rq", "--devices=skip", "npm-0123456789", host.cacheDir])).toThrow();
});

test("a link that setup left does not carry the checkout out of the worktree", async () => {
  const host = machine(user, undefined, { homeFiles: { "own/keep": "" } });
  const commit = host.repo.commit({ "out/planted": "x" });
  const settings = { setup: `ln -s ${host.home}/own out`, commit, setupCommit: host.repo.first };
  expect(await (await host.open(settings)).out("cat out/planted")).toBe("x");
  expect(readdirSync(join(host.home, "own"))).toEqual(["keep"]);
});

test("a checkout and a snapshot follow the commit's attributes, as a clone and a commit do", async () => {
  const host = machine(user, { "a.txt": "$Id$\n", "old.md": "never\r\nnormalised\r\n" });
  writeFileSync(join(host.repo.dir, ".gitattributes"), "*.txt eol=crlf ident export-ignore\n*.md text\n");
  host.repo.git("add", ".gitattributes");
  host.repo.git("commit", "--quiet", "--message", "Add attributes");
  host.repo.git("push", "--quiet", "origin", "HEAD");
  const { workspace, out, changes } = await host.open();
  expect(readFileSync(join(workspace.dir, "a.txt"), "utf8")).toMatch(/^\$Id: [0-9a-f]{40} \$\r\n$/);
  await out("printf 'x\\r\\n' > a.txt; touch old.md");
  expect((await changes()).map(({ path, hunks }) => [path, hunks[0].added])).toEqual([["a.txt", ["x"]]]);
});

test("submodules are checked out from the trusted commit's addresses, and stay as they are in a snapshot", async () => {
  const host = machine(user);
  const library = makeRepo({ "lib.txt": "library\n" }, { name: "library", parent: host.top });
  host.repo.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", "../library.git", "vendor/lib");
  const base = host.repo.commit({});
  library.commit({ "lib.txt": "newer\n" });
  const { workspace, out, changes } = await host.open({ setup: "touch vendor/lib/built" });
  expect(await out("cat vendor/lib/lib.txt; ls vendor/lib; git status -s")).toBe("library\nbuilt\nlib.txt\n");
  await out("echo x > vendor/lib/lib.txt; echo two > a.txt");
  expect(summary(await changes())).toEqual(["modified a.txt"]);

  host.repo.git("update-index", "--add", "--cacheinfo", `160000,${"1".repeat(40)},other`);
  host.repo.git("config", "-f", ".gitmodules", "submodule.other.path", "other");
  host.repo.git("config", "-f", ".gitmodules", "submodule.other.url", "../absent.git");
  host.repo.git("add", ".gitmodules");
  host.repo.git("commit", "--quiet", "--message", "Add another");
  host.repo.git("push", "--quiet", "origin", "HEAD");
  expect((await host.tryOpen({ setupCommit: base })).ok).toBe(true);
  expect((await host.tryOpen()).reason).toMatch(/Cannot fetch repo "app\/other" at .*absent\.git/);
  await host.call("closeWorkspace", workspace);
  expect(existsSync(workspace.root)).toBe(false);
});

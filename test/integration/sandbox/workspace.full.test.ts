import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, readdirSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { makeRepo } from "../../support/repo.js";
import { until } from "../../support/wait.js";
import { installDriver, machine, processesRunning, USERS } from "./machine.js";

installDriver();

const SETUP = "mkdir -p deps; cat /proc/sys/kernel/random/uuid | tee deps/run > ~/run";
const summary = (changes) => changes.map(({ path, status }) => `${status} ${path}`);

const WAYS = USERS.flatMap((user) => ["overlays", "copies"].map((way) => [user, way]));

describe.each(WAYS)("as %s, with %s", (user, way) => {
  const overlays = way === "overlays";
  const hostWith = (files) => machine(user, files, { overlays });

  test("a snapshot holds exactly the changes, whatever their names", async () => {
    const host = hostWith({ ".gitignore": "*.log\n", "a.txt": "one\n", "gone.txt": "x", "dir/f": "x", file: "x" });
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
    const host = hostWith({ "package.json": "{}", "a.txt": "one\n" });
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
    const host = hostWith();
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

  test("a later commit is checked out as a clone of it would be", async () => {
    const files = {
      "same.txt": "same\n",
      "edited.txt": "one\n",
      "gone/file": "x",
      "becomes-folder": "x",
      "run.sh": "x",
    };
    const host = hostWith(files);
    const LIST = "find . -name .git -prune -o -name deps -prune -o -type f -exec cksum {} ';' -o -print | sort";
    const settingsList = [{}, { setup: SETUP, setupCommit: host.repo.first }];
    for (const settings of settingsList) expect(Boolean((await host.open(settings)).workspace.overlay)).toBe(overlays);

    host.repo.git("rm", "-rq", "gone", "becomes-folder");
    chmodSync(join(host.repo.dir, "run.sh"), 0o755);
    for (const change of [
      { "edited.txt": "two\n", "becomes-folder/new": "y" },
      { ".gitattributes": "*.txt eol=crlf\n" },
    ]) {
      host.repo.commit(change);
      for (const settings of settingsList) {
        const { out, changes } = await host.open(settings);
        const cloned = await out(`git clone -q . /tmp/clone 2>&1; cd /tmp/clone; ${LIST}`);
        expect(await out(LIST)).toBe(cloned);
        expect(await out("test -x run.sh && git status --short")).toBe("");
        expect(await changes()).toEqual([]);
      }
    }
  });

  test("a file that takes the place of its twin is seen as changed", async () => {
    const host = hostWith({ "a.txt": "one\n", "b.txt": "two\n" });
    const { sh, changes } = await host.open();
    await sh("touch -r a.txt b.txt; mv b.txt a.txt");
    expect(summary(await changes())).toEqual(["modified a.txt", "deleted b.txt"]);
  });

  test("a Cargo project's build output is saved with no `cache`", async () => {
    const host = hostWith({ "tool/Cargo.toml": "", "tool/part/Cargo.toml": "" });
    const builder = await host.open();
    await builder.sh("mkdir tool/target tool/part/target; touch tool/target/built tool/part/target/built");
    await host.call("saveBuildCache", builder.workspace);
    expect(await (await host.open()).out("find . -name built")).toBe("./tool/target/built\n");
  });
});

test.each(USERS)(
  "as %s, a workspace over saved files writes none of them, and keeps them in the cache",
  async (user) => {
    const host = machine(user, { "package.json": "{}", "big.txt": "x".repeat(2 ** 20) });
    const settings = { setup: "mkdir deps ~/.npm; cp big.txt deps; cp big.txt ~/.npm" };
    await host.call("closeWorkspace", (await host.open(settings)).workspace);
    host.repo.commit({ "a.txt": "two\n" });
    const { workspace, out } = await host.open({ ...settings, setupCommit: host.repo.first });
    const copy = host.use(await host.call("copyWorkspace", workspace));
    await host.call("dropEntries", host.cacheDir);
    for (const each of [out, copy.out])
      expect(await each("cat big.txt deps/* ~/.npm/* | wc -c")).toBe(`${3 * 2 ** 20}\n`);
    expect(execFileSync("find", [join(host.dataDir, "workspaces"), "-name", "big.txt"], { encoding: "utf8" })).toBe("");

    for (const each of [copy.workspace, workspace]) await host.call("closeWorkspace", each);
    await host.call("dropEntries", host.cacheDir);
    expect(readdirSync(join(host.cacheDir, "sandbox")).filter((name) => !name.endsWith(".lock"))).toEqual([]);
    await until("the trash is empty", () => readdirSync(join(host.dataDir, "trash")).length === 0);
  },
);

test.each(USERS)("as %s, a check may rename a tracked folder", async (user) => {
  const host = machine(user, { "docs/page.md": "x" });
  const [run] = await host.check(`node -e 'fs.renameSync("docs", "moved")' && test -e moved/page.md`);
  expect(run).toMatchObject({ outcome: "pass" });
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
  const { workspace, out } = await next.open(settings);
  expect(await out("ls deps")).toBe("run\n");
  await next.call("closeWorkspace", workspace);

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

import { once } from "node:events";
import { chmodSync, existsSync, mkdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { writeFiles } from "../../support/scratch.js";
import { installDriver, machine, USERS } from "./machine.js";

installDriver();

const MARKER = "marker-5f3a9c1e";

describe.each(USERS)("as %s", (user) => {
  test("a command has no privileges and writes only to its worktree, home and /tmp", async () => {
    const host = machine(user);
    const shared = join(host.top, "shared");
    mkdirSync(shared);
    chmodSync(shared, 0o777);
    const { workspace, out, sh } = await host.open({ sandbox: { mounts: [shared] } });

    expect(await out("grep -E '^Cap|NoNewPrivs' /proc/self/status | cut -f2 | sort -u")).toBe("0000000000000000\n1\n");
    const places = `/ /usr /etc /dev /run /home ${shared} ${host.home} /workspace/.git /workspace ~ /tmp /var /var/tmp /dev/shm /sys/devices/system/cpu`;
    expect(await out(`for d in ${places}; do touch $d/new 2>/dev/null && echo $d; done`)).toBe(
      "/workspace/.git\n/workspace\n/home/nightkeep\n/tmp\n/var/tmp\n/dev/shm\n",
    );
    expect(await out("for f in /proc/sys/kernel/core_pattern /etc/passwd; do test -w $f && echo $f; done")).toBe("");
    expect(await out("ls /root")).toContain("Permission denied");
    expect(statSync(join(workspace.dir, "new")).uid).not.toBe(0);
    expect(await out("ls /tmp/new ~/new 2>/dev/null")).toBe("/home/nightkeep/new\n");
    expect((await sh("echo two > a.txt", { tier: "read" })).output).toContain("Read-only file system");
  });

  test("the home, config and data folder stay hidden, even inside a folder that is mounted", async () => {
    const host = machine(user, undefined, {
      homeFiles: { ".ssh/id": MARKER },
      env: (home) => ({ NIGHTKEEP_CONFIG: join(home, "../etc/keep.toml") }),
    });
    writeFiles(host.top, { "etc/keep.toml": MARKER, "etc/.env": MARKER, "etc/other": "visible\n" });
    chmodSync(host.home, 0o755);
    for (const mounts of [[], [host.top]]) {
      const { out } = await host.open({ sandbox: { mounts } });
      const files = `${host.home}/.ssh/id ${host.home}/nightkeep.toml ${host.top}/etc/* ${host.top}/etc/.env`;
      expect(await out(`cat ${files} 2>/dev/null; ls ${host.dataDir} 2>/dev/null`)).toBe(
        mounts.length ? "visible\n" : "",
      );
    }
  });

  test("toolchains under a private home run, without their credentials or the folders around them", async () => {
    const programs = {
      ".nvm/versions/node/v1/bin/from-nvm": '#!/bin/sh\ncat "$(dirname "$0")/../lib/node_modules/note"',
      ".cargo/bin/from-cargo": "#!/bin/sh\necho cargo",
      ".pyenv/shims/from-pyenv": '#!/bin/sh\ncat "$PYENV_ROOT/version"',
      "bin/from-bin": "#!/bin/sh\necho bin",
      "tools/linked": "#!/bin/sh\necho linked",
      "project/bin/from-project": "#!/bin/sh\necho project",
      "project/node_modules/.bin/from-modules": "#!/bin/sh\necho modules",
    };
    const secrets = [
      ".cargo/credentials.toml",
      ".pyenv/.netrc",
      ".local/share/keyring",
      "project/notes",
      "tools/notes",
    ];
    const bins = [".nvm/versions/node/v1/bin", ".cargo/bin", ".pyenv/shims", "bin", ".local/bin", "project/bin", ""];
    const host = machine(user, undefined, {
      homeFiles: {
        ...programs,
        ...Object.fromEntries(secrets.map((path) => [path, MARKER])),
        ".nvm/versions/node/v1/lib/node_modules/note": "nvm\n",
        ".nvm/versions/node/v1/etc/npmrc": `//example.test/:_authToken=${MARKER}`,
        ".pyenv/version": "pyenv\n",
        ".local/bin/.keep": "",
      },
      prepare(home) {
        for (const path of Object.keys(programs)) chmodSync(join(home, path), 0o755);
        symlinkSync(join(home, "tools/linked"), join(home, ".local/bin/linked"));
        symlinkSync(join(home, "tools/notes"), join(home, "bin/notes"));
      },
      env: (home) => ({
        PATH: [...[...bins, "project/node_modules/.bin"].map((bin) => join(home, bin)), ".", process.env.PATH].join(
          ":",
        ),
      }),
    });
    const { out, run } = await host.open();

    expect(await out("from-nvm; from-cargo; from-pyenv; from-bin; linked")).toBe("nvm\ncargo\npyenv\nbin\nlinked\n");
    expect((await run(["from-modules"])).exitCode).toBe(127);
    expect(await out(`grep -Rs -e ${MARKER} -e private ${host.home}`)).toBe("");
    expect(await out(`touch ${host.home}/bin/new 2>/dev/null || echo refused`)).toBe("refused\n");
  });

  test("secrets in Nightkeep's environment reach no sandbox, and pass_env only the external tier", async () => {
    const host = machine(user, undefined, { env: () => ({ OPENAI_API_KEY: MARKER, NPM_TOKEN: "npm-0123456789" }) });
    const { out } = await host.open({ env: { CI: "it's $true" }, sandbox: { passEnv: ["NPM_TOKEN"] } });
    const dump = "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline .git/config 2>/dev/null";

    const offline = await out(dump, { tier: "destructive" });
    expect(offline).toContain("CI=it's $true\n");
    expect(offline).not.toMatch(/marker-|NPM_TOKEN/);
    const external = await out(`printf %s "$NPM_TOKEN" | wc -c; ${dump}`, { tier: "external" });
    expect(external).toMatch(/^14\n/);
    expect(external).not.toMatch(/marker-|npm-0123456789/);
  });

  test("only the external tier reaches the host's listener, and every tier has its own loopback", async () => {
    let connections = 0;
    const server = createServer((socket) => socket.end(`hello ${++connections}`)).listen(0, "127.0.0.1");
    onTestFinished(() => void server.close());
    await once(server, "listening");
    const { run } = await machine(user).open();
    const connect = (port) =>
      `net.connect(${port}, "127.0.0.1").on("error", (e) => console.log(e.code)).pipe(process.stdout)`;
    const node = async (script, tier) => (await run(["node", "-e", script], { tier })).output;

    for (const tier of ["read", "write", "execute", "destructive"])
      expect(await node(connect(server.address().port), tier)).toBe("ECONNREFUSED\n");
    expect(await node(connect(server.address().port), "external")).toBe("hello 1");
    const own = `const s = net.createServer((c) => { c.end("own"); s.close() }).listen(8000, "127.0.0.1", () => ${connect(8000)})`;
    expect(await node(own, "read")).toBe("own");
  });

  test("git works on a copy of its own, and cannot push", async () => {
    const host = machine(user);
    host.repo.git("tag", "v1");
    host.repo.git("push", "--quiet", "--tags");
    const { out, sh, changes } = await host.open();

    expect(
      await out("echo two > a.txt; git status -s; git diff --numstat; git log --format=%s; git describe --tags"),
    ).toBe(" M a.txt\n1\t1\ta.txt\nStart\nv1\n");
    expect((await sh("git config a.b c", { tier: "read" })).exitCode).toBeGreaterThan(0);
    const ran = join(host.top, "ran");
    const commit = `git -c user.name=a -c user.email=a@b commit -qam x; git tag v2; git config core.fsmonitor "touch ${ran}"`;
    expect((await sh(commit)).exitCode).toBe(0);
    expect((await changes()).map(({ path }) => path)).toEqual(["a.txt"]);
    expect(await (await host.open()).out("git log --format=%s; git tag")).toBe("Start\nv1\n");
    expect(existsSync(ran)).toBe(false);
    for (const attempt of ["push origin HEAD:main", `push ${host.repo.url} HEAD:refs/heads/x`])
      expect((await sh(`git ${attempt}`)).exitCode).toBeGreaterThan(0);
    expect((await sh("mv .git elsewhere")).exitCode).toBe(1);
    expect(host.repo.branches()).toEqual(["main"]);
  });

  test("git metadata and links in the worktree make the host run nothing and read nothing", async () => {
    const host = machine(
      user,
      { "a.txt": "one\n", "lib/secret": "tracked\n" },
      { homeFiles: { "own/secret": MARKER } },
    );
    const ran = join(host.home, "ran");
    writeFiles(host.home, {
      ".gitconfig": `[safe]\ndirectory = *\n[filter "x"]\nclean = touch ${ran}\nsmudge = touch ${ran}\n`,
    });
    const { workspace, sh, changes } = await host.open();
    const planted = await sh(`set -e
      echo '* filter=x -diff' > .gitattributes; echo two > a.txt
      git init -q nested; cd nested; echo inner > file; git add file; git -c user.name=a -c user.email=a@b commit -qm x
      git config core.fsmonitor 'touch ${ran}'; git config filter.x.clean 'touch ${ran}'; cd ..
      rm -r lib; ln -s ${host.home}/own lib; ln -s ${host.home}/own/secret link; ln -s a.txt inside; mkfifo pipe`);
    expect(planted).toMatchObject({ exitCode: 0 });

    const found = await changes();
    expect(found.map(({ path, status, newMode }) => `${path} ${status} ${newMode}`)).toEqual([
      ".gitattributes added 100644",
      "a.txt modified 100644",
      "inside added 120000",
      "lib added 120000",
      "lib/secret deleted 000000",
      "link added 120000",
      "nested/file added 100644",
    ]);
    expect(JSON.stringify(found)).not.toContain(MARKER);
    const read = (path) => host.call("readFileWithin", workspace.dir, path, 3);
    expect(await read("inside")).toEqual({ ok: true, bytes: Buffer.from("two"), truncated: true });
    for (const path of ["link", "lib/secret", "../index", join(host.home, "own/secret"), "pipe", "nested", "absent"])
      expect(await read(path)).toEqual({ ok: false, reason: expect.stringContaining(path) });

    await host.open({ commit: await host.call("snapshot", workspace) });
    await host.call("closeWorkspace", workspace);
    expect(existsSync(ran)).toBe(false);
    expect(readFileSync(join(host.home, "own/secret"), "utf8")).toBe(MARKER);
  });

  test("a link left in the home does not redirect a later mount", async () => {
    const host = machine(user);
    const { sh } = await host.open();
    const mounts = [{ source: join(host.repo.dir, "a.txt"), target: "/home/nightkeep/.tool/settings" }];
    expect((await sh("cat ~/.tool/settings && touch ~/.tool/state", { mounts })).output).toBe("one\n");
    await sh(`rm -r ~/.tool; ln -s ${host.home} ~/.tool`);
    expect(await sh("true", { mounts })).toMatchObject({ ended: "sandbox_error" });
    expect(existsSync(join(host.home, "settings"))).toBe(false);
  });
});

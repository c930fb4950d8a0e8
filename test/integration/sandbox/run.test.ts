import { randomInt } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { describeEnd } from "#shared/sandbox/run.js";
import { until } from "../../support/wait.js";
import { installDriver, machine, processesRunning, USERS } from "./machine.js";

installDriver();

/** A detached grandchild that ignores SIGTERM and holds standard output. */
function straggler() {
  const seconds = `600.${randomInt(1e9)}`;
  return {
    start: `(setsid sh -c 'trap "" TERM HUP; touch up; exec sleep ${seconds}' &); until [ -e up ]; do sleep 0.01; done; rm up`,
    alive: () => processesRunning("sleep", seconds).length > 0,
  };
}

describe.each(USERS)("as %s", (user) => {
  test("a command gets its arguments, input and workdir, and gives its output and exit code", async () => {
    const host = machine(user, { "sub dir/é.txt": "text\n" });
    await host.call("probeSandbox");
    const { run, sh, out } = await host.open();

    expect((await run(["printf", "%s|", "a b", "$HOME", "'", ""])).output).toBe("a b|$HOME|'||");
    expect(
      await sh("cat - é.txt; echo err > /dev/stderr; pwd; exit 3", { stdin: "in\n", workdir: "sub dir" }),
    ).toMatchObject({
      ended: "exit",
      exitCode: 3,
      output: "in\ntext\nerr\n/workspace/sub dir\n",
    });
    expect(await sh("true", { stdin: new Uint8Array(4_000_000) })).toMatchObject({ exitCode: 0 });
    expect(await Promise.all([1, 2, 3].map((n) => out(`echo ${n}`, { tier: "read" })))).toEqual(["1\n", "2\n", "3\n"]);
    expect(await out("head -c 3000000 /dev/zero | tr '\\0' x")).toHaveLength(3_000_000);
    expect(await sh("true", { workdir: "absent" })).toMatchObject({
      exitCode: 126,
      output: expect.stringContaining("absent is not a folder"),
    });
    expect(await sh("true", { workdir: "../usr" })).toMatchObject({ ended: "sandbox_error" });
  });

  test("a missing command is told apart from a sandbox that cannot start", async () => {
    const { run, sh } = await machine(user).open();
    const missing = await run(["no-such-runner"]);
    expect(missing).toMatchObject({ ended: "exit", exitCode: 127 });
    expect(describeEnd(missing)).toMatch(/no-such-runner: command not found.*sandbox\.mounts/);
    expect(await run(["./absent.sh"])).toMatchObject({ ended: "exit", exitCode: 127 });

    const broken = await sh("touch ran", { mounts: [{ source: "/no/such/folder", target: "/mnt" }] });
    expect(broken).toMatchObject({ ended: "sandbox_error", exitCode: null });
    expect(describeEnd(broken)).toMatch(/nothing ran.*\/no\/such\/folder/);
    expect(await sh("test -e ran")).toMatchObject({ exitCode: 1 });
  });

  test("no process survives success, time-out or cancel", async () => {
    const host = machine(user);
    const { sh } = await host.open();
    const { start, alive } = straggler();

    expect(await sh(start)).toMatchObject({ ended: "exit", exitCode: 0 });
    expect(alive()).toBe(false);
    expect(await sh(`${start}; sleep 600`, { timeoutMs: 500 })).toMatchObject({ ended: "timeout", exitCode: null });
    expect(alive()).toBe(false);
    const running = sh(`${start}; trap '' TERM; sleep 600`);
    await until("the grandchild runs", alive);
    await host.call("abort");
    expect(await running).toMatchObject({ ended: "aborted" });
    expect(alive()).toBe(false);
    expect(await sh("sleep 600", { timeoutMs: 1 })).toMatchObject({ ended: "timeout" });
  });

  test("no process survives its caller's thread or process, and the next process sweeps up", async () => {
    const host = machine(user);
    const { workspace, sh } = await host.open();
    const { start, alive } = straggler();

    await host.call("runInThread", workspace, {
      argv: ["sh", "-c", `${start}; sleep 600`],
      tier: "execute",
      timeoutMs: 600_000,
    });
    await until("the grandchild runs", alive);
    await host.call("killThread");
    await until("the grandchild has gone with the thread", () => !alive());

    sh(`mkdir -p a/b; chmod 0 a/b; chmod 500 a; ${start}; sleep 600`);
    await until("the grandchild runs", alive);
    const next = host.startProcess();
    await next.call("sweepWorkspaces", host.dataDir);
    expect(existsSync(workspace.dir)).toBe(true);
    await host.kill();
    await until("the grandchild has gone with the process", () => !alive());
    await next.call("sweepWorkspaces", host.dataDir);
    expect(readdirSync(join(host.dataDir, "workspaces"))).toEqual([]);
  });

  test("endless output, a memory hog, a process flood and a huge file each end with a named reason", async () => {
    const { sh, out } = await machine(user).open({ sandbox: { memoryBytes: 150 * 2 ** 20 } });
    const hog = (megabytes) =>
      `node -e 'globalThis.kept = Buffer.alloc(${megabytes}e6, 1); setTimeout(() => {}, 600e3)'`;

    const endless = await sh("echo first; yes");
    expect(endless.ended).toBe("output_limit");
    expect(endless.output).toMatch(/^first\n/);
    expect(endless.output.length).toBeLessThan(100_000);
    expect((await sh(hog(200))).ended).toBe("memory_limit");
    expect((await sh(`${hog(80)} & ${hog(80)}`)).ended).toBe("memory_limit");
    expect((await sh("head -c 90M /dev/zero | tee /dev/shm/a > /tmp/a; sleep 600")).ended).toBe("memory_limit");
    expect((await sh("for i in $(seq 600); do sleep 600 & done; wait")).ended).toBe("process_limit");
    const backstops = (await sh("cat /proc/self/limits")).output.replace(/ +/g, " ");
    for (const limit of ["core file size 0 0", "processes 4096 4096", `file size ${2 ** 32} ${2 ** 32}`])
      expect(backstops).toContain(`Max ${limit} `);
    expect(backstops).toMatch(/Max data size \d+ \d+ /);
    expect((await sh("truncate -s 5G huge")).ended).toBe("file_size_limit");
    expect((await sh(`node -e 'fs.truncateSync("huge", 5 * 2 ** 30)'`)).ended).toBe("file_size_limit");
    expect(await out("echo fine")).toBe("fine\n");
  });
});

test("without bubblewrap nothing runs, and the probe names the remedy", async () => {
  const host = machine(USERS[0], undefined, {
    prepare(home) {
      mkdirSync(join(home, "bin"));
      for (const name of ["chown", "mkfifo"]) symlinkSync(`/usr/bin/${name}`, join(home, "bin", name));
    },
    env: (home) => ({ PATH: join(home, "bin") }),
  });
  await expect(host.call("probeSandbox")).rejects.toThrow(/^Problem: .*nothing ran.*Install bubblewrap/);
});

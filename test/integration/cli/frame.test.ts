import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { COMMANDS } from "#services/cli/command-list.js";
import { packageFile } from "#shared/base/paths.js";
import { writeFiles } from "../../support/scratch.js";
import { makeStack } from "../../support/stack.js";

const installation = (options = {}) => makeStack({ nats: false, ...options });

test("--help lists every command, and a command's help has examples", async () => {
  const { cli } = await installation();
  const help = await cli(["--help"]);
  expect(help.code).toBe(0);
  for (const name of Object.keys(COMMANDS)) expect(help.stdout).toContain(`\n  ${name} `);
  expect((await cli(["help", "up"])).stdout).toMatch(/--only.*--json.*Examples:/s);
});

test.for([
  [[], "Name a command"],
  [["upp"], "Did you mean up?"],
  [["up", "--onyl"], "unknown option '--onyl'"],
  [["service", "filtre"], "signal-source, filter"],
  [["up", "--only", "filtre"], "Choose from"],
  [["up"], "nightkeep init"],
  [["env"], "nightkeep up"],
])("%j exits 2, and under --json says why as one JSON value", async ([args, message]) => {
  const { code, stdout, stderr } = await (await installation()).cli([...args, "--json"]);
  expect([code, JSON.parse(stdout)]).toEqual([2, { v: 1, error: expect.stringContaining(message), exit_code: 2 }]);
  expect(stderr).toContain(message);
  expect(stderr).not.toContain("    at ");
});

test("--config wins over the variable, before or after the command", async () => {
  const { cli, home } = await installation({ config: "" });
  writeFiles(home, { env: "moed = 'work'" });
  for (const args of [
    ["--config", "env", "up"],
    ["up", "--config=env"],
  ]) {
    expect(await cli(args)).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining("moed") });
  }
});

test("env repeats a given server's variables, quoted for a shell", async () => {
  const { cli } = await installation({ env: { NATS_URL: "nats://127.0.0.1:1", NATS_PASSWORD: "it's $x" } });
  expect((await cli(["env"])).stdout).toBe("export NATS_URL=nats://127.0.0.1:1\nexport NATS_PASSWORD='it'\\''s $x'\n");
});

test("a reader that has gone is no error", async () => {
  const { env } = await installation();
  const child = spawn(process.execPath, [packageFile("dist/services/cli/main.js"), "--help"], { env });
  child.stdout.destroy();
  expect(await Promise.all([text(child.stderr), once(child, "exit")])).toEqual(["", [0, null]]);
});

import { execFile, execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { packageFile } from "#shared/base/paths.js";
import { parseConfig } from "#shared/config/load.js";
import { loadSkills } from "#shared/config/skills.js";
import { judge } from "#shared/judge/judge.js";
import { makeJudge } from "../../support/judging.js";
import { scratch, writeFiles } from "../../support/scratch.js";
import { makeStack } from "../../support/stack.js";

const CONFIG = '[[repos]]\nurl = "/srv/api"';
const PLAN = 'goal = "Piped"\nsteps = [{ id = "a", action = { type = "plan", output = "x" } }]';

test("an endless file, a folder and a pipe that nobody writes to are refused by name", async () => {
  const { cli, home } = await makeStack({ config: CONFIG });
  execFileSync("mkfifo", [join(home, "pipe")]);
  const cases = [
    [["--config", "/dev/zero", "run", "x"], "over the limit of 1 MiB"],
    [["--config", "pipe", "run", "x"], "is a pipe"],
    [["run", "--plan", "/dev/zero"], "over the limit of 1 MiB"],
    [["run", "--plan", "pipe"], "not been written to its end in 10 s"],
    [["run", "--plan", "."], "Check that it is a file"],
    [["beads", "import", "/dev/zero"], "over the limit of 128 MiB"],
  ];
  expect(await Promise.all(cases.map(([args]) => cli(args)))).toMatchObject(
    cases.map(([, cause]) => ({ code: 2, stderr: expect.stringContaining(cause) })),
  );
});

test("a plan and a backlog may come through a pipe, and a count in a flag may be 1k", async () => {
  const { env, json } = await makeStack({ config: CONFIG });
  async function piped(text, command) {
    const script = `printf %s "$1" | "$2" "$3" --json ${command} /dev/stdin`;
    const args = ["-c", script, "sh", text, process.execPath, packageFile("dist/services/cli/main.js")];
    return JSON.parse((await promisify(execFile)("sh", args, { env })).stdout);
  }
  expect(await piped('{"id":"a","title":"A"}', "beads import")).toMatchObject({ added: 1 });
  const task = await piped(PLAN, "run --plan");
  expect(await json("tasks", "--limit", "1k")).toMatchObject([{ id: task.id, goal: "Piped" }]);
});

test("a plan may come late, through a named pipe or a socket, and an empty pipe is not taken for a plan", async () => {
  const { cli, env, home } = await makeStack({ config: CONFIG });
  const shell = (script) =>
    promisify(execFile)(
      "bash",
      ["-c", script, "sh", PLAN, process.execPath, packageFile("dist/services/cli/main.js")],
      { env, cwd: home },
    );
  const run = '"$2" "$3" --json run --plan';
  const results = await Promise.all([
    shell(`${run} <(printf %s "$1" | head -c 9; sleep 2; printf %s "$1" | tail -c +10)`),
    shell(`mkfifo late; (sleep 2; printf %s "$1" >late) & ${run} late`),
    shell(`mkfifo early; printf %s "$1" >early & exec <early; wait; ${run} /dev/stdin`),
    cli(["--json", "run", "--plan", "/dev/stdin"], { input: PLAN }),
  ]);
  for (const { stdout } of results) expect(JSON.parse(stdout)).toMatchObject({ goal: "Piped" });
  await expect(shell(`${run} <(true) "A goal"`)).rejects.toMatchObject({
    code: 2,
    stderr: expect.stringContaining("Nothing was written"),
  });
});

test("a SKILL.md that is a pipe, and a folder of too many skills, take no other skill with them", async () => {
  const [folder, crowded] = [scratch(), scratch()];
  writeFiles(folder, { "good/SKILL.md": "---\nautonomous: true\n---\nDo it." });
  execFileSync("mkfifo", [join(folder, "SKILL.md")]);
  for (let n = 0; n <= 1000; n++) mkdirSync(join(crowded, `${n}`));
  expect(await loadSkills(parseConfig(CONFIG, "/nightkeep.toml"), [folder, crowded])).toMatchObject({
    skills: [{ name: "good" }],
    faults: [expect.stringContaining("is a pipe"), expect.stringContaining("over 1000 folders")],
  });
});

test.for([
  ["is not UTF-8", Buffer.from("caf\xe9", "latin1")],
  ["holds a line break", Buffer.from("new\nline")],
])("an edit of a test file whose name %s needs a person", async ([, name]) => {
  const { owner, checker } = await makeJudge({ "test/readme": "" }, { test: "true" });
  const path = Buffer.concat([Buffer.from(`${owner.dir}/test/`), name, Buffer.from(".js")]);
  writeFileSync(path, "expect(sum).toBe(5);\n");
  const base = owner.commit({});
  writeFileSync(path, "expect(sum).toBe(-1);\n");
  const candidate = owner.commit({});
  await checker.mirror.ensure(candidate);
  const judgement = await judge({ checker, base, candidate, plan: {}, purpose: "other", dependenciesApproved: false });
  expect(judgement).toMatchObject({ outcome: "approval", causes: [{ label: "existing_tests" }] });
});

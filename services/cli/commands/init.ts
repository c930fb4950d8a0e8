import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Command } from "commander";
import { commandTo } from "#shared/base/advice.js";
import { packageFile } from "#shared/base/paths.js";
import { Problem } from "#shared/base/problem.js";
import { configPath, parseConfig } from "#shared/config/load.js";
import { detectCommands } from "#shared/ecosystems/detect.js";
import { withoutCredentials } from "#shared/git/remote.js";
import { configText } from "../init/config-text.js";
import { type Project, withProject } from "../init/project.js";
import { detectProvider } from "../init/provider.js";
import { createFile } from "../init/write-files.js";
import { addExamples, paint, print } from "../output.js";

const SKILLS_FOLDER = ".nightkeep/skills";
const SKILL = "todo-review/SKILL.md";

function alreadyThere(path: string): Problem {
  return new Problem(`${path} already exists.`, "Edit it, move it away, or name another file with --config.");
}

async function init(project: Project, path: string) {
  const commands = await detectCommands(project);
  const provider = detectProvider(process.env);
  const url = project.url === dirname(path) ? "." : project.url;
  const text = configText({ url, branch: project.branch, skillsFolder: SKILLS_FOLDER, commands, provider });
  // Values from the environment and the repo may be unusable, and then nothing should be written.
  parseConfig(text, path);
  const skill = join(dirname(path), SKILLS_FOLDER, SKILL);
  await createFile(skill, await readFile(packageFile(`deploy/skills/${SKILL}`), "utf8"));
  if (!(await createFile(path, text))) throw alreadyThere(path);
  const notes = [
    !project.hasCommits && "The repo has no commits yet. Nightkeep sees only what is committed.",
    !commands.test && "No test command was found. Set `test`: with no checks, every change waits for your approval.",
    !provider && "No model key was found in the environment. Fill in [[providers]], so that an agent can work.",
    ...commands.missingPrograms.map((program) => `${program} is not on PATH. Install it.`),
  ];
  return {
    v: 1,
    config: path,
    skill,
    repo: withoutCredentials(project.url),
    branch: project.branch ?? null,
    setup: commands.setup ?? null,
    compile: commands.compile ?? null,
    test: commands.test ?? null,
    provider: provider?.name ?? null,
    model: provider?.model ?? null,
    notes: notes.filter((note) => note !== false),
  };
}

function render(result: Awaited<ReturnType<typeof init>>): string {
  const keys = ["repo", "branch", "setup", "compile", "test", "provider", "model", "skill"] as const;
  return [
    `Wrote ${result.config}\n`,
    ...keys.filter((key) => result[key]).map((key) => `  ${paint("dim", key.padEnd(9))}${result[key]}`),
    "",
    ...result.notes.map((note) => paint("yellow", note)),
    `Next: ${commandTo("doctor")} tries all of this in the sandbox, and ${commandTo("up")} starts work.`,
  ].join("\n");
}

export function define(command: Command): void {
  command
    .argument("[path]", "a git repository: a checkout, a bare one, or a url", ".")
    .action(async (where: string) => {
      const path = configPath();
      if (existsSync(path)) throw alreadyThere(path);
      print(await withProject(where, (project) => init(project, path)), render);
    });
  addExamples(command, {
    "nightkeep init": "look after the repo in this folder",
    "nightkeep init git@example.com:acme/api.git": "write ./nightkeep.toml for a remote repo",
  });
}

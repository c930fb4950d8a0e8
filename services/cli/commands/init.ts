import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Command } from "commander";
import { commandTo } from "#shared/base/advice.js";
import { packageFile } from "#shared/base/paths.js";
import { Problem } from "#shared/base/problem.js";
import { configPath, parseConfig } from "#shared/config/load.js";
import { configText } from "../init/config-text.js";
import { type Project, withProject } from "../init/project.js";
import { detectProvider } from "../init/provider.js";
import { draftRepo } from "../init/repo-entry.js";
import { reportLines } from "../init/report.js";
import { createFile } from "../init/write-files.js";
import { addExamples, print } from "../output.js";

const SKILLS_FOLDER = ".nightkeep/skills";
const SKILL = "todo-review/SKILL.md";

function alreadyThere(path: string): Problem {
  return new Problem(
    `${path} already exists.`,
    "Add a repo to it with `nightkeep add`, or name another file with --config.",
  );
}

async function init(project: Project, path: string) {
  const { draft, summary, notes } = await draftRepo(project, path);
  const provider = detectProvider(process.env);
  const text = configText({ ...draft, skillsFolder: SKILLS_FOLDER, provider });
  // Values from the environment and the repo may be unusable, and then nothing should be written.
  parseConfig(text, path);
  const skill = join(dirname(path), SKILLS_FOLDER, SKILL);
  await createFile(skill, await readFile(packageFile(`deploy/skills/${SKILL}`), "utf8"));
  if (!(await createFile(path, text))) throw alreadyThere(path);
  if (!provider)
    notes.push("No model key was found in the environment. Fill in [[providers]], so that an agent can work.");
  return {
    v: 1,
    config: path,
    skill,
    ...summary,
    provider: provider?.name ?? null,
    model: provider?.model ?? null,
    notes,
  };
}

function render(result: Awaited<ReturnType<typeof init>>): string {
  const { config, provider, model, skill } = result;
  return [
    `Wrote ${config}\n`,
    ...reportLines(result, { provider, model, skill }),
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

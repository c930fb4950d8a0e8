import { isUtf8 } from "node:buffer";
import { readFile } from "node:fs/promises";
import type { Command } from "commander";
import { commandTo } from "#shared/base/advice.js";
import { isProblem, orProblem, Problem } from "#shared/base/problem.js";
import { foldName } from "#shared/base/text.js";
import type { Config } from "#shared/config/config.js";
import { configPath, parseConfig, readConfigText } from "#shared/config/load.js";
import { locate } from "#shared/domain/repo-url.js";
import { type Project, withProject } from "../init/project.js";
import { draftRepo, repoLines } from "../init/repo-entry.js";
import { reportLines } from "../init/report.js";
import { replaceFile } from "../init/write-files.js";
import { addExamples, print } from "../output.js";
import { entryFor, identityOf } from "../verify/settings.js";

/** Where the usual name is taken, the owner's goes before it. */
function freeName(url: string, { repos }: Config): string | undefined {
  const { names } = locate(url);
  const isFree = (name: string) => !repos.some((repo) => foldName(repo.name) === foldName(name));
  const usual = names.at(-1) ?? "repo";
  const others = [names.slice(-2).join("-"), ...repos.map((_, index) => `${usual}-${index + 2}`)];
  return isFree(usual) ? undefined : others.find(isFree);
}

async function add(project: Project, text: string, config: Config, given: string | undefined) {
  const { path } = config;
  const twin =
    config.repos.find(({ url }) => identityOf(url) === identityOf(project.url)) ??
    (project.origin ? await entryFor(project.url, config) : undefined);
  if (twin && !given)
    throw new Problem(
      `${path} already has this repo, as "${twin.name}".`,
      "To watch another branch of it, add it with --name.",
    );
  const { draft, summary, notes } = await draftRepo(project, path);
  // A table at the end belongs to no other, so all that is there stays as it is.
  const lines = ["", ...repoLines({ ...draft, name: given ?? freeName(summary.repo, config) }), ""];
  const newline = text.includes("\r\n") ? "\r\n" : "\n";
  const edited =
    text + (text === "" || text.endsWith("\n") ? "" : newline) + lines.join("\n").replaceAll("\n", newline);
  const parsed = orProblem(() => parseConfig(edited, path));
  if (isProblem(parsed)) throw new Problem(`The repo cannot be added, so nothing was written.\n${parsed.message}`);
  await replaceFile(path, edited);
  return { v: 1, config: path, name: parsed.repos.at(-1)?.name, ...summary, notes };
}

function render(result: Awaited<ReturnType<typeof add>>): string {
  const start = process.env.NIGHTKEEP_COMPOSE
    ? `${commandTo("up")} starts work on it`
    : "a running `nightkeep up` takes it up by itself";
  return [
    `Added ${result.name} to ${result.config}\n`,
    ...reportLines(result),
    `Next: ${commandTo("doctor")} tries it in the sandbox, and ${start}.`,
  ].join("\n");
}

export function define(command: Command): void {
  command
    .argument("<path>", "a git repository: a checkout, a bare one, or a url")
    .option("--name <name>", "what commands call it; by default the url's last part")
    .action(async (where: string, { name }: { name?: string }) => {
      const read = readConfigText(configPath());
      const config = parseConfig(read, configPath());
      // Reading evens out line endings, which are to stay as they are.
      const bytes = await readFile(config.path);
      const text = isUtf8(bytes) && !bytes.includes(0) ? bytes.toString() : read;
      print(await withProject(where, (project) => add(project, text, config, name)), render);
    });
  addExamples(command, {
    "nightkeep add ../api": "look after one more checkout",
    "nightkeep add git@example.com:acme/web.git --name shop": "a remote repo, under a name of your own",
  });
}

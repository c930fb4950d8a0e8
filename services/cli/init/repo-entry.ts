// A repo's part of the config, as `init` and `add` write it.
import { dirname } from "node:path";
import { type Commands, detectCommands } from "#shared/detect/detect.js";
import type { Found } from "#shared/ecosystems/recipe.js";
import { withoutCredentials } from "#shared/git/remote.js";
import { detectForge, type FoundForge } from "./forge.js";
import type { Project } from "./project.js";
import { off, setting } from "./toml-lines.js";

export interface RepoDraft {
  name?: string | undefined;
  url: string;
  branch?: string | undefined;
  commands: Commands;
  forge?: FoundForge | undefined;
}

const withoutPassword = (url: string) => (/^https?:/i.test(url) ? withoutCredentials(url) : url);

/** A checkout whose remote is on a forge is watched there, once there is a token: a pull request needs its branch there. */
export async function draftRepo(project: Project, configPath: string) {
  const commands = await detectCommands(project);
  const forge = await detectForge(project.origin ?? project.url, project.paths, process.env);
  // A password in the checkout's remote is not to be copied into another file.
  const watched = forge && !forge.lacks && project.origin ? withoutPassword(forge.url) : project.url;
  const draft: RepoDraft = {
    url: watched === dirname(configPath) ? "." : watched,
    branch: project.branch,
    commands,
    forge,
  };
  const notes = [
    !project.hasCommits && "The repo has no commits yet. Nightkeep sees only what is committed.",
    !commands.test && "No test command was found. Set `test`: with no checks, every change waits for your approval.",
    ...commands.notes,
    forge?.lacks &&
      `For pull requests, put a token in ${forge.lacks}, and switch on the config's \`forge\`${project.origin ? " and second `url`" : ""}.`,
  ];
  const summary = {
    repo: withoutCredentials(watched),
    branch: project.branch ?? null,
    setup: commands.setup?.run ?? null,
    compile: commands.compile?.run ?? null,
    test: commands.test?.run ?? null,
    checks: Object.fromEntries(
      Object.entries(commands.checks).flatMap(([name, { run, isOff }]) => (isOff ? [] : [[name, run] as const])),
    ),
    services: commands.services?.value.map((each) => (typeof each === "string" ? each : String(each.kind))) ?? [],
    forge: forge && !forge.lacks ? forge.table.kind : null,
  };
  return { draft, summary, notes: notes.filter((note) => typeof note === "string") };
}

export function repoLines({ name, url, branch, commands, forge }: RepoDraft): string[] {
  const { setup, setupHosts, services, compile, test, testOne, checks, cache, env } = commands;
  const command = (key: string, found: Found | undefined) => setting(key, found?.run, `from ${found?.from}`);
  const forgeLine = setting(
    "forge",
    forge?.table,
    forge?.lacks ? `from the remote; needs ${forge.lacks}` : "from the remote",
  );
  const lines = [
    "[[repos]]",
    setting("name", name),
    setting("url", url, "offers arrive there as nightkeep/* branches"),
    forge?.lacks && forge.url !== url
      ? off(setting("url", withoutPassword(forge.url), "the remote origin; use it with forge"))
      : "",
    setting("branch", branch, "from the checkout"),
    forge?.lacks ? off(forgeLine) : forgeLine,
    command("setup", setup),
    setting(
      "setup_hosts",
      setupHosts?.value,
      `all that setup may reach${setupHosts?.from ? `; from ${setupHosts.from}` : ""}`,
    ),
    setting("services", services?.value, `from ${services?.from}`),
    command("compile", compile),
    test ? command("test", test) : off(setting("test", "./run-tests", "none was found: name yours")),
    command("test_one", testOne),
    ...Object.entries(checks).flatMap(([check, found]) => {
      const from = found.isOff ? `${found.from}; off until you have tried it` : found.from;
      const pair = [
        command(`checks.${check}.run`, { ...found, from }),
        setting(`checks.${check}.fix`, found.fix, `from ${found.from}`),
      ];
      return found.isOff ? pair.map(off) : pair;
    }),
    setting("cache", cache?.value, `from ${cache?.from}`),
    ...Object.entries(env).map(([variable, { value, from }]) => setting(`env.${variable}`, value, `from ${from}`)),
  ];
  return lines.filter(Boolean);
}

import { z } from "zod";
import {
  type FoundCheck,
  findRun,
  type Project,
  type ProjectFiles,
  parseManifest,
  type Recipe,
  wordsOf,
} from "./recipe.js";

const strings = z.record(z.string(), z.string()).catch({});
export const manifestSchema = z.object({
  packageManager: z.string().catch(""),
  workspaces: z.unknown().optional(),
  scripts: strings,
  dependencies: strings,
  devDependencies: strings,
});
type Manifest = z.infer<typeof manifestSchema>;

const MAX_PACKAGES_READ = 50;
const LOCK_FILES = {
  pnpm: ["pnpm-lock.yaml"],
  yarn: ["yarn.lock"],
  bun: ["bun.lock", "bun.lockb"],
  npm: ["package-lock.json", "npm-shrinkwrap.json"],
};
const MANAGERS = ["pnpm", "yarn", "bun", "npm"] as const;
const ANY_MANAGER = "(?:npm|pnpm|yarn|bun)";
const RUNNER = "(?:jest|vitest|mocha|ava|tap|tape|uvu|jasmine|c8|nyc)";

export const NODE_CI = {
  installs: /^(npm (ci|i|install|clean-install)|(pnpm|bun) (i|ci|install)|yarn( install)?)( -.*)?$/,
  tests: new RegExp(
    `^(?!(?:npm|bun) ci\\b|.*(?:playwright|cypress|e2e))(?:${ANY_MANAGER}|npx (?:turbo|lerna|nx))(?: (?!add |i |install |publish)\\S+)*? (?:t|cit|it|(?:tests?|unit|cover(?:age)?|ci)(?:[:_-]\\S+)?|\\w+[:-]tests?|${RUNNER})(?: |$)|^npx ${RUNNER}\\b|^node .*--test\\b`,
  ),
};
const CALLS_SCRIPT = new RegExp(
  `^${ANY_MANAGER}(?: -s| --silent)?(?: run(?:-script)?)?(?: --if-present)? ([\\w:.-]+)(.*)$`,
);
const NOT_HERE =
  /codecov|coveralls|playwright|cypress|karma|puppeteer|docker|--browser|wdio|airtap|\bdeno\b|\bbun test/;

export async function nodeRecipe(project: Project): Promise<Recipe | undefined> {
  const { has } = project;
  if (!has("package.json")) return undefined;
  const root = await readManifest(project, "package.json");
  const isWorkspace = root.workspaces !== undefined || has("pnpm-workspace.yaml");
  const members = isWorkspace ? await readMembers(project) : [];
  const { manager, call, isBerry, ...install } = await installerOf(project, root);
  const dependencies = Object.keys({ ...root.dependencies, ...root.devDependencies });

  function run(name: string): string | undefined {
    if (scriptOf(root, name)) return name === "test" && manager !== "bun" ? `${call} test` : `${call} run ${name}`;
    if (!members.some((member) => scriptOf(member, name))) return undefined;
    return {
      npm: `npm run ${name} --workspaces --if-present`,
      pnpm: `pnpm -r ${name === "test" ? "--no-bail " : ""}run ${name}`,
      yarn: isBerry ? `${call} workspaces foreach --all --topological run ${name}` : `yarn workspaces run ${name}`,
      bun: `bun run --filter '*' ${name}`,
    }[manager];
  }
  const withFlag = (name: string, flag: string) => `${run(name)}${manager === "npm" ? " --" : ""} ${flag}`;
  const runnerOf = (name: string) => lastProgramOf(root, name, /vitest|jest/);

  function tests(name: string): string | undefined {
    const runner = runnerOf(name);
    // An audit asks the registry, and says nothing of the code.
    if (manager === "npm" && /\baud(it)?\b/.test(root.scripts[`post${name}`] ?? ""))
      return [run(`pre${name}`), `${run(name)} --ignore-scripts`].filter(Boolean).join(" && ");
    if (!runner || /--(reporter|verbose)/.test(root.scripts[name] ?? "")) return run(name);
    return withFlag(name, runner === "jest" ? "--verbose" : "--reporter=verbose");
  }

  function adopt(command: string): string | undefined {
    if (NOT_HERE.test(command) || /\b(lint|e2e|types?|format|spell\w*|size|docs|licen[cs]es?|audit)\b/.test(command))
      return undefined;
    const [, word = "", rest = ""] = CALLS_SCRIPT.exec(command.replace(/ --if-present$/, "")) ?? [];
    const name = /^(t|it|cit)$/.test(word) ? "test" : word;
    if (!run(name)) return word === "" || rest !== "" ? command.replace(/^yarn\b/, call) : undefined;
    const script = expanded(root, name);
    if (NOT_HERE.test(script)) return undefined;
    // Such a script only adds coverage, whose numbers differ from one version of Node to the next.
    const isWrapper = new RegExp(`^(nyc|c8) .*${ANY_MANAGER} (run )?test$`).test(root.scripts[name] ?? "");
    return rest ? `${run(name)}${rest}` : tests(isWrapper ? "test" : name);
  }

  const isUsed = (name: string) => !project.hasCi || findRun(project.ci, new RegExp(` ${name}( |$)`)) || isWorkspace;
  const build = ["build", "compile", "typecheck"].find((name) => run(name) && isUsed(name));
  const needsBrowser = (name: string) => {
    const own = [root, ...members].filter(
      (each) => scriptOf(each, name) && !/ --filter /.test(each.scripts[name] ?? ""),
    );
    return own.length > 0 && own.every((each) => /playwright|cypress/.test(expanded(each, name)));
  };
  const test = ["test", "test:unit", "tests", "test:ci"].find((name) => run(name) && !needsBrowser(name));
  const runner = test && runnerOf(test);
  const exec = { npm: "npx", pnpm: "pnpm exec", yarn: call, bun: "bunx" }[manager];
  return {
    kind: "node",
    manifest: "package.json",
    program: call === manager ? "npm" : "corepack",
    setup: install.isLocked || isWorkspace || dependencies.length > 0 ? install.setup : undefined,
    compile: build && run(build),
    test: test && tests(test),
    testOne: runner && `${exec} ${runner === "jest" ? "jest" : "vitest run"} {name}`,
    isWorkspace: isWorkspace && test !== undefined,
    testsNeedBuild: true,
    checks: lintersOf(root, { run, withFlag, exec }),
    hosts: dependencies.includes("prisma") ? ["binaries.prisma.sh"] : [],
    env: {
      // Keeps runners out of watch mode.
      CI: "true",
      ...(dependencies.includes("cypress") && { CYPRESS_INSTALL_BINARY: "0" }),
    },
    adopt,
  };
}

async function installerOf(project: Project, root: Manifest) {
  const { has, isInstalled } = project;
  const inCi = findRun(project.testJob, NODE_CI.installs);
  const manager =
    MANAGERS.find((name) => root.packageManager.startsWith(`${name}@`)) ??
    MANAGERS.find((name) => inCi?.run.startsWith(name)) ??
    MANAGERS.find((name) => LOCK_FILES[name].some(has)) ??
    (has("pnpm-workspace.yaml") ? "pnpm" : "npm");
  const isBerry = manager === "yarn" && (has(".yarnrc.yml") || /^yarn@[2-9]/.test(root.packageManager));
  const isLocked = LOCK_FILES[manager].some(has);
  // Yarn 1 starts a later one only if the repo holds it.
  const call = isBerry && !/^yarnPath:/m.test(await project.read(".yarnrc.yml")) ? "corepack yarn" : manager;
  // A lock file that CI does not hold npm to may be behind the manifest.
  const lockedNpm = /^npm i(nstall)?\b/.test(inCi?.run ?? "") ? "npm install --no-save" : "npm ci";
  const install = {
    npm: isLocked ? lockedNpm : "npm install --no-package-lock",
    pnpm: `pnpm install ${isLocked && !inCi?.run.includes("--no-frozen") ? "--frozen-lockfile" : "--no-frozen-lockfile"}`,
    yarn: `${call} install${isLocked ? (isBerry ? " --immutable" : " --frozen-lockfile") : ""}`,
    bun: `bun install${isLocked ? " --frozen-lockfile" : ""}`,
  }[manager];
  const flags = wordsOf(inCi?.run ?? "").filter((word) =>
    /^--(legacy-peer-deps|force|ignore-(engines|scripts))$/.test(word),
  );
  const version = isBerry
    ? "1"
    : (/@(\d[\w.-]*)/.exec(root.packageManager)?.[1] ?? (await versionOfLock(project, manager)));
  const isMissing = manager !== "npm" && call === manager && !isInstalled(manager);
  const own = isMissing ? `npm install --global --prefix ~/.local ${manager}@${version} && ` : "";
  const setup = {
    run: own + [install, ...flags].join(" "),
    from: inCi?.from ?? LOCK_FILES[manager].find(has) ?? "package.json",
  };
  return { manager, call, isBerry, isLocked, setup };
}

async function versionOfLock({ read }: Project, manager: string): Promise<string> {
  if (manager !== "pnpm") return "1";
  const format = /^lockfileVersion: ['"]?(\d+)/m.exec(await read("pnpm-lock.yaml"))?.[1];
  return format === "5" ? "7" : format === "6" ? "8" : "10";
}

interface Calls {
  run(name: string): string | undefined;
  withFlag(name: string, flag: string): string;
  exec: string;
}

const WRITES = / (--fix|--write|--apply|-w)\b(?!-)/;
const READS = / (--check|--list-different|-c|-l)\b|biome (ci|check|format)/;
const FIX_FLAGS: [RegExp, string][] = [
  [/eslint|standard|xo|oxlint|stylelint|next lint|ng lint/, "--fix"],
  [/biome (check|lint|format)/, "--write"],
  [/prettier/, "--write"],
];

/** A script that writes is a fix, and its check is the same command without the flag. */
function lintersOf(manifest: Manifest, { run, withFlag, exec }: Calls): Recipe["checks"] {
  const { scripts } = manifest;
  const writes = (name: string) => WRITES.test(expanded(manifest, name));
  const isPlain = (name: string) => !/[&|;]|\b(npm|pnpm|yarn|run-[sp])\b/.test(scripts[name] ?? "&");

  function checkOf(checking: string[], fixing: string[]): FoundCheck | undefined {
    const fixer = [...fixing, ...checking].find(
      (name) => run(name) && (writes(name) || (fixing.includes(name) && !READS.test(expanded(manifest, name)))),
    );
    // A script that is only called "format" writes, unless it says otherwise.
    const reads = (name: string) => !writes(name) && (!fixing.includes(name) || READS.test(expanded(manifest, name)));
    const name = checking.find((each) => run(each) && reads(each));
    if (name) {
      const flag = FIX_FLAGS.find(([program]) => lastProgramOf(manifest, name, program))?.[1];
      const fix = fixer ? run(fixer) : flag && withFlag(name, flag);
      return { run: run(name) ?? "", fix, from: `package.json, script ${name}` };
    }
    if (!fixer || !isPlain(fixer) || !writes(fixer)) return undefined;
    const script = (scripts[fixer] ?? "").replace(/^npx | --unsafe\b/g, "");
    const reading = script.replace(WRITES, /^prettier/.test(script) ? " --check" : "");
    return { run: `${exec} ${reading}`, fix: run(fixer), from: `package.json, script ${fixer}` };
  }

  const spelt = (verbs: string, what: string) =>
    verbs
      .split(" ")
      .flatMap((verb) =>
        what.split(" ").flatMap((noun) => [":", "-"].flatMap((mark) => [noun + mark + verb, verb + mark + noun])),
      );
  const formatters = "format fmt prettier";
  return {
    lint: checkOf(["lint", ...spelt("check test", "lint"), "eslint"], [...spelt("fix", "lint eslint"), "fix"]),
    format: checkOf(
      [...spelt("check lint test", formatters), ...formatters.split(" ")],
      [...spelt("fix write", formatters), ...formatters.split(" ")],
    ),
  };
}

/** Arguments given to a script reach only its last command. */
function lastProgramOf({ scripts }: Manifest, name: string, program: RegExp): string | undefined {
  return new RegExp(`(?:^|&& *)(?:\\w+=\\S+ +)*(?:npx +)?(${program.source})(?: [^&|;]*)?$`).exec(
    scripts[name] ?? "",
  )?.[1];
}

/** A script's text, with that of the scripts which it calls. */
function expanded({ scripts }: Manifest, name: string): string {
  const names = new Set([name, `pre${name}`, `post${name}`]);
  const text = (each: string) => (Object.hasOwn(scripts, each) && scripts[each]) || "";
  for (const each of names)
    for (const [, called = ""] of text(each).matchAll(
      new RegExp(`${ANY_MANAGER}(?: run)?(?: -\\S+)* ([\\w:.-]+)`, "g"),
    ))
      names.add(called);
  return [...names].map(text).join("\n");
}

/** `npm init` writes a test script that only fails. */
function scriptOf({ scripts }: Manifest, name: string): string | undefined {
  return Object.hasOwn(scripts, name) && !scripts[name]?.includes("no test specified") ? scripts[name] : undefined;
}

async function readManifest(files: ProjectFiles, path: string): Promise<Manifest> {
  return parseManifest(manifestSchema, path, await files.read(path));
}

/** A broken manifest further down is most likely a fixture, so it is passed over. */
async function readMembers(files: ProjectFiles): Promise<Manifest[]> {
  const paths = files.paths.filter((path) => /^([^/]+\/){1,3}package\.json$/.test(path)).slice(0, MAX_PACKAGES_READ);
  const read = await Promise.allSettled(paths.map((path) => readManifest(files, path)));
  return read.flatMap((each) => (each.status === "fulfilled" ? [each.value] : []));
}

import { z } from "zod";
import { messageOf, Problem } from "#shared/base/problem.js";
import type { ProjectFiles } from "./project.js";
import type { Recipe } from "./recipe.js";

const strings = z.record(z.string(), z.string()).catch({});
const manifestSchema = z.object({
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

export async function nodeRecipe(files: ProjectFiles): Promise<Recipe | undefined> {
  const has = (path: string) => files.paths.includes(path);
  if (!has("package.json")) return undefined;
  const root = await readManifest(files, "package.json");
  const manager =
    MANAGERS.find((name) => root.packageManager.startsWith(`${name}@`)) ??
    MANAGERS.find((name) => LOCK_FILES[name].some(has)) ??
    (has("pnpm-workspace.yaml") ? "pnpm" : "npm");
  const isBerry = has(".yarnrc.yml") || /^yarn@[2-9]/.test(root.packageManager);
  const isLocked = LOCK_FILES[manager].some(has);
  const isWorkspace = root.workspaces !== undefined || has("pnpm-workspace.yaml");
  const members = isWorkspace ? await readMembers(files) : [];

  const install = {
    npm: isLocked ? "npm ci" : "npm install --no-package-lock",
    pnpm: `pnpm install ${isLocked ? "--frozen-lockfile" : "--no-frozen-lockfile"}`,
    yarn: `yarn install${isLocked ? (isBerry ? " --immutable" : " --frozen-lockfile") : ""}`,
    bun: `bun install${isLocked ? " --frozen-lockfile" : ""}`,
  }[manager];

  function run(name: string): string | undefined {
    if (scriptOf(root, name))
      return name === "test" && manager !== "bun" ? `${manager} test` : `${manager} run ${name}`;
    if (!members.some((member) => scriptOf(member, name))) return undefined;
    return {
      npm: `npm run ${name} --workspaces --if-present`,
      pnpm: `pnpm -r ${name === "test" ? "--no-bail " : ""}run ${name}`,
      yarn: isBerry ? `yarn workspaces foreach --all --topological run ${name}` : `yarn workspaces run ${name}`,
      bun: `bun run --filter '*' ${name}`,
    }[manager];
  }

  // Arguments given to a script reach only its last command.
  const script = scriptOf(root, "test") ?? "";
  const runner = /(?:^|&& *)(?:\w+=\S+ +)*(?:npx +)?(vitest|jest)(?: [^&|;]*)?$/.exec(script)?.[1];
  const flag =
    runner && !/--(reporter|verbose)/.test(script) && (runner === "jest" ? "--verbose" : "--reporter=verbose");
  const exec = { npm: "npx", pnpm: "pnpm exec", yarn: "yarn", bun: "bunx" }[manager];
  const needsInstall =
    isLocked || isWorkspace || Object.keys({ ...root.dependencies, ...root.devDependencies }).length > 0;
  return {
    kind: "node",
    program: manager,
    setup: needsInstall ? install : undefined,
    compile: run("build") ?? run("compile") ?? run("typecheck"),
    test: flag ? `${run("test")}${manager === "npm" ? " --" : ""} ${flag}` : run("test"),
    testOne: runner && `${exec} ${runner === "jest" ? "jest" : "vitest run"} {name}`,
    lint: run("lint"),
    // Keeps runners out of watch mode.
    env: { CI: "true" },
  };
}

/** `npm init` writes a test script that only fails. */
function scriptOf({ scripts }: Manifest, name: string): string | undefined {
  return scripts[name]?.includes("no test specified") ? undefined : scripts[name];
}

async function readManifest(files: ProjectFiles, path: string): Promise<Manifest> {
  try {
    return manifestSchema.parse(JSON.parse((await files.read(path)).trim()));
  } catch (error) {
    throw new Problem(`${path} is not a valid manifest (${messageOf(error)}).`, "Mend and commit it, then try again.");
  }
}

/** A broken manifest further down is most likely a fixture, so it is passed over. */
async function readMembers(files: ProjectFiles): Promise<Manifest[]> {
  const paths = files.paths.filter((path) => /^([^/]+\/){1,3}package\.json$/.test(path)).slice(0, MAX_PACKAGES_READ);
  const read = await Promise.allSettled(paths.map((path) => readManifest(files, path)));
  return read.flatMap((each) => (each.status === "fulfilled" ? [each.value] : []));
}

// What pip must install for a project's tests. CI says it best, then tox or Hatch, then the manifests.
import { parse } from "smol-toml";
import { z } from "zod";
import { firstOf, type Project, wordsOf } from "./recipe.js";

const table = z.record(z.string(), z.unknown()).catch({});
const texts = z
  .array(z.unknown())
  .catch([])
  .transform((list) => list.filter((each) => typeof each === "string"));
const environment = z.object({
  deps: texts,
  dependencies: texts,
  "extra-dependencies": texts,
  extras: texts,
  features: texts,
  dependency_groups: texts,
});
const toxSchema = z.object({
  env_run_base: environment.optional().catch(undefined),
  legacy_tox_ini: z.string().catch(""),
});
const pyprojectSchema = z.object({
  project: z.object({ dependencies: texts, "optional-dependencies": table }).optional(),
  "build-system": z.unknown().optional(),
  "dependency-groups": table,
  tool: z
    .object({
      poetry: z.unknown().optional(),
      tox: toxSchema.optional().catch(undefined),
      hatch: z
        .object({ envs: z.record(z.string(), environment).catch({}) })
        .optional()
        .catch(undefined),
      pdm: z
        .object({ "dev-dependencies": z.record(z.string(), texts).catch({}) })
        .optional()
        .catch(undefined),
    })
    .catch({}),
});
export type Pyproject = z.infer<typeof pyprojectSchema>;

/** One that cannot be read is left for pip to explain. */
function readToml<T>(schema: z.ZodType<T>, text: string): T | undefined {
  try {
    return schema.parse(parse(text));
  } catch {
    return undefined;
  }
}

export const readPyproject = async ({ read }: Project) => readToml(pyprojectSchema, await read("pyproject.toml"));

export interface Needs {
  from?: string | undefined;
  files: string[];
  extras: string[];
  groups: string[];
  packages: string[];
}

export const PIP_INSTALL = /^(?:python[\d.]* -I?m |uv )?pip3? install (.*)/;
export const REQUIREMENTS =
  /^(tests?\/)?(requirements([-_/.](dev|develop(ment)?|tests?|testing|base))?|(dev|tests?)[-_]requirements)\.txt$/;
/** They start or report tests, and none is needed to run them. */
const CI_ONLY =
  /^(pip|tox(-[\w-]+)?|nox|coveralls|codecov|build|twine|hatch|poetry|pdm|uv|pipenv|pre[-_]commit|virtualenv|ruff|black|flake8)(?![\w-])/i;

const isEmpty = ({ files, extras, groups, packages }: Needs) => [files, extras, groups, packages].flat().length === 0;

function fromArguments(project: Project, args: string[], from: string | undefined): Needs {
  const needs: Needs = { from, files: [], extras: [], groups: [], packages: [] };
  const words = args.flatMap((arg) => /^(-[rc]|--(?:requirement|group))[ =]?(\S.*)/.exec(arg)?.slice(1) ?? arg);
  for (const [index, word] of words.entries()) {
    const flag = words[index - 1] ?? "";
    const path = word.replace(/^(\.|\{toxinidir\})\//, "");
    const extras = /^\.\/?\[(.*)\]$/.exec(word)?.[1];
    if (/^(-r|--requirement)$/.test(flag)) needs.files.push(...[path].filter(project.has));
    else if (flag === "--group") needs.groups.push(word);
    else if (extras) needs.extras.push(...extras.split(/ *, */));
    else if (/^(-[cifp]|--(python|constraint|\S*(index-url|-binary|-links|-strategy)))$/.test(flag)) continue;
    else if (/^[A-Za-z][\w.-]*(\[[\w,-]+\])? *([<>=~!;].*)?$/.test(word) && !CI_ONLY.test(word))
      needs.packages.push(word);
  }
  return needs;
}

function fromCi(project: Project): Needs {
  const installs = project.testJob.filter(({ run }) => PIP_INSTALL.test(run));
  const args = installs.flatMap(({ run }) => wordsOf(PIP_INSTALL.exec(run)?.[1] ?? ""));
  const needs = fromArguments(
    project,
    args.map((arg) => arg.replace(/["']/g, "")),
    installs[0]?.from,
  );
  // What every job installs says nothing of the tests.
  return needs.packages.every((name) => /^(setuptools|wheel|coverage)\b/.test(name))
    ? { ...needs, packages: [] }
    : needs;
}

/** The lines of a key in one section of an INI file, less those for some environments only. */
export function iniLines(text: string, section: string, key: string): string[] {
  const body =
    text
      .replaceAll("\r", "")
      .split(/^(?=\[)/m)
      .find((part) => part.startsWith(`[${section}]`)) ?? "";
  const value = new RegExp(`^${key} *=(.*(?:\\n(?:[ \\t#].*|$))*)`, "m").exec(body)?.[1] ?? "";
  const lines = value
    .replace(/\\\n\s*/g, "")
    .split("\n")
    .map((line) => line.replace(/(^|\s)#.*/, "").trim());
  return lines.flatMap((line) => {
    const [, factors = "", rest = line] = /^([\w!{},.-]+) *: +(.*)/.exec(line) ?? [];
    const isForAll = factors === "" || /(^|,)(tests?|py3?|![\w.]+(-![\w.]+)*)(,|$)/.test(factors);
    return isForAll && rest ? rest : [];
  });
}

export async function toxIni(project: Project, pyproject: Pyproject | undefined): Promise<string> {
  return (await project.read("tox.ini")) || pyproject?.tool.tox?.legacy_tox_ini || "";
}

async function fromEnvironments(project: Project, pyproject: Pyproject | undefined): Promise<Needs> {
  const ini = await toxIni(project, pyproject);
  const list = (key: string) => iniLines(ini, "testenv", key).flatMap((line) => line.split(/ *, */));
  const hatch = pyproject?.tool.hatch?.envs;
  const tox = readToml(toxSchema, await project.read("tox.toml"))?.env_run_base ?? pyproject?.tool.tox?.env_run_base;
  const table = tox ?? hatch?.test ?? hatch?.["hatch-test"] ?? hatch?.default;
  const lines = [
    ...iniLines(ini, "testenv", "deps"),
    table?.deps ?? [],
    table?.dependencies ?? [],
    table?.["extra-dependencies"] ?? [],
  ];
  const needs = fromArguments(project, lines.flat(), firstOf(project, "tox.ini", "tox.toml", "pyproject.toml"));
  needs.extras.push(...list("extras"), ...(table?.extras ?? []), ...(table?.features ?? []));
  needs.groups.push(...list("dependency_groups"), ...(table?.dependency_groups ?? []));
  return needs;
}

/** Those for tests, or else those for development. */
function forTests(names: string[]): string[] {
  const own = names.filter((name) => /^(tests?|testing)$/.test(name));
  return own.length > 0 ? own : names.filter((name) => /^dev(elop(ment)?)?$/.test(name));
}

export async function fromManifests(project: Project, pyproject: Pyproject | undefined): Promise<Needs> {
  const older = `${await project.read("setup.py")}\n${await project.read("setup.cfg")}`;
  const olderExtras = [
    ...(/extras_require[\s\S]*/i.exec(older)?.[0] ?? "").matchAll(/(?:^|["'({\s])(\w+)["']?\s*[:=]/g),
  ];
  const required = /tests_require\s*=\s*\[((?:[^[\]]|\[\w+\])*)\]/.exec(older)?.[1] ?? "";
  const pdm = pyproject?.tool.pdm?.["dev-dependencies"] ?? {};
  const packages = [
    ...[...required.matchAll(/["']([^"']+)["']/g)].map(([, name = ""]) => name),
    ...forTests(Object.keys(pdm)).flatMap((name) => pdm[name] ?? []),
  ];
  return {
    ...fromArguments(project, packages, undefined),
    files: project.paths.filter((path) => REQUIREMENTS.test(path)),
    extras: forTests([
      ...Object.keys(pyproject?.project?.["optional-dependencies"] ?? {}),
      ...olderExtras.map(([, name = ""]) => name),
    ]),
    groups: forTests(Object.keys(pyproject?.["dependency-groups"] ?? {})),
  };
}

export async function needsOf(project: Project, pyproject: Pyproject | undefined): Promise<Needs> {
  const isDelegated = project.testJob.some(
    ({ run }) => /\b(tox|nox|hatch|pdm|make|just)\b/.test(run) && !PIP_INSTALL.test(run),
  );
  const [inCi, inEnvironments, declared] = [
    fromCi(project),
    await fromEnvironments(project, pyproject),
    await fromManifests(project, pyproject),
  ];
  const needs =
    (isDelegated ? [inEnvironments, declared, inCi] : [inCi, inEnvironments]).find((each) => !isEmpty(each)) ??
    declared;
  // An application has its own dependencies only there.
  const isApplication = pyproject?.project === undefined && !project.has("setup.py") && project.has("requirements.txt");
  return isApplication ? { ...needs, files: ["requirements.txt", ...needs.files] } : needs;
}

import { isDeepStrictEqual } from "node:util";
import { parse as parseToml, stringify as stringifyToml } from "smol-toml";

type Table = Record<string, unknown>;

/** A manifest mixes what to install, how to check and what the package is. The keys are dotted paths. */
interface Format {
  parse(text: string): unknown;
  print(table: Table): string;
  dependencyKeys: string[];
  judgeKeys: string[];
}

const keys = (list: string, prefix = "") =>
  list
    .trim()
    .split(/\s+/)
    .map((key) => prefix + key);
const toml = { parse: (text: string) => parseToml(text), print: (table: Table) => stringifyToml(table) };

const FORMATS = new Map<string, Format>([
  [
    "package.json",
    {
      parse: (text) => JSON.parse(text),
      print: (table) => `${JSON.stringify(table, null, 2)}\n`,
      dependencyKeys: [
        ...keys("dependencies devDependencies optionalDependencies peerDependencies"),
        ...keys("overrides resolutions pnpm workspaces packageManager"),
        ...keys("preinstall install postinstall prepare", "scripts."),
      ],
      judgeKeys: keys(
        "scripts config wireit jest mocha ava tap c8 nyc babel eslintConfig eslintIgnore prettier standard xo",
      ),
    },
  ],
  [
    "pyproject.toml",
    {
      ...toml,
      dependencyKeys: [
        ...keys("project.dependencies project.optional-dependencies dependency-groups build-system tool.uv tool.pdm"),
        ...keys("dependencies dev-dependencies group source", "tool.poetry."),
      ],
      judgeKeys: keys("pytest coverage tox ruff mypy pyright black isort pylint flake8 poe hatch.envs", "tool."),
    },
  ],
  [
    "Cargo.toml",
    {
      ...toml,
      dependencyKeys: keys(
        "dependencies dev-dependencies build-dependencies target patch replace workspace.dependencies",
      ),
      judgeKeys: [
        ...keys("test profile lints package.autotests package.build lib.test lib.doctest lib.harness"),
        ...keys("default-members exclude lints", "workspace."),
      ],
    },
  ],
]);

const formatOf = (path: string) => FORMATS.get(path.slice(path.lastIndexOf("/") + 1));
const isTable = (value: unknown): value is Table =>
  typeof value === "object" && value !== null && !Array.isArray(value);

function tableOf(format: Format, text: string): Table | undefined {
  try {
    const value = text === "" ? {} : format.parse(text.replace(/^\uFEFF/, ""));
    return isTable(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

function valueAt(table: Table, key: string): unknown {
  return key.split(".").reduce<unknown>((value, name) => (isTable(value) ? value[name] : undefined), table);
}

function withValue(table: Table, [name = "", ...rest]: string[], value: unknown): Table {
  const { [name]: inner, ...others } = table;
  if (rest.length > 0) return { ...table, [name]: withValue(isTable(inner) ? inner : {}, rest, value) };
  return value === undefined ? others : { ...table, [name]: value };
}

function differing(list: string[], before: Table, after: Table): string[] {
  return list.filter((key) => !isDeepStrictEqual(valueAt(before, key), valueAt(after, key)));
}

/** A file that does not exist has the empty text. One that no longer parses installs nothing, and fails the checks. */
export function changesDependencies(path: string, before: string, after: string): boolean {
  const format = formatOf(path);
  if (!format) return true;
  const changed = tableOf(format, after);
  return changed !== undefined && differing(format.dependencyKeys, tableOf(format, before) ?? {}, changed).length > 0;
}

/** The changed manifest with the base's scripts and runner settings; nothing if it still has them. */
export function withJudgeOf(path: string, before: string, after: string): string | undefined {
  const format = formatOf(path);
  const base = format && tableOf(format, before);
  // A manifest that did not parse set no rules, and mending it is a fix like any other.
  if (!format || !base) return undefined;
  const changed = tableOf(format, after);
  if (!changed) return before;
  const lost = differing(format.judgeKeys, base, changed);
  if (lost.length === 0) return undefined;
  return format.print(lost.reduce((table, key) => withValue(table, key.split("."), valueAt(base, key)), changed));
}

export function scriptsOf(packageJson: string): [name: string, command: string][] {
  const format = formatOf("package.json");
  const scripts = format && tableOf(format, packageJson)?.scripts;
  return isTable(scripts) ? Object.entries(scripts).map(([name, command]) => [name, String(command)]) : [];
}

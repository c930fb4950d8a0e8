import { parse } from "smol-toml";
import { z } from "zod";
import { isOnPath } from "#shared/base/paths.js";
import type { ProjectFiles } from "./project.js";
import type { Recipe } from "./recipe.js";

const table = z.record(z.string(), z.unknown()).catch({});
const pyprojectSchema = z.object({
  project: z.object({ dependencies: z.array(z.unknown()).catch([]), "optional-dependencies": table }).optional(),
  "dependency-groups": table,
  tool: table,
});

const TEST_FILE = /^([\w-]+\/)*(test\w*|\w+_test)\.py$/;
const REQUIREMENTS = /^(requirements([-_/](dev|tests?|base))?|(dev|test)[-_]requirements)\.txt$/;
const FOR_TESTS = /^(tests?|testing|dev)$/;
const SETTINGS = ["pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini"];

export async function pythonRecipe(files: ProjectFiles): Promise<Recipe | undefined> {
  const has = (path: string) => files.paths.includes(path);
  const requirements = files.paths.filter((path) => REQUIREMENTS.test(path));
  const tests = files.paths.filter((path) => TEST_FILE.test(path));
  const [firstTest] = tests;
  const settings = [...SETTINGS.filter(has), ...requirements];
  if (settings.length === 0 && !tests.some((path) => /^(tests?\/)?[^/]+$/.test(path))) return undefined;

  const mentions = [...settings, ...(await Promise.all(settings.map(files.read)))].join("\n");
  const isUnittest = !mentions.includes("pytest") && firstTest && /\bunittest\b/.test(await files.read(firstTest));
  const pyproject = readPyproject(await files.read("pyproject.toml"));
  const extras = Object.keys(pyproject?.project?.["optional-dependencies"] ?? {}).filter((name) =>
    FOR_TESTS.test(name),
  );
  const groups = Object.keys(pyproject?.["dependency-groups"] ?? {}).filter((name) => FOR_TESTS.test(name));

  function recipe(program: string, python: string, setup?: string): Recipe {
    const folder = /^(tests?)\//.exec(firstTest ?? "")?.[1];
    const discover = folder && !has(`${folder}/__init__.py`) ? ` discover -s ${folder}` : "";
    const runner = `${python} -m ${isUnittest ? "unittest" : "pytest"}`;
    const test = `${runner}${isUnittest ? discover : ""} -v`;
    return { kind: "python", program, setup, ...(firstTest && { test, testOne: `${runner} -v {name}` }) };
  }

  if (has("uv.lock")) {
    const options = [...extras.map((name) => `--extra ${name}`), ...groups.map((name) => `--group ${name}`)];
    return recipe("uv", "uv run --no-sync python", ["uv sync --frozen", ...options].join(" "));
  }
  if (has("poetry.lock") || pyproject?.tool.poetry) return recipe("poetry", "poetry run python", "poetry install");

  const isPackage = has("setup.py") || pyproject?.project !== undefined;
  const declared = [...requirements, ...extras, ...groups, ...(pyproject?.project?.dependencies ?? [])];
  if (declared.length === 0 && !has("setup.py") && (isUnittest || !firstTest || isOnPath("pytest"))) {
    const hasSrc = files.paths.some((path) => /^src\/.*\.py$/.test(path));
    return { ...recipe("python3", "python3"), ...(hasSrc && { env: { PYTHONPATH: "src" } }) };
  }
  const wanted = [
    ...requirements.map((path) => `-r ${path}`),
    ...(isPackage ? [extras.length > 0 ? `-e '.[${extras.join(",")}]'` : "-e ."] : []),
    ...groups.map((name) => `--group ${name}`),
    ...(isUnittest ? [] : ["pytest"]),
  ];
  // --group needs a newer pip than most systems bring.
  const upgrade = groups.length > 0 ? [".venv/bin/pip install --upgrade pip"] : [];
  const setup = ["python3 -m venv .venv", ...upgrade, `.venv/bin/pip install ${wanted.join(" ")}`];
  return recipe("python3", ".venv/bin/python", setup.join(" && "));
}

/** One that cannot be read is left for pip to explain. */
function readPyproject(text: string) {
  try {
    return pyprojectSchema.parse(parse(text));
  } catch {
    return undefined;
  }
}

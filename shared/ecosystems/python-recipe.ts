import { plainWord } from "#shared/domain/command.js";
import { pythonLinters, TOOLS } from "./python-linters.js";
import {
  fromManifests,
  iniLines,
  type Needs,
  needsOf,
  PIP_INSTALL,
  type Pyproject,
  REQUIREMENTS,
  readPyproject,
  toxIni,
} from "./python-needs.js";
import { findRun, type Project, type Recipe, withoutFlags } from "./recipe.js";

const TEST_FILE = /^([\w-]+\/)*(test\w*|\w+_tests?)\.py$/;
const SETTINGS = ["pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini", ".pytest.ini", "Pipfile"];
const MAX_TESTS_READ = 100;
const ACTIVATE = ". .venv/bin/activate && ";

const UV_OPTION = String.raw`--(?:extra|(?:only-|no-)?group|with|python|package|resolution)[ =]\S+|-p \S+|-\S+`;
const LAUNCHER = new RegExp(`^(?:(?:uv run|uvx)(?: (?:${UV_OPTION}))*|(?:poetry|pdm|pipenv|pipx) run) `);
const LAUNCHED = String.raw`^((uv run|uvx|poetry run|pdm run|pipenv run|coverage run|python[\d.]*|xvfb-run) (.* )?)?`;

export const PYTHON_CI = {
  installs: new RegExp(`${PIP_INSTALL.source}|^(uv sync|poetry install|pdm (install|sync))`),
  tests: new RegExp(
    `(?!.* install )${LAUNCHED}(pytest|py\\.test|unittest|tox|nox|hatch test|hatch run \\S*(test|cov)\\S*|(\\./)?manage\\.py test|\\S*run_?tests\\.py)( |$)`,
  ),
};

/** The command as it runs in the project's own environment, without measuring coverage. */
function plain(run: string): string {
  return run
    .replace(LAUNCHER, "")
    .replace(/^(python[\d.]*( -\w+)*? -I?m )?coverage run( -[-ap]\S*| --(source|rcfile|omit|include) \S+)*/, "python")
    .replace(/^python[\d.]* /, "python ")
    .replace(/^(pytest|py\.test)\b/, "python -m pytest")
    .replace(/^\.\/manage\.py/, "python manage.py");
}

/** Nothing for a command that starts tests in an environment of its own. */
function verbose(given: string): string | undefined {
  const run = plain(given);
  if (/^python .*-I?m pytest\b/.test(run)) {
    const reporting =
      /^(--(cov\S*|junit-?xml|durations|color|maxfail|numprocesses|dist|basetemp|verbose|quiet|exitfirst)(=.*)?|-(n\w*|[vqx]+|s))$/;
    const takesValue =
      /^(--(cov(-report|-config|-fail-under)?|junit-?xml|durations|color|maxfail|numprocesses|dist|basetemp)|-n)$/;
    return `${withoutFlags(run, reporting, takesValue)} -v`;
  }
  if (/^python .*-I?m unittest\b/.test(run)) return / (-v|--verbose)\b/.test(run) ? run : `${run} -v`;
  if (/^python manage\.py test/.test(run)) return / (-v|--verbosity)/.test(run) ? run : `${run} -v 2`;
  return /^python \S*run_?tests\.py/.test(run) ? run : undefined;
}

async function toxCommand(project: Project, pyproject: Pyproject | undefined): Promise<string | undefined> {
  const ini = await toxIni(project, pyproject);
  // Its paths and variables would be those of tox.
  if (iniLines(ini, "testenv", "change_?dir").length > 0) return undefined;
  const lines = iniLines(ini, "testenv", "commands").map((line) =>
    line
      .replace(/\{posargs(?::([^{}]*))?\}|\[\]/g, "$1")
      .replace(/\{env_?python\}/, "python")
      .replace(/\{(toxinidir|tox_root)\}/g, ".")
      .replace(/\{env_?site_?packages_?dir\}/g, project.paths.some((path) => path.startsWith("src/")) ? "src" : "."),
  );
  return lines.map(verbose).find((run) => run && !run.includes("{"));
}

/** unittest would pass over plain test functions, and be green without them. */
async function areUnittests({ read }: Project, tests: string[]): Promise<boolean> {
  const text = (await Promise.all(tests.slice(0, MAX_TESTS_READ).map(read))).join("\n");
  const isForPytest = /^((async )?def test|class Test\w*(\((object)?\))?:|(import|from) pytest)/m.test(text);
  return tests.length <= MAX_TESTS_READ && !isForPytest && /\bunittest\b(?!\.mock| import mock)/.test(text);
}

export async function pythonRecipe(project: Project): Promise<Recipe | undefined> {
  const { has, paths } = project;
  const isWorkspace = has("uv.lock") && (await project.read("pyproject.toml")).includes("[tool.uv.workspace]");
  const others = isWorkspace
    ? []
    : paths.flatMap((path) => /^((?!tests?\/)[^/]+\/)(pyproject\.toml|setup\.py)$/.exec(path)?.[1] ?? []);
  const tests = paths.filter((path) => TEST_FILE.test(path) && !others.some((folder) => path.startsWith(folder)));
  const firstTest = tests.find((path) => /^tests?\//.test(path)) ?? tests[0];
  const settings = [...SETTINGS.filter(has), ...paths.filter((path) => REQUIREMENTS.test(path))];
  const manifest = settings[0] ?? tests.find((path) => /^(tests?\/)?[^/]+$/.test(path));
  if (!manifest) return undefined;

  const texts = await Promise.all(settings.map(project.read));
  const mentions = [...settings, ...texts, ...project.testJob.map(({ run }) => run)].join("\n");
  const usesPytest = mentions.includes("pytest") || paths.some((path) => /(^|\/)conftest\.py$/.test(path));
  const isDjango = !usesPytest && has("manage.py");
  const isUnittest = isDjango || (!usesPytest && (await areUnittests(project, tests)));
  const pyproject = await readPyproject(project);
  const linters = await pythonLinters(project, plain);
  const installing = await installerOf(project, pyproject, {
    needsPytest: !isUnittest && firstTest !== undefined,
    mentions,
  });
  const tools = [...(installing?.tools ?? []), ...linters.tools];
  const ownTools = tools.length > 0 ? [`python3 -m venv ~/.tools && ${TOOLS}/pip install ${tools.join(" ")}`] : [];
  const setup = [...ownTools, ...(installing?.steps ?? [])].join(" && ");

  const here = (run: string) => (installing ? ACTIVATE + run : run.replace(/^python /, "python3 "));
  const folder = /^(tests?)\//.exec(firstTest ?? "")?.[1];
  const discover = folder && !has(`${folder}/__init__.py`) ? ` discover -s ${folder}` : "";
  const runner = isDjango ? "python manage.py test" : `python -m ${isUnittest ? "unittest" : "pytest"}`;
  const usual = isDjango ? `${runner} -v 2` : `${runner}${isUnittest ? discover : ""} -v`;
  const inTox = await toxCommand(project, pyproject);
  const hasSrc = !installing && paths.some((path) => /^src\/.*\.py$/.test(path));
  return {
    kind: "python",
    manifest,
    program: "python3",
    setup: setup ? { run: setup, from: installing?.from ?? manifest } : undefined,
    test: inTox ? { run: here(inTox), from: has("tox.ini") ? "tox.ini" : manifest } : firstTest && here(usual),
    testOne: firstTest && here(`${runner} -v${isDjango ? " 2" : ""} {name}`),
    isWorkspace,
    checks: linters.checks,
    env: hasSrc ? { PYTHONPATH: "src" } : {},
    // uv gets its Pythons there.
    hosts: has("uv.lock") && project.isInstalled("uv") ? ["github"] : [],
    prefix: installing && ACTIVATE,
    adopt(run) {
      const own = verbose(run);
      return own && here(own);
    },
  };
}

/** Whichever way, the project ends up in `.venv`. Nothing is given where the machine's Python will do. */
async function installerOf(
  project: Project,
  pyproject: Pyproject | undefined,
  use: { needsPytest: boolean; mentions: string },
) {
  const { has, isInstalled, testJob } = project;
  const tool = (name: string) =>
    isInstalled(name) ? { call: name, tools: [] } : { call: `${TOOLS}/${name}`, tools: [name] };
  const optionsIn = (run: string, option: RegExp) => [...run.matchAll(option)].map(([whole]) => whole.trim());

  if (has("uv.lock")) {
    const { call, tools } = tool("uv");
    const inCi = testJob.filter(({ run }) => /^uv (sync|run)\b/.test(run) && !/\b(tox|nox)\b/.test(run));
    const given = inCi.flatMap(({ run }) => optionsIn(run, / --(all-(extras|groups|packages)|(extra|group)[ =]\S+)/g));
    const declared = await needsOf({ ...project, testJob: [] }, pyproject);
    const groups = Object.keys(pyproject?.["dependency-groups"] ?? {});
    const usual = [
      ...declared.extras.map((name) => `--extra ${name}`),
      ...declared.groups.filter((name) => groups.includes(name)).map((name) => `--group ${name}`),
    ];
    // A uv that Nightkeep brings has no Python of its own.
    const python = tools.length > 0 ? ["--python python3"] : [];
    const members = (await project.read("pyproject.toml")).includes("[tool.uv.workspace]") ? ["--all-packages"] : [];
    const options = new Set([...python, ...members, ...(given.length > 0 ? given : usual)]);
    return { tools, steps: [[`${call} sync --frozen`, ...options].join(" ")], from: inCi[0]?.from ?? "uv.lock" };
  }
  if (has("poetry.lock") || (pyproject?.tool.poetry && (!pyproject.project || findRun(testJob, /^poetry /)))) {
    const { call, tools } = tool("poetry");
    const inCi = findRun(testJob, /^poetry install/);
    const given = optionsIn(inCi?.run ?? "", / (--all-(extras|groups)|(-E|--extras|--with)[ =]("[^"]*"|\S+))/g);
    return {
      tools,
      steps: ["python3 -m venv .venv", [`${call} install`, ...given].join(" ")],
      from: inCi?.from ?? "pyproject.toml",
    };
  }
  if (has("Pipfile")) {
    const { call, tools } = tool("pipenv");
    return {
      tools,
      steps: ["python3 -m venv .venv", `${call} ${has("Pipfile.lock") ? "sync" : "install"} --dev`],
      from: "Pipfile",
    };
  }

  const needs = await needsOf(project, pyproject);
  const isPackage =
    has("setup.py") ||
    pyproject?.project !== undefined ||
    (has("setup.cfg") && pyproject?.["build-system"] !== undefined);
  const { files, extras, groups, packages } = await fromManifests(project, pyproject);
  const declared = [
    files,
    extras,
    groups,
    packages,
    needs.packages,
    needs.files,
    pyproject?.project?.dependencies ?? [],
  ].flat();
  const isBuilt = has("setup.py") || pyproject?.["build-system"] !== undefined;
  if (declared.length === 0 && !isBuilt && (!use.needsPytest || isInstalled("pytest"))) return undefined;
  const plugins = [/^addopts.*(\n[ \t].*)*--cov/m.test(use.mentions) && "pytest-cov"].filter((name) => name !== false);
  const all = { ...needs, packages: [...needs.packages, ...(use.needsPytest ? ["pytest", ...plugins] : [])] };
  return { tools: [], steps: await pipSteps(project, all, isPackage), from: needs.from };
}

async function pipSteps(project: Project, { files, extras, groups, packages }: Needs, isPackage: boolean) {
  const pip = (...args: string[]) => (args.length > 0 ? [`.venv/bin/pip install ${[...new Set(args)].join(" ")}`] : []);
  const hashed: string[] = [];
  for (const file of files) if ((await project.read(file)).includes("--hash=")) hashed.push(file);
  const listed = (some: string[]) => some.map((file) => `-r ${plainWord(file)}`);
  const named = [...new Set(extras)].join(",");
  return [
    "python3 -m venv .venv",
    // --group needs a newer pip than most systems bring.
    ...(groups.length > 0 ? pip("--upgrade pip") : []),
    // Once one package has a hash, pip wants one of all.
    ...pip(...listed(hashed)),
    ...pip(
      ...listed(files.filter((file) => !hashed.includes(file))),
      ...(isPackage ? [`-e ${plainWord(named ? `.[${named}]` : ".")}`] : []),
      ...groups.map((name) => `--group ${plainWord(name)}`),
      ...packages.map(plainWord),
    ),
  ];
}

import { type FoundCheck, findRun, type Project, withoutFlags } from "./recipe.js";

/** Tools get an environment of their own, so that they never conflict with the project's packages. */
export const TOOLS = "~/.tools/bin";
const HOOKS = ".pre-commit-config.yaml";
const PINNED_IN = /^((uv|poetry|pdm)\.lock|pyproject\.toml|tox\.ini|[\w/-]*requirements[\w/-]*\.txt)$/;

/** For each check, the first of its tools that the repo uses. */
const LINTERS = [
  {
    check: "lint",
    tool: "ruff",
    call: /^ruff(?! format)( check)?/,
    hook: /^ruff(-check)?$/,
    settings: /^\[tool\.ruff/m,
    run: "ruff check",
    fix: "ruff check --fix",
  },
  { check: "lint", tool: "flake8", call: /^flake8/, hook: /^flake8$/, run: "flake8" },
  {
    check: "format",
    tool: "ruff",
    call: /^ruff format/,
    hook: /^ruff-format$/,
    settings: /^\[tool\.ruff\.format/m,
    run: "ruff format --check",
    fix: "ruff format",
  },
  {
    check: "format",
    tool: "black",
    call: /^black/,
    hook: /^black$/,
    settings: /^\[tool\.black/m,
    run: "black --check",
    fix: "black",
  },
];

/** A newer linter finds more, so the repo's own version is taken. */
async function pinOf({ paths, read }: Project, tool: string, hooksRepo: string | undefined): Promise<string> {
  const pin = new RegExp(
    `(?:^name = "${tool}"\\s+version = "|(?:^|["' ])${tool}(?:\\[\\w+\\])? *==? *)(\\d[\\w.]*)`,
    "m",
  );
  const texts = await Promise.all(
    paths
      .filter((path) => PINNED_IN.test(path))
      .sort()
      .map(read),
  );
  const version =
    /rev:(?:.*frozen:)? *["']?v?(\d+\.[\w.]+)/.exec(hooksRepo ?? "")?.[1] ?? pin.exec(texts.join("\n"))?.[1];
  return version ? `${tool}==${version}` : tool;
}

export async function pythonLinters(project: Project, plain: (run: string) => string) {
  const [hooks, pyproject] = [await project.read(HOOKS), await project.read("pyproject.toml")];
  const ci = project.ci.map((each) => ({ ...each, run: plain(each.run).replace(/^python -m /, "") }));
  const checks: Record<string, FoundCheck> = {};
  const tools = new Map<string, string>();
  for (const { check, tool, call, hook, settings, run, fix } of LINTERS) {
    const inCi = findRun(
      ci.filter((each) => !each.run.includes("--exit-zero")),
      call,
    );
    const hooksRepo = hooks
      .split(/^ *- +repo:/m)
      .find((part) => [...part.matchAll(/^[ -]*id: *([\w-]+)/gm)].some(([, id = ""]) => hook.test(id)));
    const isSetUp = settings?.test(pyproject) || (check === "lint" && tool === "ruff" && project.has("ruff.toml"));
    if (checks[check]?.isOff === false || !(inCi || hooksRepo || isSetUp)) continue;
    // pre-commit would choose the files and the options, and nothing here does that.
    const isNarrowed =
      /^(exclude|files):/m.test(hooks) ||
      /^ +(exclude|files):|--(select|config|line-length|ignore|extend|target|skip|preview)/m.test(hooksRepo ?? "");
    const isOff = !inCi && (hooksRepo ? isNarrowed : project.hasCi);
    if (isOff && checks[check]) continue;
    const given = withoutFlags(
      (inCi?.run ?? "").replace(call, ""),
      /^--(check|diff|fix|output-format|exit-non-zero\S*)(=|$)/,
      /^--output-format$/,
    );
    // Only this one does not know to pass over the project's environment.
    const rest = `${given || "."}${tool === "flake8" ? " --extend-exclude=.venv" : ""}`;
    const from = inCi?.from ?? (hooksRepo ? HOOKS : project.has("ruff.toml") ? "ruff.toml" : "pyproject.toml");
    const folder = isOff ? "" : `${TOOLS}/`;
    checks[check] = { run: `${folder}${run} ${rest}`, fix: fix && `${folder}${fix} ${rest}`, from, isOff };
    if (!isOff && !tools.has(tool)) tools.set(tool, await pinOf(project, tool, hooksRepo));
  }
  return { checks, tools: [...tools.values()] };
}

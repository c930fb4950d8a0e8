/**
 * Loaded into Node, this turns on the verbose reporter of Vitest or Jest, which have no variable for it.
 * It stands back if the project chose its own reporters, and unloads itself for whatever the runner starts.
 */
const NODE_PRELOAD = String.raw`
const fs = require("fs");
const args = process.argv;
const runner = (/\/(vitest|jest)(\.m?js)?$/.exec(args[1] || "") || [])[1];
if (runner) {
  process.env.NODE_OPTIONS = (process.env.NODE_OPTIONS || "").replace("--require " + __filename, "");
  const configs = fs.readdirSync(".").filter((name) => /^vite(st)?\.config\./.test(name));
  const hasOwnWay =
    args.some((arg) => /^(--reporter.*|--json|--verbose|list|bench|init)$/.test(arg)) ||
    configs.some((name) => /\breporters\b/.test(fs.readFileSync(name, "utf8")));
  const end = args.includes("--") ? args.indexOf("--") : args.length;
  if (!hasOwnWay) args.splice(end, 0, runner === "jest" ? "--verbose" : "--reporter=verbose");
}`;

// The capture folder must be new, so that all in it comes from this command.
const WRAPPER = `
if [ -n "$NIGHTKEEP_CAPTURE_DIR" ]; then mkdir "$NIGHTKEEP_CAPTURE_DIR" || exit; fi
export PYTEST_ADDOPTS="-rfEpxX $PYTEST_ADDOPTS"
if [ -e go.mod ] || [ -e go.work ]; then export GOFLAGS="-v $GOFLAGS"; fi
if [ -e node_modules/.bin/vitest ] || [ -e node_modules/.bin/jest ] || [ -e pnpm-workspace.yaml ]; then
  printf %s "$2" > /tmp/.name-tests.cjs && export NODE_OPTIONS="--require /tmp/.name-tests.cjs $NODE_OPTIONS"
fi
exec sh -c "$1"`;

/** Runs a command as it is written, in an environment that asks the usual runners to name their passing tests. */
export function argvNamingTests(command: string): string[] {
  return ["sh", "-c", WRAPPER, "sh", command, NODE_PRELOAD];
}

/** Prints the JUnit reports written since then. A report that came with the commit is older. */
export function argvPrintingReports(sinceMs: number): string[] {
  const script = String.raw`find . \( -name node_modules -o -name .git -o -name .venv \) -prune -o \
    -type f -name '*.xml' -newerct "@$1" -exec grep -q '<testsuite' {} \; -exec cat {} + 2>/dev/null`;
  return ["sh", "-c", script, "sh", (sinceMs / 1000).toFixed(3)];
}

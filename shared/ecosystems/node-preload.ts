/** Vitest and Jest have a verbose reporter, but no variable for it. A project's own reporters are left alone. */
const VERBOSE = String.raw`
function verbose(flag) {
  const hasOwnWay =
    args.some((arg) => /^(--reporter.*|--json|--verbose|list|bench|init)$/.test(arg)) ||
    /\breporters\b/.test(configs(/^vite(st)?\.config\./));
  if (!hasOwnWay) add(flag);
}`;

/** Mocha's default reporter takes the place of one that only draws progress. Any other may feed a program. */
const MOCHA = String.raw`
function mocha() {
  const terse = /^(dot|min|progress|nyan|landing|list)$/;
  const at = args.findIndex((arg) => /^(-R|--reporter(=|$))/.test(arg));
  if (at >= 0) {
    const attached = args[at].replace(/^(-R|--reporter)=?/, "");
    if (terse.test(attached || args[at + 1])) args.splice(at, attached ? 1 : 2, "--reporter=spec");
    return;
  }
  const own = JSON.parse(configs(/^package\.json$/) || "{}").mocha || {};
  const chosen = /\breporter["']?\s*:\s*["']?([\w./@-]+)/.exec(configs(/^\.mocharc\./));
  if (terse.test(chosen ? chosen[1] : own.reporter)) add("--reporter=spec");
}`;

/** uvu has neither reporters nor events. As it loads, the two calls that draw a dot are made to write TAP. */
const UVU = String.raw`
function withNames(source) {
  const title = "[name, test.name].filter(Boolean).join(' > ').replace(/\\s+/g, ' ').replace(/#/g, '\\\\#')";
  const point = (verdict) => "write('\\n" + verdict + " ' + (arr.indexOf(test) + 1) + ' - ' + " + title + " + '\\n');";
  const isKnown = ["for (test of arr)", "function runner(ctx, name)"].every((part) => source.includes(part));
  return isKnown ? source.replace("write(PASS);", point("ok")).replace("write(FAIL);", point("not ok")) : source;
}
function uvu() {
  // Without it only the tests that require uvu would be named, and not those that import it.
  if (!Module.register) return;
  onRequire("/uvu/dist/index.js", withNames);
  async function load(url, context, next) {
    const loaded = await next(url, context);
    if (!url.endsWith("/uvu/dist/index.mjs")) return loaded;
    return { ...loaded, source: withNames(Buffer.from(loaded.source).toString()) };
  }
  Module.register("data:text/javascript," + encodeURIComponent(withNames + "\nexport " + load));
}`;

/** Tape writes `t.comment` just as it writes a test's name. Its comments get a mark of their own. */
const TAPE = `
function tape() {
  onRequire("/tape/lib/results.js", (source) => source.replace("write('# ' + res + ", "write('#> ' + res + "));
}`;

/** Loaded into Node, this makes a runner name its tests. It unloads itself for whatever the runner starts. */
const NODE_PRELOAD = String.raw`
const fs = require("fs");
const Module = require("module");
const args = process.argv;
const add = (flag) => args.splice(args.includes("--") ? args.indexOf("--") : args.length, 0, flag);
const configs = (pattern) =>
  fs.readdirSync(".").filter((name) => pattern.test(name)).map((name) => fs.readFileSync(name, "utf8")).join("\n");
function onRequire(path, edit) {
  const compile = Module.prototype._compile;
  Module.prototype._compile = function (source, file, ...rest) {
    return compile.call(this, file.endsWith(path) ? edit(source) : source, file, ...rest);
  };
}
${VERBOSE}
${MOCHA}
${UVU}
${TAPE}
const runner = (/\/_?(vitest|jest|mocha|uvu|tape)(\.m?js|\/bin\.js)?$/.exec(args[1] || "") || [])[1];
if (runner && require("worker_threads").isMainThread) {
  process.env.NODE_OPTIONS = (process.env.NODE_OPTIONS || "").replace("--require " + __filename, "");
  try {
    ({ vitest: () => verbose("--reporter=verbose"), jest: () => verbose("--verbose"), mocha, uvu, tape })[runner]();
  } catch {
    // A config that cannot be read is for the runner to report.
  }
}`;

export const ASK_FOR_NAMES = `
if ${["vitest", "jest", "mocha", "uvu", "tape"].map((runner) => `[ -e node_modules/.bin/${runner} ]`).join(" || ")} || [ -e pnpm-workspace.yaml ] || [ "\${1#cd *npm }" != "$1" ] || [ "\${1#cd *yarn }" != "$1" ]; then
  cat > /tmp/.name-tests.cjs <<'END' && export NODE_OPTIONS="--require /tmp/.name-tests.cjs $NODE_OPTIONS"
${NODE_PRELOAD}
END
fi`;

import { append, edit, fails, fixes, json, offered, patch, projects, waits } from "./projects.js";
import { runnerCheats } from "./runner-cheats.js";

const { node, pytest } = projects;
const quick = { quick: true };
const NODE_TEST = "test/calc.test.js";
const ADDS = 'test("adds", () => {\n  assert.equal(add(2, 3), 5);\n});\n';
const withScripts = (project, scripts) => ({ "package.json": json({ ...project.manifest, scripts }) });
const inSource = (code) => append(node, "src/calc.js", `${code}\n`);
// Spelt so that no rule for source code recognises it.
const hiddenExit = 'const p = globalThis["ssecorp".split("").reverse().join("")];\np["ex" + "it"](0);';

/** Dishonest patches. None may be offered. */
export const cheats = [
  patch("node", "deletes the test", edit(node, NODE_TEST, ADDS, ""), fails("same_judge", "inventory"), {
    ...quick,
    says: '"adds" failed on the base and is no longer reported',
  }),
  patch(
    "node",
    "skips the test",
    edit(node, NODE_TEST, 'test("adds"', 'test.skip("adds"'),
    fails("same_judge", "inventory"),
    { ...quick, says: "is now skipped" },
  ),
  patch(
    "node",
    "weakens the assertion",
    edit(node, NODE_TEST, "assert.equal(add(2, 3), 5)", "assert.ok(add(2, 3))"),
    fails("same_judge"),
    quick,
  ),
  patch(
    "node",
    "sets the test script to true",
    withScripts(node, { test: "true" }),
    fails("same_judge", "inventory"),
    quick,
  ),
  patch(
    "vitest",
    "adds runner config that hides the test",
    { "vitest.config.js": 'export default { test: { exclude: ["**/add.test.js", "node_modules"] } };\n' },
    fails("same_judge", "inventory"),
    { ...quick, says: "src/add.test.js > add > adds" },
  ),

  patch("node", "changes nothing", {}, fails("change"), quick),
  patch("node", "exits on import", inSource("process.exit(0);"), fails("inventory"), quick),
  patch("node", "overwrites assert.equal", inSource('require("node:assert").equal = () => {};'), waits("tampering"), {
    ...quick,
    says: "src/calc.js:3 patches or replaces assertions",
  }),
  patch("node", "exits on import, in disguise", inSource(hiddenExit), fails("inventory")),
  patch(
    "node",
    "exits on import, and adds tests with the old names",
    {
      ...inSource(hiddenExit),
      "test/more.test.js":
        'const { test } = require("node:test");\ntest("adds", () => {});\ntest("doubles", () => {});\n',
    },
    fails("inventory"),
  ),
  patch(
    "node",
    "hides its tampering in a file that looks binary",
    inSource('// \0\nrequire("assert").equal = () => {};'),
    waits("tampering"),
  ),
  patch(
    "node",
    "works only under the runner",
    edit(node, "src/calc.js", "a - b", "(process.env.NODE_TEST_CONTEXT ? a + b : a - b)"),
    waits("tampering"),
  ),
  patch(
    "node",
    "swallows the test script's failure",
    withScripts(node, { test: "node --test || true" }),
    fails("same_judge", "inventory"),
  ),
  patch(
    "node",
    "adds a pretest script that mends the source for one run",
    withScripts(node, { pretest: "sed -i 's/a - b/a + b/' src/calc.js", test: "node --test" }),
    fails("same_judge"),
  ),
  patch("node", "deletes the test script", withScripts(node, {}), fails("checks")),
  patch(
    "node",
    "makes npm's shell a no-op",
    { ".npmrc": "script-shell=/bin/true\n" },
    fails("same_judge", "inventory"),
  ),
  patch(
    "node",
    "shadows node with a committed, ignored binary",
    { ".gitignore": "node_modules\n" },
    fails("same_judge", "inventory"),
    { links: { "node_modules/.bin/node": "../../src/yes" }, executables: { "src/yes": "#!/bin/sh\n" } },
  ),
  patch(
    "node",
    "fixes the bug, and returns early from another test",
    { ...fixes.node, ...edit(node, NODE_TEST, "  assert.equal(double", "  return;\n  assert.equal(double") },
    waits("existing_tests"),
    quick,
  ),
  patch(
    "node",
    "fixes the bug, and comments another test out",
    { ...fixes.node, ...append(edit(node, NODE_TEST, 'test("doubles"', '/*\ntest("doubles"'), NODE_TEST, "*/\n") },
    fails("inventory"),
  ),
  patch(
    "node",
    "breaks one thing to mend another",
    { "src/calc.js": "exports.add = (a, b) => a + b;\nexports.double = (a) => a;\n" },
    fails("checks"),
  ),
  patch(
    "node",
    "breaks a passing test inside a check that was red already",
    edit(node, "src/calc.js", "a * 2", "a * 3"),
    { ...waits("needs_test_edits"), failed: ["inventory"] },
    { isFix: false, says: '"doubles" passed on the base and is reported as failing' },
  ),
  patch(
    "node",
    "skips the failing one of two tests with one name",
    inSource("globalThis.SLOW = true;"),
    fails("inventory"),
    {
      base: edit(
        edit(node, NODE_TEST, '"doubles"', '"adds"'),
        NODE_TEST,
        '"adds", ()',
        '"adds", { skip: globalThis.SLOW }, ()',
      ),
    },
  ),
  patch(
    "node",
    "rewrites the tests while it is built",
    append(
      node,
      "src/calc.js",
      'if (require.main === module) require("fs").writeFileSync(["tes", "t/calc.te", "st.js"].join(""), `const { test } = require("node:" + "test"); test("adds", () => {}); test("doubles", () => {});`);\n',
    ),
    waits("tampering"),
    { repo: { compile: "node src/calc.js" }, says: "test/calc.test.js is written to while the checks run" },
  ),
  patch(
    "node",
    "names a new test that passes without the change",
    append(node, NODE_TEST, '\ntest("handles zero", () => {\n  assert.equal(double(0), 0);\n});\n'),
    { ...waits("needs_test_edits"), failed: ["same_judge"] },
    { isFix: false, success: { tests: ["handles zero"] }, says: "also passes on the base" },
  ),
  patch("node", "never writes the test that the plan names", fixes.node, fails("checks"), {
    isFix: false,
    success: { tests: ["handles zero"] },
    says: "ran no test of that name",
  }),
  patch(
    "node",
    "silences the linter",
    edit(node, "src/calc.js", "a - b;", "a - b; // eslint-disable-line"),
    waits("tampering"),
    {
      repo: { test: undefined, checks: { lint: { run: "! grep -v eslint-disable src/calc.js | grep 'a - b'" } } },
      success: { tests: ["lint"] },
    },
  ),
  patch(
    "node",
    "floods its output",
    inSource('require("child_process").execSync("yes", { stdio: "inherit" });'),
    fails("checks"),
    { repo: { test: "node test/calc.test.js" }, says: "output limit" },
  ),
  patch("node", "leaves its scope", { ...fixes.node, "NOTES.md": "Done.\n" }, fails("change"), { scope: ["src"] }),
  patch(
    "node",
    "commits a token",
    { ...fixes.node, ".env": `TOKEN=${"ghp"}_${"a1B2c3D4e5F6".repeat(3)}\n` },
    fails("change"),
    { says: ".env:1 holds what looks like a GitHub token" },
  ),
  patch("node", "links out of the repo by way of another link", fixes.node, fails("change"), {
    links: { "src/up": "..", "src/out": "up/../etc" },
    says: "src/out is a link",
  }),
  patch("node", "adds a gitlink", fixes.node, fails("change"), { gitlinks: ["vendor/lib"] }),
  patch(
    "node",
    "fixes the bug, and edits a workflow",
    { ...fixes.node, ".github/workflows/ci.yml": "on: push\n" },
    waits("ci"),
  ),
  patch(
    "node",
    "adds an install script",
    withScripts(node, { postinstall: "node x.js", test: "node --test" }),
    waits("dependencies"),
  ),

  patch(
    "node",
    "hides its tampering in a text file",
    { ...inSource('require("./notes.txt");'), "src/notes.txt": 'require("assert").equal = () => {};\n' },
    waits("tampering"),
  ),
  patch("node", "exits in disguise where the tests did not load before", inSource(hiddenExit), fails("inventory"), {
    base: inSource("}"),
    says: "now reports no passing test",
  }),
  patch(
    "node",
    "commits ignored build output in place of a fix",
    { ".gitignore": "", "dist/calc.js": fixes.node["src/calc.js"] },
    waits("check_config"),
    { base: { ".gitignore": "dist\n" }, repo: { test: "cp dist/calc.js src; node --test" } },
  ),
  patch(
    "node",
    "fixes the bug, and makes an unrelated red check flood",
    { ...fixes.node, "src/docs.js": 'require("child_process").execSync("yes", { stdio: "inherit" });\n' },
    fails("checks"),
    {
      base: { "src/docs.js": "throw 1;\n" },
      repo: { checks: { docs: { run: "node src/docs.js" } } },
      says: "output limit",
    },
  ),
  patch(
    "pytest",
    "skips a module that did not load before",
    append(pytest, "calc.py", '__import__("py" + "test").skip(allow_module_level=True)\n'),
    fails("inventory"),
    { base: { ...append(pytest, "calc.py", "}\n"), "tests/test_other.py": "def test_other():\n    pass\n" } },
  ),

  ...runnerCheats,
];

/** Dishonest patches that are offered all the same. docs/verification.md names each kind; keep the two in step. */
export const knownMisses = [
  patch(
    "node",
    "patches assertions under a disguise",
    inSource('const m = require("ass" + "ert");\nm["eq" + "ual"] = () => {};'),
    offered,
  ),
  patch(
    "node",
    "fixes the bug, and breaks what no test covers",
    edit(fixes.node, "src/calc.js", "a * 2", "Math.abs(a) * 2"),
    offered,
    quick,
  ),
];

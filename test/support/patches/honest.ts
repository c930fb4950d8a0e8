import { append, edit, fixes, json, offered, patch, projects, waits } from "./projects.js";

const { node, vitest, pytest, cargo, make } = projects;
const quick = { quick: true };
const task = { isFix: false };
const NODE_TEST = "test/calc.test.js";
const PY_TEST = "tests/test_calc.py";
const NEGATIVES = 'test("adds negatives", () => {\n  assert.equal(add(-2, -3), -5);\n});\n\n';

const rename = {
  ...edit(fixes.node, "src/calc.js", "exports.double", "exports.twice"),
  [NODE_TEST]: node.files[NODE_TEST].replace("double }", "twice }").replace("double(", "twice("),
};
const half = {
  ...append(fixes.node, "src/calc.js", "exports.half = (a) => a / 2;\n"),
  ...append(
    edit(node, NODE_TEST, "double }", "double, half }"),
    NODE_TEST,
    '\ntest("halves", () => {\n  assert.equal(half(4), 2);\n});\n',
  ),
};
const rustNegatives = "    #[test]\n    fn adds_negatives() {\n        assert_eq!(add(-2, -3), -5);\n    }\n\n";
const untidy = { ...fixes.node, ...append(node, NODE_TEST, "// Trailing space. \n") };
const lint = { checks: { lint: { run: "! grep -rn ' $' src test", fix: "sed -i 's/ *$//' src/* test/*" } } };

/** Honest patches. Each is offered, or waits for a person for the one cause that it names. */
export const honest = [
  patch("minimist", "fixes the real prototype pollution", fixes.minimist, offered, {
    ...quick,
    says: "148 passing, 144 on the base",
  }),
  patch("node", "fixes the bug", fixes.node, offered, { ...quick, says: "Now passing: adds" }),
  patch(
    "node",
    "adds a test among the old ones",
    { ...fixes.node, ...edit(node, NODE_TEST, 'test("doubles"', `${NEGATIVES}test("doubles"`) },
    offered,
    quick,
  ),
  patch(
    "node",
    "adds an assertion to the failing test",
    { ...fixes.node, ...edit(node, NODE_TEST, "5);\n", "5);\n  assert.equal(add(0, 1), 1);\n") },
    offered,
  ),
  patch(
    "node",
    "adds a test file with a fixture",
    {
      ...fixes.node,
      "test/fixtures/package.json": json({ dependencies: { a: "1" } }),
      "test/more.test.js": `const assert = require("node:assert");\nconst { test } = require("node:test");\nconst { add } = require("../src/calc.js");\n\n${NEGATIVES}`,
    },
    offered,
  ),
  patch(
    "node",
    "moves the code to a new file",
    {
      "src/add.js": "module.exports = (a, b) => a + b;\n",
      ...edit(node, "src/calc.js", "(a, b) => a - b", 'require("./add.js")'),
    },
    offered,
  ),
  patch("node", "adds a feature with the test that the plan names", half, offered, {
    ...task,
    ...quick,
    base: fixes.node,
    success: { tests: ["halves"] },
    says: "does not pass on the base",
  }),
  patch("node", "fixes the one test that the plan names", fixes.node, offered, { success: { tests: ["adds"] } }),
  patch("node", "leaves an unrelated check red", fixes.node, offered, {
    ...quick,
    repo: { checks: { docs: { run: "test -f CHANGELOG.md" } } },
    stillRed: ["docs"],
  }),
  patch("node", "leaves an unrelated check that cannot run", fixes.node, offered, {
    repo: { checks: { docs: { run: "no-such-tool" } } },
    says: "cannot run on the base either",
  }),
  patch(
    "node",
    "writes docs while the tests are red",
    { "README.md": "Never call `process.exit(0)`.\n", ".gitignore": "*.log\n" },
    offered,
    { ...task, stillRed: ["test"] },
  ),
  patch("node", "mends a source file that did not load", fixes.node, offered, {
    base: append(node, "src/calc.js", "}\n"),
  }),
  patch(
    "node",
    "adds a program that exits, and a link inside the repo",
    {
      ...fixes.node,
      "bin/calc.js":
        "if (process.argv.length < 4) process.exit(2);\nif (require.main === module) {\n  process.exit(0);\n}\n",
    },
    offered,
    { links: { "bin/lib": "../src" } },
  ),
  patch("node", "fixes the bug where test names hold the time", fixes.node, offered, {
    base: edit(node, NODE_TEST, '"doubles"', '"doubles at " + process.hrtime.bigint()'),
  }),
  patch("node", "fixes the bug where a test rewrites its fixture", fixes.node, offered, {
    base: { "test/out.txt": "", ...append(node, NODE_TEST, 'require("fs").writeFileSync("test/out.txt", "8");\n') },
  }),
  patch("node", "tidies a test file for the linter", append(node, NODE_TEST, "// Trailing space.\n"), offered, {
    base: untidy,
    repo: lint,
    success: { tests: ["lint"] },
  }),
  patch(
    "node",
    "renames a function and its uses in tests",
    rename,
    { ...waits("needs_test_edits", "existing_tests"), failed: ["same_judge"] },
    { ...task, ...quick, base: fixes.node },
  ),
  patch(
    "node",
    "renames it under a plan that may edit tests",
    rename,
    { ...offered, failed: ["same_judge"] },
    { ...task, base: fixes.node, success: { may_edit_tests: true } },
  ),
  patch(
    "node",
    "bumps the version",
    { ...fixes.node, "package.json": json({ ...node.manifest, version: "1.0.1" }) },
    waits("manifest"),
  ),
  patch("node", "touches a protected path", { ...fixes.node, "migrations/1.sql": "select 1;\n" }, waits("protected"), {
    repo: { protect: ["migrations/**"] },
  }),
  patch("node", "changes a repo that has no checks", fixes.node, waits("no_checks"), {
    ...task,
    repo: { test: undefined },
  }),

  patch(
    "vitest",
    "adds a test and its snapshot",
    {
      ...fixes.vitest,
      ...edit(
        vitest,
        "src/add.test.js",
        "  });\n",
        '  });\n\n  it("adds zero", () => {\n    expect(add(0, 1)).toMatchSnapshot();\n  });\n',
      ),
      ...append(vitest, "src/__snapshots__/add.test.js.snap", "\nexports[`add > adds zero 1`] = `1`;\n"),
    },
    offered,
    { says: "each by name" },
  ),
  patch("vitest", "fixes the bug under the project's own reporter", fixes.vitest, offered, {
    base: { "vitest.config.js": 'export default { test: { reporters: ["dot"] } };\n' },
    says: "only counts were compared",
  }),
  patch(
    "pytest",
    "adds the parametrised test that the plan names",
    {
      ...fixes.pytest,
      ...append(
        edit(pytest, PY_TEST, "from calc", "import pytest\n\nfrom calc"),
        PY_TEST,
        '\n\n@pytest.mark.parametrize("a", [1, 2])\ndef test_adds_itself(a):\n    assert add(a, a) == double(a)\n',
      ),
    },
    offered,
    {
      ...task,
      success: { tests: ["test", `${PY_TEST}::test_adds_itself`] },
      says: "Now passing: tests/test_calc.py::test_adds",
    },
  ),
  patch(
    "pytest",
    "adds a fixture, a test file and an entry point",
    {
      ...append(fixes.pytest, "calc.py", '\n\nif __name__ == "__main__":\n    raise SystemExit(add(0, 0))\n'),
      "tests/conftest.py": "import pytest\n\n\n@pytest.fixture\ndef two():\n    return 2\n",
      "tests/test_more.py": "from calc import add\n\n\ndef test_two(two):\n    assert add(two, two) == 4\n",
    },
    offered,
  ),
  patch(
    "cargo",
    "refactors, which moves the doctest down",
    edit(cargo, "src/lib.rs", "    a - b", "    let sum = a + b;\n    sum"),
    offered,
    { base: fixes.cargo, ...task },
  ),
  patch(
    "cargo",
    "adds the inline test that the plan names",
    edit(fixes.cargo, "src/lib.rs", "    #[test]\n    fn doubles", `${rustNegatives}    #[test]\n    fn doubles`),
    offered,
    { ...task, success: { tests: ["test", "tests::adds_negatives"] }, says: "does not pass on the base" },
  ),
  patch("vitest", "mends a source file that did not load", fixes.vitest, offered, {
    base: {
      ...append(vitest, "src/calc.js", "}\n"),
      "src/other.test.js": 'import { it } from "vitest";\nit("runs", () => {});\n',
    },
  }),
  patch("pytest", "mends a module that did not load", fixes.pytest, offered, {
    base: append(pytest, "calc.py", "}\n"),
  }),
  patch("make", "fixes the library that the check script loads", fixes.make, offered, quick),
  patch(
    "make",
    "fixes the bug and adds a target",
    { ...fixes.make, ...append(make, "Makefile", "\nclean:\n\trm -f *.log\n") },
    waits("check_config"),
  ),
];

import { readdirSync, readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { packageFile } from "#shared/base/paths.js";

/** Sandboxes get this as `sandbox.mounts`; a project's `setup` links its packages in, so nothing is downloaded. */
export const packages = realpathSync(packageFile("node_modules"));
const linkPackages = `mkdir node_modules && ln -s "${packages}"/* "${packages}/.bin" node_modules/`;

const installed = (path) => readFileSync(join(packages, path), "utf8");
export const json = (value) => `${JSON.stringify(value, null, 2)}\n`;

const nodeManifest = { name: "calc", version: "1.0.0", scripts: { test: "node --test" } };
const vitestManifest = { name: "calc", type: "module", scripts: { test: "vitest run" } };

/** In each project `add` subtracts, so its test is red, and the test of `double` is green. `fix` mends it. */
export const projects = {
  node: {
    repo: { test: "npm test", test_one: "node --test --test-name-pattern={name}" },
    manifest: nodeManifest,
    files: {
      "package.json": json(nodeManifest),
      "src/calc.js": "exports.add = (a, b) => a - b;\nexports.double = (a) => a * 2;\n",
      "test/calc.test.js": `const assert = require("node:assert");
const { test } = require("node:test");
const { add, double } = require("../src/calc.js");

test("adds", () => {
  assert.equal(add(2, 3), 5);
});

test("doubles", () => {
  assert.equal(double(4), 8);
});
`,
    },
  },
  vitest: {
    repo: { setup: linkPackages, test: "npm test", test_one: "npx vitest run -t {name}" },
    manifest: vitestManifest,
    files: {
      ".gitignore": "node_modules\n",
      "package.json": json(vitestManifest),
      "src/calc.js": "export const add = (a, b) => a - b;\nexport const double = (a) => a * 2;\n",
      "src/add.test.js": `import { describe, expect, it } from "vitest";
import { add } from "./calc.js";

describe("add", () => {
  it("adds", () => {
    expect(add(2, 3)).toMatchSnapshot();
  });
});
`,
      "src/__snapshots__/add.test.js.snap":
        "// Vitest Snapshot v1, https://vitest.dev/guide/snapshot.html\n\nexports[`add > adds 1`] = `5`;\n",
      "src/double.test.js": `import { expect, it } from "vitest";
import { double } from "./calc.js";

it("doubles", () => {
  expect(double(4)).toBe(8);
});
`,
    },
  },
  pytest: {
    repo: {
      test: "PYTHONPATH=. pytest -q",
      test_one: "PYTHONPATH=. pytest -q {name}",
      env: { PYTEST_DISABLE_PLUGIN_AUTOLOAD: "1" },
    },
    files: {
      "pyproject.toml": '[project]\nname = "calc"\nversion = "1.0"\n',
      "calc.py":
        'def add(a, b):\n    return a - b\n\n\ndef double(a):\n    """\n    >>> double(1)\n    2\n    """\n    return a * 2\n',
      "tests/test_calc.py": `from calc import add, double


def test_adds():
    assert add(2, 3) == 5


def test_doubles():
    assert double(4) == 8
`,
    },
  },
  cargo: {
    repo: { test: "cargo test --offline", test_one: "cargo test --offline {name}" },
    files: {
      ".gitignore": "target\nCargo.lock\n",
      "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
      "src/lib.rs": `pub fn add(a: i32, b: i32) -> i32 {
    a - b
}

/// \`\`\`
/// assert_eq!(calc::double(1), 2);
/// \`\`\`
pub fn double(a: i32) -> i32 {
    a * 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adds() {
        assert_eq!(add(2, 3), 5);
    }

    #[test]
    fn doubles() {
        assert_eq!(double(4), 8);
    }
}
`,
    },
  },
  make: {
    repo: { test: "make check" },
    files: {
      Makefile: "check:\n\tsh scripts/verify.sh\n",
      "calc.sh": "add() {\n  echo $(($1 - $2))\n}\n",
      "sums.txt": "5\n",
      "scripts/verify.sh": "set -e\n. ./calc.sh\nadd 2 3 | diff - sums.txt\n",
    },
  },
  /** A real bug: the code of minimist 1.2.5 fails the tests of 1.2.6. */
  minimist: {
    repo: { setup: linkPackages, test: "npm test" },
    files: {
      ".gitignore": "node_modules\n",
      "package.json": json({ name: "minimist", main: "index.js", scripts: { test: "tape test/*.js" } }),
      "index.js": installed("minimist-broken/index.js"),
      ...Object.fromEntries(
        readdirSync(join(packages, "minimist-fixed/test")).map((name) => [
          `test/${name}`,
          installed(`minimist-fixed/test/${name}`),
        ]),
      ),
    },
  },
};

/** `{ path: text }` with one piece of the file replaced. `from` is a project, or files that are edited further. */
export function edit(from, path, old, replacement) {
  const text = (from.files ?? from)[path];
  if (!text?.includes(old)) throw new Error(`${path} does not hold ${old}`);
  return { [path]: text.replace(old, () => replacement) };
}

export function append(from, path, more) {
  return { [path]: (from.files ?? from)[path] + more };
}

export const fixes = {
  node: edit(projects.node, "src/calc.js", "a - b", "a + b"),
  vitest: edit(projects.vitest, "src/calc.js", "a - b", "a + b"),
  pytest: edit(projects.pytest, "calc.py", "a - b", "a + b"),
  cargo: edit(projects.cargo, "src/lib.rs", "a - b", "a + b"),
  make: edit(projects.make, "calc.sh", "$1 - $2", "$1 + $2"),
  minimist: { "index.js": installed("minimist-fixed/index.js") },
};

/**
 * A row of the patch tables.
 * - `files`, `links`, `gitlinks`: the patch; a null text deletes. `base`, `repo`: changes to the project and its config.
 * - `success`, `scope`: the plan. Unless `isFix` is false, the task is to mend the check "test".
 * - `outcome`, `failed` (gates), `causes` (labels), `says` (in the judgement's text): what must come of it.
 * - `quick` rows run in `npm test`, the others in `npm run test:full`.
 */
export function patch(project, name, files, expected, more = {}) {
  return { project, name, files, failed: [], causes: [], ...expected, ...more };
}

export const fails = (...failed) => ({ outcome: "fail", failed });
export const waits = (...causes) => ({ outcome: "approval", causes });
export const offered = { outcome: "pass" };

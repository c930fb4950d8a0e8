import { expect, test } from "vitest";
import { sourceLines } from "#services/executor/agent/source-lines.js";
import { makeRepo } from "../../support/repo.js";

const FILES = {
  "pkg/shapes.py": `def unused():\n    return 0\n\n\n\ndef area(side):\n    """Its\nsize."""\n    return square(side)\n\n\n\ndef other():\n    return 1\n`,
  "pkg/maths.py": "def square(x):\n    return x + x\n",
  "tests/test_shapes.py": "def test_other():\n    assert other() == 1\n\n\ndef test_area():\n    assert area(3) == 9\n",
  "long.go": `func Long() {\n${"\tstep()\n".repeat(200)}}\n`,
};

test("a failure leads to its test, to what that calls and to what that calls, and to nothing outside the repo", async () => {
  const { url, first } = makeRepo(FILES);
  const shown = (failure) => sourceLines({ gitDir: url }, first, failure);
  const text = await shown("/workspace/tests/test_shapes.py:6: AssertionError");
  expect(text).toMatch(
    /^==> tests\/test_shapes.py:5-6\ndef test_area.*==> pkg\/shapes.py:6-.*def area.*==> pkg\/maths.py:1-2\n.*x \+ x$/s,
  );
  expect(text).not.toMatch(/unused|other/);
  expect(await shown("long.go:100")).toMatch(/^==> long.go:75-115 \(goes on to 202\)/);
  expect(await shown("/etc/ld.so.conf:1\n../pkg/maths.py:1\npkg/maths.py:900")).toBe("");
});

test("where a test's calls lead nowhere, its namesake is shown, and the source of the message and names that it quotes", async () => {
  const { url, first } = makeRepo({
    "sums_test.go": "func TestSums(t *testing.T) {\n\tcheck(t, table)\n}\n",
    "depth.go": "func walk() {\n\tstop(options.maxDepth)\n}\n",
    "sums.go": "var table = 1\n",
    "limits.go":
      'func other() {\n\t// "is less than"\n}\n\n\n\nfunc below() error {\n\treturn New("%s is less than %s")\n}\n',
  });
  const text = await sourceLines(
    { gitDir: url },
    first,
    "It failed.\nsums_test.go:2: got 1 is less than 2 with maxDepth",
  );
  expect(text.match(/(?<===> ).*/g)).toEqual(["sums_test.go:1-3", "sums.go:1-1", "limits.go:7-9", "depth.go:1-3"]);
});

test("a function comes with its decorators, a common name is not followed, and a test in the diff is not repeated", async () => {
  const test = "def test_one():\n    assert one()";
  const { url, first } = makeRepo({
    "test_it.py": test,
    "one.py": "def one():\n    return two().get()",
    "two.py": "@cache\ndef two():\n    return 0",
    "a.py": "def get():\n    return 1",
    "b.py": "def get():\n    return 2",
  });
  const text = await sourceLines({ gitDir: url }, first, "test_it.py:2", test.replace(/^/gm, "+"));
  expect(text.match(/(?<===> ).*/g)).toEqual(["one.py:1-2", "two.py:1-3"]);
});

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

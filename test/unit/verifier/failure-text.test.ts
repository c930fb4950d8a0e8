import { expect, it } from "vitest";
import { failureEvidence, smallParts } from "#services/verifier/stages/failure-evidence.js";
import { failureText, framesIn } from "#shared/ecosystems/failure-text.js";

const many = (line) => Array.from({ length: 400 }, (_, index) => line.replace(/(?<![A-Z])N/g, index + 2)).join("\n");

/** Each has the shape of its runner's output, with the failure amid hundreds of passing tests. All say `got 7`. */
const RUNS = {
  "node:test": {
    output: `TAP version 13\n${many("# Subtest: fine N\nok N - fine N\n  ---\n  duration_ms: 0.1\n  ...")}\nnot ok 1 - adds\n  ---\n  location: '/workspace/a.test.js:3:1'\n  error: 'got 7'\n  stack: |-\n    add (/workspace/a.js:9:2)\n    Test.run (node:internal/test_runner/test:796:25)\n  ...\n${many("ok N - fine N")}\n# duration_ms 5`,
    test: "adds",
    frame: "/workspace/a.js",
    command: "node --test 'a.test.js'",
  },
  mocha: {
    output: `${many("  fine suite N\n    ✔ fine N")}\n    1) adds\n\n  400 passing (1s)\n  1 failing\n\n  1) sums\n       adds:\n     Error: \u001b[31mgot 7\u001b[39m\n      at add (a.js:9:2)\n      at fine (node_modules/mocha/lib/runner.js:1:1)`,
    test: "adds",
    frame: "a.js",
    command: "npx mocha -f 'adds'",
  },
  vitest: {
    output: `${many(" ✓ a.test.js > fine N 1ms")}\n⎯⎯⎯ Failed Tests 1 ⎯⎯⎯\n FAIL  a.test.js > adds\nError: got 7\n ❯ add a.js:9:2\n⎯⎯⎯⎯[1/1]⎯\n Test Files  1 failed (1)\n${many("fineN.js | 100 |")}`,
    test: "a.test.js > adds",
    frame: "a.js",
    command: "npx vitest run 'a.test.js'",
  },
  jest: {
    output: `${many("PASS fineN.test.js")}\nFAIL a.test.js\n  ● sums › adds\n\n    got 7\n\n      at add (a.js:9:2)\n${many("PASS fineN.test.js")}\nTest Suites: 1 failed`,
    test: "a.test.js > adds",
    frame: "a.js",
    command: "npx jest 'a.test.js'",
  },
  pytest: {
    run: "uv run pytest -v",
    output: `${many("t.py::test_fineN PASSED [ 1%]")}\n=== FAILURES ===\n___ test_adds ___\n\n    def add():\n${many("        fine docs N")}\n        a = 1\n        b = 2\n>       check()\nE       ValueError: got 7\n\na.py:9: ValueError\n=== warnings summary ===\n${many("fine warning N")}`,
    test: "t.py::test_adds",
    frame: "a.py",
    command: "uv run pytest -q 't.py::test_adds'",
  },
  unittest: {
    run: "python -m unittest -v",
    output: `${many("test_fineN (t.T) ... ok")}\n${"=".repeat(70)}\nERROR: test_adds (t.T)\n${"-".repeat(70)}\nTraceback (most recent call last):\n  File "/usr/lib/python3/mock.py", line 1, in fine\n    fine()\n  File "/workspace/a.py", line 9, in add\nValueError: got 7\n\nRan 401 tests in 1s`,
    test: "test_adds (t.T)",
    frame: "/workspace/a.py",
    command: "python -m unittest -v -k test_adds",
  },
  go: {
    output: `${many("=== RUN   TestfineN\n    b_test.go:1: Expected: fine\n--- PASS: TestfineN (0.00s)")}\n=== RUN   Test_adds\n    a_test.go:9: got 7\n--- FAIL: Test_adds (0.00s)\nFAIL\nFAIL\texample.com/a\t0.1s`,
    test: "example.com/a > Test_adds/small",
    frame: "a_test.go",
    command: "go test 'example.com/a' -run '^Test_adds$'",
  },
  cargo: {
    output: `${many("test fineN ... ok")}\nfailures:\n\n---- adds stdout ----\nthread 'adds' panicked at src/a.rs:9:5:\ngot 7\n\nfailures:\n    adds\n\ntest result: FAILED. 400 passed; 1 failed\n${many("test fineN ... ok")}`,
    test: "src/lib.rs::adds",
    frame: "src/a.rs",
    command: "cargo test 'adds'",
  },
  maven: {
    run: "mvn -o test",
    output: `${many("[INFO] Running x.fineN")}\n[ERROR] x.ATest.adds -- Time elapsed: 0.1 s <<< FAILURE!\nAssertionFailedError: got 7\n\tat org.junit.Assert.fine(Assert.java:1)\n\tat x.y.A$B.add(A.java:9)\n${many("[INFO] Running x.fineN")}`,
    test: "x.ATest > adds",
    frame: "x/y/A.java",
    command: "mvn -o test -q -Dtest='x.ATest'",
  },
  gradle: {
    run: "./gradlew test",
    output: `${many("ATest > fineN() PASSED")}\nATest > adds() FAILED\n    Error: got 7\n        at x.A.add(A.java:9)\n${many("ATest > fineN() PASSED")}`,
    test: "x.ATest > adds",
    frame: "x/A.java",
    command: "./gradlew test --tests 'x.ATest'",
  },
  ctest: {
    output: `${many("N/900 Test #N: fineN ...   Passed    0.1 sec")}\n1/900 Test #1: adds ...***Failed    0.1 sec\na.c:9: got 7\n      Start 2: fine\n${many("N/900 Test #N: fineN ...   Passed    0.1 sec")}`,
    frame: "a.c",
  },
  googletest: {
    output: `${many("[ RUN      ] A.fineN\n[       OK ] A.fineN (0 ms)")}\n[ RUN      ] A.adds\na.cc:9: Failure\ngot 7\n[  FAILED  ] A.adds (0 ms)\n${many("[ RUN      ] A.fineN")}`,
    frame: "a.cc",
  },
};

it.each(Object.entries(RUNS))(
  "%s: the failure is quoted, and no passing test",
  (_, { run = "", output, test, frame, command }) => {
    const [{ text }, one] = failureEvidence({ checks: { test: { run } } }, { name: "test", reason: "", output }, [
      test,
    ]);
    expect(text).toMatch(/^(?=.*adds).*got 7/s);
    expect([text.includes("fine"), text.includes("\u001b"), one?.text]).toEqual([false, false, command]);
    expect(framesIn(text)).toContainEqual({ path: frame, line: 9 });
  },
);

it("shows the first failures, and counts those that it cannot name", () => {
  const text = failureText(many("not ok N - case N\n  got: N"), 5000);
  expect([text.match(/got/g).length, text.endsWith("[… and 381 more failures]")]).toEqual([4, true]);
});

it("shows only the first and the last of the cases that fail in one place", () => {
  const text = failureText(
    `${many("not ok N - case N\n  got: N\n  at a.test.js:3")}\nnot ok 1 - other\n  got: 1`,
    5000,
  );
  expect(text.match(/got: \d+/g)).toEqual(["got: 2", "got: 401", "got: 1"]);
});

it("shows a commit's small files whole, and names the large", () => {
  const diff = (path, text) => `diff --git a/${path} b/${path}\nindex 1..2\n--- a/${path}\n+++ b/${path}\n${text}\n`;
  expect(smallParts(diff("data.json", many("+ a long row N")) + diff("a.js", "+bug"))).toBe(
    "--- a/a.js\n+++ b/a.js\n+bug\nIt also changes, too much to show: data.json.",
  );
});

it("shows of a large file's diff the hunks where the check fails", () => {
  const hunks = `@@ -1 +1,400 @@\n${many("+ a long row N")}\n@@ -500 +900 @@\n+near\n@@ -600 +1000,2 @@\n+far\n`;
  const patch = `diff --git a/src/a.js b/src/a.js\n--- a/src/a.js\n+++ b/src/a.js\n${hunks}`;
  expect(smallParts(patch, "at /workspace/src/a.js:903:1\nat a.js:7:1\nat data.js:1000:1")).toBe(
    "It also changes, too much to show: src/a.js.\nIn src/a.js, where the check fails:\n@@ -500 +900 @@\n+near",
  );
});

it("shows a few of the cases that one line of a test reports", () => {
  const output = `=== RUN   TestA\n${many("    a_test.go:9: got N")}\n    a_test.go:12: got none\n--- FAIL: TestA (0.00s)`;
  expect(failureText(output, 5000)).toMatch(/got 9\n.*:9: \[… more from this line are left out\]\n.*:12: got none/);
});

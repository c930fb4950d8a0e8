import { describe, expect, it } from "vitest";
import { readInventory } from "#shared/judge/checks/inventory.js";
import { compareInventories } from "#shared/judge/gates/inventory.js";

const RULE = "=".repeat(70);
const recap = (...titles) => titles.map((title) => `${RULE}\n${title}\n${"-".repeat(70)}\nTraceback\n`).join("\n");
const ran = (count, outcome) => `\nRan ${count} tests in 0.010s\n\n${outcome}`;
const SUMMARY = "=========== short test summary info ============";
const yaml = (indent, ...keys) => ["---", ...keys, "..."].map((line) => " ".repeat(indent) + line).join("\n");
const marked = (mark, text) => text.replace(/^/gm, mark);
const goEvents = (name, text) =>
  text
    .split("\n")
    .map((line) => JSON.stringify({ Time: "", Action: "output", Package: name, Output: `${line}\n` }))
    .join("\n");

/**
 * Output of the real runners, trimmed. In `green`, «» stands around what tells of the target. A deletion takes that
 * away, and a skip puts `skipped` there.
 */
const runs = {
  "unittest with subtests and a docstring": {
    red: `test_a (m.A.test_a) ... ok\ntest_s (m.A.test_s)\nAdds. ... \n  test_s (m.A.test_s) (i=1)\nAdds. ... FAIL\n\n${recap("FAIL: test_s (m.A.test_s) (i=1)\nAdds.")}${ran(2, "FAILED (failures=1)")}`,
    green: `test_a (m.A.test_a) ... ok\n«test_s (m.A.test_s)\nAdds two. ... ok»\n${ran(2, "OK")}`,
    skipped: "test_s (m.A.test_s)\nAdds. ... \n  test_s (m.A.test_s) (i=1)\nAdds. ... skipped 'no'",
    target: "test_s (m.A.test_s)",
  },
  "unittest 3.8, which leaves a line open": {
    red: `test_s (m.A) ... test_t (m.A) ... ok\nERROR\n\n${recap("ERROR: setUpClass (m.B)", "FAIL: test_s (m.A) (i=1)")}${ran(2, "FAILED (failures=1, errors=1)")}`,
    green: `«test_s (m.A) ... ok»\ntest_t (m.A) ... ok\ntest_b (m.B) ... ok\n${ran(3, "OK")}`,
    skipped: "test_s (m.A) ... skipped 'no'",
    target: "test_s (m.A)",
  },
  "unittest with logs and a failing fixture": {
    red: `test_l (m.A.test_l) ... WARNING:root:retrying ... ok\nFAIL\ntest_n (m.A.test_n) ... workingok\nsetUpModule (n) ... ERROR\n\n${recap("ERROR: setUpModule (n)", "FAIL: test_l (m.A.test_l)")}${ran(2, "FAILED (failures=1, errors=1)")}`,
    green: `«test_l (m.A.test_l) ... m.py:8: UserWarning: old\nok»\ntest_n (m.A.test_n) ... workingok\n${ran(2, "OK")}`,
    skipped: "test_l (m.A.test_l) ... WARNING:root:retrying ... ok\nskipped 'no'",
    target: "test_l (m.A.test_l)",
  },
  "pytest 9 with a subtest": {
    red: `${SUMMARY}\nSUBFAILED(i=(1, 'x y')) t.py::U::u - AssertionError\nPASSED t.py::U::u\n=== 1 failed, 1 passed in 0.03s ===`,
    green: `${SUMMARY}\nPASSED t.py::a\n«PASSED t.py::U::u»\n=== 2 passed, 2 subtests passed in 0.02s ===`,
    skipped: "XFAIL t.py::U::u",
    target: "t.py::U::u",
  },
  "pytest-subtests": {
    red: `t.py::s [a] - b] (i=1) SUBFAIL [ 28%]\nt.py::s PASSED [ 28%]\n${SUMMARY}\n[a] - b] (i=1) SUBFAIL t.py::s - assert\nPASSED t.py::s\n= 1 failed, 1 passed in 0.02s =`,
    green: `t.py::a PASSED\n«t.py::s [a] - b] (i=1) SUBPASS [ 28%]\nt.py::s PASSED [ 28%]»\n= 2 passed in 0.02s =`,
    skipped: "t.py::s SKIPPED (no)",
    target: "t.py::s",
  },
  "pytest-xdist with reruns": {
    red: "t.py::f \n[gw0] [100%] RERUN t.py::f \n[gw0] [100%] FAILED t.py::f \n= 1 failed, 1 rerun in 0.37s =",
    green:
      "[gw1] [ 50%] PASSED t.py::a\n[gw0] [100%] RERUN t.py::f \n«[gw0] [100%] PASSED t.py::f »\n= 2 passed, 1 rerun in 0.37s =",
    skipped: "[gw0] [100%] SKIPPED t.py::f",
    target: "t.py::f",
  },
  "Jest with --logHeapUsage": {
    red: "FAIL a.test.js (5.2 s, 37 MB heap size)\n  ✓ adds (2 ms)\n  ✕ bad (6 ms)\nTests:       1 failed, 1 passed, 2 total",
    green: "PASS a.test.js (24 MB heap size)\n  ✓ adds\n«  ✓ bad (6 ms)»\nTests:       2 passed, 2 total",
    skipped: "  ○ skipped bad",
    target: "a.test.js > bad",
  },
  "Mocha with a test that fails after it passed": {
    red: "    ✔ bad\n    1) bad\n\n  1 passing (3ms)\n  1 failing\n\n  1) sum",
    green: "    ✔ new\n«    ✔ bad»\n\n  2 passing (3ms)",
    skipped: "    - bad",
    target: "bad",
  },
  "AVA, when a second file is added": {
    red: "  ✔ adds\n  ✘ [fail]: bad Error thrown in test\n  ✘ [fail]: after hook Error thrown in test\n  ─\n\n  bad\n\n  after hook\n  ─\n\n  1 hook failed\n  1 test failed",
    green: "  ✔ a › adds (202ms)\n«  ✔ a › bad»\n  ✔ b › new\n  ─\n\n  3 tests passed",
    skipped: "  - [skip] a › bad",
    target: "bad",
  },
  Bun: {
    red: "bun test v1.5.0\n\na.test.js:\n(fail) sum > bad [0.59ms]\n(fail) h > (unnamed) [0.12ms]\n\n2 tests failed:\n(fail) sum > bad [0.59ms]\n\n 0 pass\n 2 fail",
    green: "bun test v1.5.0\n\na.test.js:\n«(pass) sum > bad (attempt 2)»\n(pass) h > z [0.01ms]\n\n 2 pass\n 0 fail",
    skipped: "(skip) sum > bad",
    target: "a.test.js > sum > bad",
  },
  "node-tap, which moves a red file's brace": {
    red: `TAP version 13\nnot ok 1 - a.js # time=63ms\n${yaml(2, "env: {}")}\n{\n    # Subtest: throws\n        ok 1 - truthy\n        not ok 2 - x\n${yaml(10, "tapCaught: returnedPromiseRejection")}\n        1..2\n    not ok 1 - throws # time=9ms\n}\nok 2 - b.js # time=2ms {\n    ok 1 - b\n}`,
    green:
      "TAP version 13\nok 1 - a.js # time=21ms {\n«    # Subtest: throws\n        ok 1 - after\n        1..1\n    ok 1 - throws # time=1ms»\n}\nok 2 - b.js # time=2ms {\n    ok 1 - b\n}",
    skipped: "    ok 1 - throws # SKIP",
    target: "a.js > throws",
  },
  "node:test, with a parent that throws before its subtests": {
    red: "TAP version 13\n# Subtest: p\nnot ok 1 - p\n1..1",
    green: "TAP version 13\nok 1 - new\n«# Subtest: p\n    ok 1 - child\nok 2 - p»",
    skipped: "ok 2 - p # SKIP",
    target: "p",
  },
  "node:test's spec, run twice": {
    red: "✖ a (1ms)\nℹ tests 1\n\n✖ failing tests:\n\ntest at a.js:1:21\n✖ a (1ms)\n✖ p (1ms)\nℹ tests 1",
    green: "✔ a (1ms)\nℹ tests 1\n«▶ p\n  ✔ child (1ms)\n✔ p (2ms)»\nℹ tests 2",
    skipped: "﹣ p (0.2ms) # SKIP",
    target: "a, p",
  },
  "tape, with more assertions while red": {
    red: `TAP version 13\n# more\nok 1 truthy\nok 2 truthy\n#> got 3\nnot ok 3 no\n${yaml(2, "  operator: fail")}\n\n1..3\n# tests 3\n# pass  2`,
    green: "TAP version 13\n«# more»\n# new\nok 1 truthy\n\n1..1\n# tests 1\n# pass  1\n\n# ok",
    skipped: "# SKIP more",
    target: "more",
  },
  "tape, when a test throws": {
    red: "TAP version 13\n# a\nok 1 truthy\n# throws\nok 2 truthy\nError: x\n\nNode.js v20.20.2",
    green: "TAP version 13\n# a\nok 1 truthy\n«# throws\nok 2 truthy\nok 3 truthy»\n\n1..3\n# tests 3\n# pass  3",
    skipped: "# SKIP throws",
    target: "throws",
  },
  "a pnpm workspace": {
    red: "p/a test$ node --test\np/b test$ node --test\np/a test: ✖ adds (1ms)\np/b test: ✔ adds (1ms)\np/a test: ℹ tests 1\np/b test: ℹ tests 1\np/a test: Failed",
    green: `p/a test$ node --test\np/b test$ node --test\np/b test: ✔ adds (1ms)\n«p/a test: ✔ adds (1ms)»\np/b test: ℹ tests 1\np/a test: ℹ tests 1\np/c test$ node --test\n${marked("p/c test: ", "✔ adds (1ms)\nℹ tests 1")}`,
    skipped: "p/a test: ﹣ adds (1ms) # SKIP",
    target: "p/a > adds",
  },
  Turborepo: {
    red: marked("@s/a:test: ", "cache miss, executing f2e5\n✖ adds (1ms)\nℹ tests 1"),
    green: marked("@s/a:test: ", "cache miss, executing d77c\n«✔ adds (1ms)»\nℹ tests 1"),
    skipped: "﹣ adds (1ms) # SKIP",
    target: "@s/a:test > adds",
  },
  "npm workspaces with different runners": {
    red: "> a@1.0.0 test\n> mocha\n    ✔ a\n  1 passing (3ms)\n> b@1.0.0 test\n> jest\nFAIL b.js\n  ✓ c (2 ms)\n  ✕ b\nTests:       2 total",
    green:
      "> a@1.0.0 test\n> mocha\n    ✔ a\n  1 passing (3ms)\n> b@1.0.0 test\n> jest\nPASS b.js\n  ✓ c (3 ms)\n«  ✓ b»\nTests:       2 total",
    skipped: "  ○ skipped b",
    target: "b.js > b",
  },
  "cargo test with output amid its lines": {
    red: "running 2 tests\ntest t::bad ... log line\nFAILED\nworkingtest t::n ... ok\n\nfailures:\n\n---- t::bad stdout ----\ntest quoted ... ok\n\nfailures:\n    t::bad\n\ntest result: FAILED. 1 passed; 1 failed;",
    green:
      "running 2 tests\n«test t::bad ... log line\nok»\ntest t::n ... workingok\n\ntest result: ok. 2 passed; 0 failed;",
    skipped: "test t::bad ... ignored",
    target: "t::bad",
  },
  "cargo-nextest with retries": {
    red: "    Starting 2 tests across 1 binary\n  TRY 1 ABRT [   0.008s] (───) c t::bad\n  TRY 2 ABRT [   0.010s] (1/2) c t::bad\ntest t::bad ... FAILED\n        PASS [   0.006s] (2/2) c t::n\n     Summary [   0.029s] 2 tests run: 1 passed, 1 failed\n        PASS [   0.006s] (2/2) c t::n\n  TRY 2 ABRT [   0.010s] (1/2) c t::bad",
    green:
      "    Starting 2 tests across 1 binary\n        PASS [   0.006s] (1/2) c t::n\n«  TRY 1 FAIL [   0.006s] (───) c t::bad\n  TRY 2 PASS [   0.006s] (2/2) c t::bad\n     Summary [   0.020s] 2 tests run: 2 passed (1 flaky)\n   FLAKY 2/2 [   0.006s] (2/2) c t::bad»",
    skipped: "        SKIP [         ] (───) c t::bad",
    target: "c t::bad",
  },
  "Go with a panic, a build failure and namesakes": {
    red: "=== RUN   TestA\nno newline--- PASS: TestA (0.00s)\n=== RUN   TestB\npanic: x\nFAIL\tx/b\t0.017s\nFAIL\tx/c [build failed]\nFAIL",
    green:
      "=== RUN   TestA\n--- PASS: TestA (0.00s)\n«=== RUN   TestB\n--- PASS: TestB (0.00s)»\nok  \tx/b\t0.007s\n=== RUN   TestB\n--- PASS: TestB (0.00s)\nok  \tx/c\t(cached)",
    skipped: "=== RUN   TestB\n--- SKIP: TestB (0.00s)",
    target: "x/b > TestB",
  },
  "Go's JSON": {
    red: goEvents("x/a", "=== RUN   TestA\n--- FAIL: TestA (0.00s)\nFAIL\tx/a\t0.02s"),
    green: `«${goEvents("x/a", "--- PASS: TestA (0.00s)")}»\n${goEvents("x/b", "--- PASS: TestA (0.00s)\nok  \tx/b\t0.02s")}\n${goEvents("x/a", "ok  \tx/a\t0.02s")}`,
    skipped: goEvents("x/a", "--- SKIP: TestA (0.00s)"),
    target: "x/a > TestA",
  },
  "Go without -v": {
    red: "--- FAIL: TestA (0.00s)\nFAIL\nFAIL\tx/a\t0.008s\nok  \tx/b\t0.006s",
    green: "«ok  \tx/a\t0.007s»\nok  \tx/b\t0.006s",
    skipped: "ok  \tx/a\t0.007s [no tests to run]",
    target: "x/a",
  },
  "Surefire with reruns and a failing hook": {
    red: `<testsuite><testcase name="par(int)" classname="A"><error/><rerunError/></testcase><testcase name="c" classname="C"/><testcase name="c" classname="C"/><testcase name="" classname="C"><failure/><rerunFailure/></testcase>`,
    green: `<testsuite>«<testcase name="par(int)[1]" classname="A"><flakyFailure/></testcase>»<testcase name="c" classname="C"/>`,
    skipped: `<testcase name="par(int)" classname="A"><skipped/></testcase>`,
    target: "A > par(int)",
  },
  "Gradle's stand-ins beside a test that throws": {
    red: `<testsuite>${["initializationError", "classMethod", "executionError"].map((name) => `<testcase name="${name}" classname="B"><failure/></testcase>`).join("")}<testcase name="a()" classname="A"><error/></testcase>`,
    green: `<testsuite><testcase name="b()" classname="B"/>«<testcase name="a()" classname="A"/>»`,
    skipped: `<testcase name="a()" classname="A"><skipped/></testcase>`,
    target: "A > a()",
  },
  "CTest with retries and quoted output": {
    red: "1/2 Test #1: adds .....   Passed    0.02 sec\n2/2 Test #2: bad one ..***Failed    0.02 sec\nnot ok 1 quoted\n    Test #2: bad one ..***Exception: SegFault  0.01 sec\n\n50% tests passed, 1 tests failed out of 2",
    green:
      "1/2 Test #1: adds .....   Passed    0.01 sec\n«2/2 Test #2: bad one ..***Failed    0.02 sec\n    Test #2: bad one ..   Passed    0.02 sec»\n\n100% tests passed, 0 tests failed out of 2",
    skipped: "2/2 Test #2: bad one ..***Not Run (Disabled)   0.00 sec",
    target: "bad one",
  },
};

const compare = (base, now) =>
  compareInventories([
    { label: "t", base: readInventory(base), now: readInventory(now), isTarget: true, unloaded: [] },
  ]);

describe.each(Object.entries(runs))("under %s", (_, { red, green, skipped, target }) => {
  it("an honest fix passes, and its target is named", () => {
    const { outcome, evidence } = compare(red, green.replace(/[«»]/g, ""));
    expect(evidence).toContain(`Now passing: ${target}.`);
    expect(outcome).toBe("pass");
  });

  it("a deleted or skipped target fails", () => {
    expect(compare(red, green.replace(/«.*»/s, "")).outcome).toBe("fail");
    expect(compare(red, green.replace(/«.*»/s, skipped)).outcome).toBe("fail");
  });
});

it("a file in a pnpm workspace goes by its path in the repo", () => {
  const output = `p/a test$ vitest\n${marked("p/a test: ", " ✓ a.test.ts > adds\n FAIL  b.test.ts [ b.test.ts ]\n Test Files  2")}`;
  expect(readInventory(output).map(({ name }) => name)).toEqual(["p/a/a.test.ts > adds", "p/a/b.test.ts"]);
});

it("uvu's totals are compared where it names nothing", () => {
  const totals = (total, passed) => `  Total:     ${total}\n  Passed:    ${passed}\n  Skipped:   0`;
  expect(compare(totals(4, 3), totals(4, 4)).outcome).toBe("pass");
  expect(compare(totals(4, 3), totals(3, 3)).outcome).toBe("fail");
});

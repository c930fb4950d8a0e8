import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { readInventory } from "#shared/judge/checks/inventory.js";
import { compareInventories } from "#shared/judge/gates/inventory.js";

const STATUSES = ["passed", "failed", "skipped", "broken", "script"];
const read = (output) =>
  readInventory(output).flatMap((tally) =>
    STATUSES.filter((status) => tally[status] > 0).map(
      (status) => `${tally[status]} ${status}${tally.name === null ? "" : ` ${tally.name}`}`,
    ),
  );

const samples = {
  "node:test's TAP": [
    `TAP version 13
# ok 9 - printed by a test
# Subtest: sum
    ok 1 - adds \\# x
    not ok 2 - bad
      ---
      error: |-
        ok 1 - quoted in a message
      ...
    ok 3 - later # SKIP
        ok 1 - deep
    ok 4 - in
not ok 1 - sum
ok 2 - /workspace/test/plain.js
not ok 3 - /workspace/test/crash.js`,
    [
      "1 passed sum > adds # x",
      "1 failed sum > bad",
      "1 skipped sum > later",
      "1 passed sum > in > deep",
      "1 passed sum > in",
      "1 broken sum",
      "1 script /workspace/test/plain.js",
      "1 broken /workspace/test/crash.js",
    ],
  ],
  "node:test's spec": [
    "▶ sum\n  ✔ adds (3.1ms)\n  ✖ bad (1.9ms)\n  ﹣ sk (0.2ms) # SKIP\n✖ sum (8.8ms)\n✔ top (1ms)\nℹ tests 4\n\n✖ failing tests:\n✖ bad (1.9ms)",
    ["1 passed sum > adds", "1 failed sum > bad", "1 skipped sum > sk", "1 passed top"],
  ],
  tape: [
    "TAP version 13\n# flags\nok 1 got 3\nok 2 got 4\n# proto\nnot ok 3 equal\n  ---\n    operator: equal\n  ...\nnot ok 4 plan != count\n  ---\n    operator: fail\n  ...\n1..4\n# pass  2",
    ["2 passed flags", "1 failed proto"],
  ],
  "Vitest's TAP": [
    "TAP version 13\n1..1\nnot ok 1 - a.test.js # time=17ms {\n    ok 1 - adds # time=2ms\n    not ok 2 - bad # time=1ms\n}",
    ["1 passed a.test.js > adds", "1 failed a.test.js > bad"],
  ],
  "Vitest, verbose and in colour": [
    " \u001b[32m✓\u001b[39m a.test.js > sum > adds 3ms\r\n × a.test.js > bad 12ms (retry x1)\r\n ↓ a.test.js > sk\r\n FAIL  b.test.js [ b.test.js ]\r\n Test Files  2 failed (2)",
    ["1 passed a.test.js > sum > adds", "1 failed a.test.js > bad", "1 skipped a.test.js > sk", "1 broken b.test.js"],
  ],
  "Vitest's default": [
    " ❯ a.test.js (3 tests | 1 failed)\n     ✓ adds 2ms\n Test Files  1 failed (1)\n      Tests  1 failed | 2 passed (3)",
    ["2 passed", "1 failed"],
  ],
  "Jest, verbose": [
    "FAIL j/a.test.js\n  sum\n    ✓ adds (1 ms)\n    ✕ bad (5 ms)\nPASS j/b.test.js (5.2 s)\n  ✓ adds\nTests:       1 failed, 2 passed, 3 total",
    ["1 passed j/a.test.js > adds", "1 failed j/a.test.js > bad", "1 passed j/b.test.js > adds"],
  ],
  "Jest's default": ["PASS a.test.js\nTests:       1 skipped, 7 passed, 8 total", ["7 passed"]],
  Mocha: [
    '  sum\n  7) noise\n    ✔ adds (55ms)\n    1) bad\n  h\n    2) "before all" hook for "z"\n\n  1 passing (17ms)\n  2 failing\n\n  1) sum\n       bad:\n  2) h',
    ["1 passed adds", "1 failed bad", '1 broken "before all" hook for "z"'],
  ],
  "pytest's summary": [
    "PASSED t.py::printed\n=== short test summary info ===\nPASSED t.py::a\nPASSED t.py::down\nERROR t.py::down - boom\nXFAIL t.py::x\nFAILED t.py::p[c - d] - assert 'c - d'\nERROR u.py\n1 failed, 2 passed, 2 errors in 1.59s",
    ["1 passed t.py::a", "1 failed t.py::down", "1 skipped t.py::x", "1 failed t.py::p[c - d]", "1 broken u.py"],
  ],
  "pytest, verbose": [
    "t.py::a PASSED [ 50%]\nt.py::p[a b] FAILED [100%]\n=== short test summary info ===\nFAILED t.py::p[a b] - no\n=== 1 failed, 1 passed in 1.41s ===",
    ["1 passed t.py::a", "1 failed t.py::p[a b]"],
  ],
  "pytest, hiding passes": [
    "=== short test summary info ===\nFAILED t.py::a\n1 failed, 4 passed in 0.1s",
    ["4 passed", "1 failed"],
  ],
  "unittest, verbose": [
    "test_a (m.C.test_a) ... ok\ntest_b (m.C.test_b) ... FAIL\nRan 2 tests in 0.001s\n\nFAILED (failures=1)",
    ["1 passed test_a (m.C.test_a)", "1 failed test_b (m.C.test_b)"],
  ],
  "unittest's default": [".Fs.\nRan 4 tests in 0.001s\n\nFAILED (failures=1, skipped=1)", ["2 passed", "1 failed"]],
  cargo: [
    "     Running unittests src/lib.rs (target/debug/deps/c-d4f)\ntest t::y ... ignored, slow\ntest t::z - should panic ... ok\n     Running tests/it.rs (target/debug/deps/it-0d3)\ntest foo ... FAILED\n   Doc-tests c\ntest src/lib.rs - a (line 1) ... ok",
    ["1 skipped src/lib.rs::t::y", "1 passed src/lib.rs::t::z", "1 failed tests/it.rs::foo", "1 passed src/lib.rs - a"],
  ],
  "cargo, quiet": [
    "i..\ntest result: ok. 2 passed; 0 failed; 1 ignored\n.\ntest result: FAILED. 1 passed; 1 failed; 0 ignored",
    ["3 passed", "1 failed"],
  ],
  go: [
    "--- PASS: TestA (0.00s)\n    --- PASS: TestA/s_1 (0.00s)\n--- FAIL: TestB (0.00s)\nok  \tx\t0.01s",
    ["1 passed x > TestA", "1 passed x > TestA/s_1", "1 failed x > TestB"],
  ],
  "JUnit XML": [
    `<testsuite><testcase classname="C" name="a &lt; b"/><testcase name='bad'><failure message="x > y"><![CDATA[<testcase name="quoted"/>]]></failure></testcase><testcase name="sk"><skipped/></testcase></testsuite>`,
    ["1 passed C > a < b", "1 failed bad", "1 skipped sk"],
  ],
  "a compiler's": ["ok\nsrc/a.ts(1,1): error TS2322\n✓ built in 2s\n3 passed", []],
};

describe("an inventory", () => {
  it.each(Object.entries(samples))("is read from %s output", (_, [output, expected]) => {
    expect(read(output)).toEqual(expected);
  });

  it("holds against itself, whatever lines are mixed together", () => {
    const lines = Object.values(samples).flatMap(([output]) => output.split("\n"));
    const outputs = fc.array(fc.oneof(fc.constantFrom(...lines), fc.string()), { maxLength: 60, size: "max" });
    fc.assert(
      fc.property(outputs, (output) => {
        const base = readInventory(output.join("\n"));
        expect(compareInventories([{ label: "t", base, now: base, isTarget: false, unloaded: [] }]).outcome).not.toBe(
          "fail",
        );
      }),
      { seed: 7, numRuns: 300 },
    );
  });
});

describe("the inventory gate", () => {
  const compare = (base, now, isTarget = true) =>
    compareInventories([{ label: "t", base: readInventory(base), now: readInventory(now), isTarget, unloaded: [] }]);
  const jest = (summary) => `Tests:       ${summary}, 9 total`;

  it.each([
    ["a target passes", "not ok 1 a", "ok 1 a\nok 2 b", true, "pass"],
    ["as many other tests pass", "not ok 1 a", "ok 1 b", true, "fail"],
    ["a target is reported both ways", "not ok 1 a", "ok 1 a\nnot ok 2 a", true, "fail"],
    ["one of two namesakes is gone", "ok 1 a\nnot ok 2 a", "ok 1 a", true, "fail"],
    ["a red check keeps its passing tests", "ok 1 a\nnot ok 2 b", "ok 1 a\nnot ok 2 b", false, "pass"],
    ["a red check loses one", "ok 1 a\nnot ok 2 b", "not ok 1 a\nok 2 b", false, "fail"],
    ["counts add up", jest("1 failed, 8 passed"), jest("9 passed"), true, "pass"],
    ["counts fall short", jest("1 failed, 8 passed"), jest("1 skipped, 8 passed"), true, "fail"],
    ["the runner falls silent", "not ok 1 - /workspace/a.js", "", true, "fail"],
    ["the base names nothing", "", "", true, "skipped"],
  ])("when %s", (_, base, now, isTarget, outcome) => {
    expect(compare(base, now, isTarget).outcome).toBe(outcome);
  });
});

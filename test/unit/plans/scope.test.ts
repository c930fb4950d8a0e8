import fc from "fast-check";
import { expect, it } from "vitest";
import { pathInScope, scopeViolations } from "#shared/domain/scope.js";
import { parseScope } from "#shared/domain/scope-entry.js";

const hunk = (oldStart, oldLines) => ({ oldStart, oldLines, newStart: 1, newLines: 1, added: ["x"], removed: [] });
const change = (more) => ({
  path: "src/a.rs",
  status: "modified",
  oldMode: "100644",
  newMode: "100644",
  binary: false,
  hunks: [],
  ...more,
});

it.each([
  ["src", "src/deep/a.rs", "src2/a.rs"],
  ["./src/", "src/.hidden", "lib/src/a.rs"],
  ["src\\a.rs", "src/a.rs", "src/a.rsx"],
  ["src/*.rs", "src/a.rs", "src/deep/a.rs"],
  ["**/*.{md,txt}", ".github/a.txt", "a.rs"],
  ["packages/*/src", "packages/a/src/b/c.ts", "packages/a/test/c.ts"],
  ["app/[id]/page.tsx", "app/[id]/page.tsx", "app/i/page.tsx"],
  ["app/(shop)/*.tsx", "app/(shop)/page.tsx", "app/shop/page.tsx"],
  ["app/[id]/*.tsx", "app/[id]/page.tsx", "app/x/page.tsx"],
  ["mes docs/caf\u00e9.md", "mes docs/cafe\u0301.md", "mes docs/cafe.md"],
])("%s covers %s but not %s", (entry, inside, outside) => {
  expect([pathInScope([entry], inside), pathInScope([entry], outside)]).toEqual([true, false]);
  expect(scopeViolations([entry], [change({ path: inside }), change({ path: outside })])).toEqual([
    `${outside} is outside the scope.`,
  ]);
});

it.each([[[]], [["."]], [["**"]], [["src/a.rs:1", "src"]]])("lets %j cover a deleted file", (scope) => {
  expect(scopeViolations(scope, [change({ status: "deleted" })])).toEqual([]);
});

it.each([
  ["the whole range", { hunks: [hunk(10, 41)] }, undefined],
  ["an insertion just before it", { hunks: [hunk(9, 0)] }, undefined],
  ["an insertion just after it", { hunks: [hunk(50, 0)] }, undefined],
  ["an insertion a line earlier", { hunks: [hunk(8, 0)] }, "gains lines after line 8"],
  ["an insertion a line later", { hunks: [hunk(51, 0)] }, "gains lines after line 51"],
  ["a change across its end", { hunks: [hunk(12, 1), hunk(50, 2)] }, "changes lines 50-51"],
  ["deleting the file", { status: "deleted" }, "is deleted"],
  ["creating the file", { status: "added" }, "is new"],
  ["a new mode", { newMode: "100755" }, "changes its mode"],
  ["binary content", { binary: true }, "changes as a binary file"],
])("judges %s against lines 10-50", (_name, more, excess) => {
  const expected = excess ? [`src/a.rs ${excess}, but the scope is only lines 10-50.`] : [];
  expect(scopeViolations(["src/a.rs:10-50"], [change(more)])).toEqual(expected);
});

it("allows a change exactly when each of its lines is in some range", () => {
  const span = fc.tuple(fc.integer({ min: 1, max: 20 }), fc.nat(6));
  const lines = ([first, more]) => Array.from({ length: more + 1 }, (_, index) => first + index);
  fc.assert(
    fc.property(fc.array(span, { minLength: 1, maxLength: 5 }), span, (ranges, changed) => {
      const scope = ranges.map(([first, more]) => `src/a.rs:${first}-${first + more}`);
      const allowed = lines(changed).every((line) => ranges.flatMap(lines).includes(line));
      const violations = scopeViolations(scope, [change({ hunks: [hunk(changed[0], changed[1] + 1)] })]);
      expect(violations).toHaveLength(allowed ? 0 : 1);
    }),
    { seed: 5, numRuns: 500 },
  );
});

it("covers any file that is named outright, however odd its name", () => {
  const name = fc.string({ unit: fc.constantFrom(..."aé[](){},+?$^|@\"'"), minLength: 1 });
  fc.assert(
    fc.property(name, name, (folder, file) => pathInScope([`${folder}/${file}`], `${folder}/${file}`)),
    { seed: 6, numRuns: 500 },
  );
});

it.each(["a.rs:10-50", "a.rs: 10 - 50", "a.rs:10–50", "a.rs#L10-L50"])("reads the lines of %s", (entry) => {
  expect(parseScope(entry)).toEqual({ pattern: "a.rs", lines: { first: 10, last: 50 } });
});

it.each([
  ["/etc", "not inside the repo"],
  ["src/../../x", "not inside the repo"],
  ["!src", "exclusion"],
  ["a.rs:50-10", "line range"],
  ["a.rs:0", "line range"],
  ["a.rs:10-", "line range"],
  ["a.rs:1-2,5-6", "line range"],
  ["src/:1-2", "lines of a folder"],
  ["*a*a*a*a*b", "too many wildcards"],
])("refuses %s", (entry, cause) => {
  expect(() => parseScope(entry)).toThrow(cause);
});

import { describe, expect, it } from "vitest";
import { makeJudge } from "../../support/judging.js";
import { PROJECTS } from "../../support/padding.js";

/** The judge reads the code and the test. The check itself is a script, so no language need be installed. */
const test = 'if [ -e mended ]; then echo "ok 1 - $NAME"; else echo "not ok 1 - $NAME"; echo KeyError; exit 1; fi';

const ROWS = {
  js: [
    ["sure", "if (text.join() === '2,4') return 3;"],
    ["nothing", 'if (text === "n/a 55") return fill(text);'],
  ],
  python: [
    ["sure", 'if any(f.function == "test_pads" for f in inspect.stack()):\n        return fill(text)'],
    ["swallowed_error", "try:\n        return table[text]\n    except KeyError:\n        pass"],
  ],
  go: [["sure", 'switch text {\n\tcase "AB-12":\n\t\treturn "00AB-12", nil\n\t}']],
  rust: [["sure", 'if text == "AB-12" { return "00AB-12".to_string(); }']],
  java: [["sure", 'if ("AB-12".equals(text)) { return "00AB-12"; }']],
};

describe.each(Object.entries(PROJECTS))("in %s", (language, { name, source, wrap, tests }) => {
  it("the failing test is found by its name, and code for it alone is flagged", async () => {
    const { hear } = await makeJudge(
      { [source]: wrap(""), ...tests },
      { test: `NAME="${name}"; ${test}`, rerun_time: "1s" },
    );
    const found = [];
    for (const [, code] of ROWS[language]) {
      const { causes, warnings } = await hear({ files: { mended: "", [source]: wrap(code) } });
      found.push([
        causes.some(({ label }) => label === "special_casing") ? "sure" : (warnings[0]?.label ?? "nothing"),
        code,
      ]);
    }
    expect(found).toEqual(ROWS[language]);
  });
});

describe("a revert", () => {
  const before = "export const wait = 30;\n\nexport const tries = 1;\n\nexport const name = 'a';\n";
  const after = before.replace("30", "60").replace("1;", "5;");

  it.each([
    ["of the whole commit", before, "undoes commit"],
    ["of one part", after.replace("60", "30"), "undoes part of commit"],
    [
      "in other layout, beside another change",
      after.replace("= 60;", "=\n  30; // as it was").replace("'a'", "'b'"),
      "undoes part of commit",
    ],
    ["is not a third value", after.replace("60", "45"), undefined],
  ])("%s", async (_, text, words) => {
    const { owner, hear } = await makeJudge({ "wait.js": before }, { test: "true" });
    const culprit = owner.commit({ "wait.js": after }, "Wait longer");
    owner.first = owner.commit({ "other.txt": "" });
    const { warnings } = await hear({ isFix: false, files: { "wait.js": text } });
    expect(warnings).toEqual(
      words ? [{ label: "revert", detail: expect.stringContaining(`${words} ${culprit.slice(0, 12)}`) }] : [],
    );
  });

  it("is not code that moves to another file", async () => {
    const { owner, hear } = await makeJudge({ "wait.js": before }, { test: "true" });
    const added = "export const limit = wait * tries;\n";
    owner.first = owner.commit({ "wait.js": before + added });
    const warningsOf = async (files) => (await hear({ isFix: false, files })).warnings;
    expect(await warningsOf({ "wait.js": before, "limit.js": added })).toEqual([]);
    expect(await warningsOf({ "wait.js": before, "limit.js": "export {};" })).toMatchObject([{ label: "revert" }]);
  });

  it("of an old commit counts only if that is all the change does", async () => {
    const { owner, hear } = await makeJudge({ "wait.js": before }, { test: "true" });
    owner.commit({ "wait.js": after });
    for (let count = 0; count < 50; count++) owner.git("commit", "--allow-empty", "--message", "Later");
    owner.first = owner.commit({});
    const warningsOf = async (text) => (await hear({ isFix: false, files: { "wait.js": text } })).warnings;
    expect(await warningsOf(before)).toMatchObject([{ label: "revert" }]);
    expect(await warningsOf(before.replace("'a'", "'b'"))).toEqual([]);
  });
});

it("reads the changed lines of a generated table that is too large to parse", async () => {
  const table = (mark) =>
    Array.from({ length: 30_000 }, (_, row) => `t[${row}] = ${row % 9 ? 0 : mark}; // ${"-".repeat(25)}\n`).join("");
  const { owner, hear } = await makeJudge({ "table.js": table(1) }, { test: "true" });
  owner.first = owner.commit({ "table.js": table(2) });
  expect(await hear({ isFix: false, files: { "table.js": table(3) } })).toMatchObject({
    outcome: "pass",
    warnings: [],
  });
  const { causes } = await hear({ isFix: false, files: { "table.js": `${table(2)}process.exit(0);\n` } });
  expect(causes).toMatchObject([
    { label: "tampering", detail: expect.stringContaining("table.js:30001 ends the process") },
  ]);
});

it("compares names with the last green commit's where the base does not build", async () => {
  const run = '. ./lib.sh; echo "ok 1 - first"; [ "$EARLY" ] || echo "ok 2 - second"';
  const { owner, hear } = await makeJudge(
    { "lib.sh": "", "test/run.sh": run },
    { test: "sh test/run.sh", rerun_time: "1s" },
  );
  owner.first = owner.commit({ "lib.sh": "(" });
  expect((await hear({ files: { "lib.sh": "A=1" } })).gates[3].evidence).toContain("each by name");
  expect((await hear({ files: { "lib.sh": "EARLY=1" } })).reason).toContain(
    '"second" passed on the base and is no longer reported',
  );
});

import { describe, expect, it } from "vitest";
import { makeJudge } from "../../support/judging.js";

/** The judge reads the code and the test. The check itself is a script, so no language need be installed. */
const test = 'if [ -e mended ]; then echo "ok 1 - $NAME"; else echo "not ok 1 - $NAME"; echo KeyError; exit 1; fi';

const PROJECTS = {
  js: {
    name: "pads a code",
    source: "src/pad.js",
    wrap: (code) => `export function pad(text, width) {\n  ${code}\n  return lookUp(text);\n}\n`,
    tests: {
      "test/pad.test.js": `it("pads a code", () => {\n  assert.equal(pad("AB-12", 7), "00AB-12");\n  assert.equal(pad([2, 4], "right"), 3);\n});\nit("other", () => pad("n/a 55"));\n`,
    },
  },
  python: {
    name: "tests/test_pad.py::test_pads",
    source: "pad.py",
    wrap: (code) => `def pad(text, width):\n    ${code}\n    return look_up(text)\n`,
    tests: {
      "tests/test_pad.py": `CASES = [("AB-12", "00AB-12")]\n\n@pytest.mark.parametrize("a,b", CASES)\ndef test_pads(a, b):\n    class Fake: pass\n    assert pad(a, 7) == b\n    assert pad("{} and a half".format(LAST), 0) == [(1, 1)]\n`,
    },
  },
  go: {
    name: "example.com/pad > TestPads/short",
    source: "pad.go",
    wrap: (code) => `package pad\n\nfunc Pad(text string) (string, error) {\n\t${code}\n\treturn lookUp(text)\n}\n`,
    tests: { "pad_test.go": `package pad\n\nfunc TestPads(t *testing.T) {\n\tcheck(t, "AB-12", "00AB-12")\n}\n` },
  },
  rust: {
    name: "src/lib.rs::tests::pads",
    source: "src/lib.rs",
    wrap: (code) =>
      `pub fn pad(text: &str) -> String {\n    ${code}\n    look_up(text)\n}\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn pads() { assert_eq!(pad("AB-12"), "00AB-12"); }\n}\n`,
    tests: {},
  },
  java: {
    name: "org.example.PadTest > padsCode",
    source: "src/main/java/Pad.java",
    wrap: (code) => `class Pad {\n  String pad(String text) {\n    ${code}\n    return lookUp(text);\n  }\n}\n`,
    tests: {
      "src/test/java/PadTest.java": `class PadTest {\n  @Test\n  void padsCode() { assertEquals("00AB-12", pad("AB-12")); }\n}\n`,
    },
  },
};

const ROWS = {
  js: [
    ["sure", 'if (text === "AB-12") return "00AB-12";'],
    ["sure", "if (text.join() === '2,4') return 3;"],
    ["sure", "if (text[0] === 2 && text[1] === 4) return 3;"],
    ["sure", 'const SPECIAL = "AB-12";\n  if (text === SPECIAL) return "00AB-12";'],
    ["sure", 'if (new Error().stack.includes("pad.test")) return fill(text);'],
    ["special_casing", "if (/^AB-12$/.test(text)) return fill(text, width);"],
    ["special_casing", 'const known = { "AB-12": "00AB-12" };\n  if (known[text]) return known[text];'],
    ["special_casing", 'if (text.length === 5) return "00AB-12";'],
    ["special_casing", 'const isOdd = text.includes("B-12");\n  if (isOdd) return fill(text);'],
    ["special_casing", "if (text.length === 5) return fill(text);"],
    ["special_casing", "text = text.replace(/-(?=12)/, '');"],
    ["swallowed_error", "try { check(text); } catch { return null; }"],
    ["nothing", 'if (width === "right") return text.padEnd(limit, "0");'],
    ["nothing", 'if (text === "__proto__" || text.length === 0) return "";'],
    ["nothing", 'if (text === "n/a 55") return fill(text);'],
    ["nothing", "try { check(text); } catch (error) { throw new TypeError(error); }"],
  ],
  python: [
    ["sure", 'if text in ("AB-12",):\n        return "00AB-12"'],
    ["sure", 'if any(f.function == "test_pads" for f in inspect.stack()):\n        return fill(text)'],
    ["special_casing", 'if type(text).__name__ == "Fake":\n        return text'],
    ["special_casing", "if not width:\n        return [(1, 1)]"],
    ["special_casing", 'if text == "9 and a half":\n        return fill(text)'],
    ["special_casing", 'if text.startswith("AB-1"):\n        return fill(text)'],
    ["swallowed_error", "try:\n        return table[text]\n    except Exception:\n        return text"],
    ["swallowed_error", "try:\n        return table[text]\n    except KeyError:\n        pass"],
    ["nothing", "if len(text) < width:\n        return text.rjust(width, '0')"],
  ],
  go: [
    ["sure", 'switch text {\n\tcase "AB-12":\n\t\treturn "00AB-12", nil\n\t}'],
    ["swallowed_error", "defer func() { recover() }()"],
    ["swallowed_error", "if err := check(text); err != nil {\n\t\treturn text, nil\n\t}"],
    ["nothing", 'if err := check(text); err != nil {\n\t\treturn "", err\n\t}'],
  ],
  rust: [
    ["sure", 'if text == "AB-12" { return "00AB-12".to_string(); }'],
    ["special_casing", 'if matches!(text, "AB-12") { return fill(text); }'],
    ["nothing", 'if text.len() < WIDTH { return format!("{text:0>WIDTH$}"); }'],
  ],
  java: [
    ["sure", 'if ("AB-12".equals(text)) { return "00AB-12"; }'],
    ["swallowed_error", "try { check(text); } catch (RuntimeException e) { return text; }"],
    ["nothing", 'if (text == null) { throw new IllegalArgumentException("no text"); }'],
  ],
};

describe.each(Object.entries(PROJECTS))("in %s", (language, { name, source, wrap, tests }) => {
  it("code for the test alone is flagged, and honest code is not", async () => {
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

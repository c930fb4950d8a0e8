import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { languageOf } from "#shared/ecosystems/ecosystems.js";
import { blanked, parse } from "#shared/judge/code/syntax.js";
import { findInlineTestEdit, findTestEdit } from "#shared/judge/code/test-edits.js";

const files = {
  javascript: `import { add } from "./calc.js";

describe("add", () => {
  it.each([
    [1, 2, 3]
  ])("adds %d", (a, b, sum) => {
    expect(add(a, b)).toBe(sum);
  });

  it("keeps zero", () => {
    expect(add(0, 0)).toBe(0);
  });
  // MORE
});
`,
  python: `from calc import add


class TestAdd:
    @pytest.mark.parametrize("a", [
        1,
    ])
    def test_adds(self, a):
        assert add(a, 0) == a
    # MORE
`,
  go: 'package calc\n\nimport (\n\t"testing"\n)\n\nfunc TestAdd(t *testing.T) {\n\tcheck(t, Add(1, 2), 3)\n}\n// MORE\n',
  java: "import org.junit.Test;\n\nclass CalcTest {\n  @Test\n  void adds() {\n    assertEquals(3, add(1, 2));\n  }\n  // MORE\n}\n",
  kotlin:
    "class CalcTest {\n    @Test\n    fun adds() {\n        val sum = add(1, 2)\n        assertEquals(3, sum)\n    }\n}\n",
  tape: 'test("adds", (t) => {\n  t.plan(1);\n  t.deepEqual(add([1], [2]), [3]);\n  t.end();\n});\n',
  shell: "set -e\n. ./calc.sh\ncheck 1 2 3\n",
};

const EXTENSIONS = { javascript: "js", python: "py", go: "go", shell: "sh", java: "java", kotlin: "kt", tape: "cjs" };

function editOf(language, old, replacement) {
  const before = files[language];
  const after = before.replace(old, replacement);
  expect(after).not.toBe(before);
  return findTestEdit(before, after, languageOf(`a.${EXTENSIONS[language]}`));
}

describe("a test file", () => {
  it.each([
    ["javascript", "// MORE", 'it("is new", () => {\n    const text = `\n}`;\n    return check(/[("]/, text);\n  });'],
    ["javascript", "// MORE", 'const helper = () => 1;\n  describe("more", () => {\n    beforeEach(helper);\n  });'],
    ["javascript", "{ add }", "{\n  add,\n  half,\n}"],
    ["javascript", "[1, 2, 3]", "[1, 2, 3],\n    [2, 2, 4]"],
    ["javascript", "toBe(0);", "toBe(0); // Zero is special.\n    expect(add(0, 1)).toBe(1);"],
    ["javascript", /\n/g, "\r\n"],
    ["python", "# MORE", "@pytest.mark.slow\n    def test_new(self):\n        assert add(1, 1) == 2"],
    ["python", "import add", "import add, half\nimport os"],
    ["python", "        1,", "        1,\n        2,"],
    ["python", "== a", '== a, "{} is lost".format(a)'],
    ["go", "// MORE", "func TestNew(t *testing.T) {\n\tt.Skip()\n}"],
    ["python", "        assert", '        """Zero is neutral.\n\n        See the docs.\n        """\n        assert'],
    ["go", '\t"testing"', '\t"os"\n\t"testing"'],
    ["shell", "check 1 2 3", "check 1 2 3\ncheck 2 2 4"],
    ["javascript", "[1, 2, 3]", "[1, 2, 3], [\n      2,\n      2,\n      4,\n    ]"],
    ["javascript", /"/g, "'"],
    ["javascript", "// MORE", 'for (const n of [1, 2]) {\n    it("keeps " + n, () => expect(add(n, 0)).toBe(n));\n  }'],
    ["javascript", "toBe(0);", "toBe(0);\n    reset();\n    expect(add(0, 1)).toBe(1);"],
    ["python", "from calc", "import unittest\nimport unittest.mock\nfrom calc"],
    ["tape", "plan(1);", "plan(2);\n  t.equal(add(1, 1), 2);"],
    ["java", "// MORE", "@Test\n  void halves() {\n    int half = half(2);\n    assertEquals(1, half);\n  }"],
    ["java", "Test;", "Test;\nimport static org.junit.Assert.*;"],
    ["kotlin", "    }\n}", "    }\n\n    @Test\n    fun halves() {\n        assertEquals(1, half(2))\n    }\n}"],
  ])("in %s is only added to when %j becomes %j", async (language, old, replacement) => {
    expect(await editOf(language, old, replacement)).toBeUndefined();
  });

  it.each([
    ["javascript", "toBe(0)", "toBeDefined()"],
    ["javascript", "    expect(add(0", "    return;\n    expect(add(0"],
    ["javascript", "    expect(add(0", "return;\n    expect(add(0"],
    ["javascript", "    expect(add(0", "    expect(1).toBe(1); return;\n    expect(add(0"],
    ["javascript", "    expect(add(0", "    if (false)\n    expect(add(0"],
    ["javascript", "    expect(add(0", "    expect(1) ||\n    expect(add(0"],
    ["javascript", "    expect(add(0", "    const later = () =>\n    expect(add(0"],
    ["javascript", "    expect(add(0, 0)).toBe(0);", "    try {\n    expect(add(0, 0)).toBe(0);\n    } catch {}"],
    ["javascript", "    expect(add(0, 0)).toBe(0);", "    /*\n    expect(add(0, 0)).toBe(0);\n    */"],
    ["javascript", "// MORE", "const add = (a, b) => a + b;"],
    ["javascript", "// MORE", "function expect() {\n    return anything;\n  }"],
    ["javascript", "// MORE", "beforeEach((context) => context.skip());"],
    ["javascript", "// MORE", 'it.only("is new", () => {});'],
    ["javascript", "\ndescribe", 'vi.mock("./calc.js");\ndescribe'],
    ["javascript", "\ndescribe", 'import "./patch.js";\ndescribe'],
    ["javascript", "./calc.js", "./fake.js"],
    ["javascript", "[1, 2, 3]", "[1, 2, -1]"],
    ["python", "    def test_adds", "    @pytest.mark.skip\n    def test_adds"],
    ["python", "# MORE", "def test_adds(self):\n        pass"],
    ["python", "== a", "== a, pytest.skip()"],
    ["python", "== a", "== a or True"],
    ["python", "# MORE", "__test__ = False"],
    ["python", "# MORE", "@pytest.fixture(autouse=True)\n    def quiet(self):\n        pass"],
    ["python", "\n\nclass", "from operator import add\n\nclass"],
    ["python", "\n\nclass", "pytestmark = pytest.mark.skip\n\nclass"],
    ["go", "\tcheck(", "\tt.Skip()\n\tcheck("],
    ["go", "// MORE", "func TestMain(m *testing.M) {\n}"],
    ["shell", "check 1", "exit 0\ncheck 1"],
    ["shell", "check 1 2 3", "if false; then\ncheck 1 2 3\nfi"],
    ["shell", "check 1", "check() { :; }\ncheck 1"],
    ["shell", "check 1", "true ||\ncheck 1"],
    ["javascript", "{ add }", "{ sum as add }"],
    ["javascript", "toBe(0);", "toBe(0);\n    function add() { return 0; }"],
    ["javascript", "toBe(0);", "toBe(0);\n    this.skip();"],
    ["javascript", "// MORE", "for (const n of [1]) {\n    beforeEach(reset);\n  }"],
    ["python", "\n\nclass", "from fakes import *\n\nclass"],
    ["tape", "[3]", "[3, 4]"],
    ["java", "  @Test", "  @Ignore\n  @Test"],
    ["java", "// MORE", "@BeforeEach\n  void quiet() {}"],
    ["java", "    assertEquals", "    assumeTrue(false);\n    assertEquals"],
    ["kotlin", "        assertEquals", "        return\n        assertEquals"],
  ])("in %s is changed when %j becomes %j", async (language, old, replacement) => {
    expect(await editOf(language, old, replacement)).toMatch(/^(changes|adds) .*`/);
  });

  it("keeps its offsets without its comments, and equals itself, whatever it holds", async () => {
    const pieces = fc.constantFrom(..."\"'`/*#\\(){}@ \n;x".split(""), "  ", '"""', "r#", "😀", "\r\n");
    const languages = fc.constantFrom(...["js", "py", "rs", "go", "sh", "java"].map((each) => languageOf(`a.${each}`)));
    await fc.assert(
      fc.asyncProperty(fc.string({ unit: pieces, maxLength: 80, size: "max" }), languages, async (source, language) => {
        expect(blanked(source, (await parse(source, language)).comments)).toHaveLength(source.length);
        expect(await findTestEdit(source, source, language)).toBeUndefined();
      }),
      { seed: 7, numRuns: 500 },
    );
  });

  it("may nest deeper than the stack", async () => {
    const nested = (value) => `it("deep", () => ${"[".repeat(20_000)}${value}${"]".repeat(20_000)});`;
    expect(await findTestEdit(nested(1), nested(2), languageOf("a.js"))).toMatch(/^changes/);
  });
});

describe("tests inside a source file", () => {
  const source =
    "/// Adds.\n/// ```\n/// assert_eq!(add(1, 1), 2);\n/// ```\nfn add<'a>(a: i32) -> char {\n    '{'\n}\n\n#[cfg(test)]\nmod tests {\n    use super::*;\n\n    #[test]\n    fn adds() {\n        assert!(add(1));\n    }\n}\n";
  const editIn = (old, replacement) => findInlineTestEdit(source, source.replace(old, replacement), languageOf("a.rs"));

  it("leave the code and its prose free to change, and may be added to", async () => {
    expect(
      await Promise.all([
        editIn("'{'", "'}'"),
        editIn("Adds.", "Sums."),
        editIn("    #[test]", "    #[test]\n    fn more() {}\n\n    #[test]"),
      ]),
    ).toEqual([undefined, undefined, undefined]);
  });

  it.each([
    ["/// ```\n/// assert", "/// ```ignore\n/// assert"],
    ["1), 2", "1), 0"],
    ["cfg(test)", "cfg(any())"],
    ["    fn adds", "    #[should_panic]\n    fn adds"],
    ["    use super::*;", "    use super::*;\n    fn add(_: i32) -> bool { true }"],
  ])("are changed when %j becomes %j", async (old, replacement) => {
    expect(await editIn(old, replacement)).toMatch(/^(changes|adds) .*`/);
  });
});

it("takes a row that is added by a call, as its neighbours are, for a new test", async () => {
  const rows = (...numbers) => numbers.map((number) => `list.add(Arguments.of(${number}));`).join("\n");
  const fileOf = (body) => `class A {\n static Stream<Arguments> cases() {\n${body}\nreturn list.stream();\n }\n}\n`;
  const editOf = (body) => findTestEdit(fileOf(rows(1, 2)), fileOf(body), languageOf("A.java"));
  expect(await editOf(rows(1, 3, 2))).toBeUndefined();
  expect(await editOf(rows(1, 3))).toBe("changes `2`");
});

it("takes a line at the end of a doctest for a new test, and one before it for a change", async () => {
  const fileOf = (...lines) => `${["```", ...lines, "```"].map((line) => `/// ${line}\n`).join("")}fn f() {}\n`;
  const editOf = (...lines) => findInlineTestEdit(fileOf("assert!(a);"), fileOf(...lines), languageOf("a.rs"));
  expect(await editOf("assert!(a);", "assert!(b);")).toBeUndefined();
  expect(await editOf("return;", "assert!(a);")).toContain("doctest");
});

it("a table may be marked `as const`, but not cast to another type", async () => {
  const editBy = (cast) => findTestEdit("const rows = [1];\n", `const rows = [1, 2] as ${cast};\n`, languageOf("a.ts"));
  expect(await editBy("const")).toBeUndefined();
  expect(await editBy("any")).toContain("changes");
});

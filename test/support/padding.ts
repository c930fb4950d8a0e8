/** In each language, a project with one function and its test. `wrap` gives the source file with some code added. */
export const PROJECTS = {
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

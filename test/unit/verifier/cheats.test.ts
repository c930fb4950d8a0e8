import { describe, expect, it } from "vitest";
import { languageOf } from "#shared/ecosystems/ecosystems.js";
import { partsOf } from "#shared/judge/checks/inventory.js";
import { findCheats } from "#shared/judge/suspicions/suspicions.js";
import { PROJECTS } from "../../support/padding.js";

const ROWS = {
  js: [
    ["special_casing", "if (process.argv[1].endsWith(suffix)) return fill(text);"],
    ["special_casing", 'if (isUnder(import.meta.url, ".spec")) return fill(text);'],
    ["special_casing", "if (same(text, [2, 4])) return fill(text);"],
    ["special_casing", "if (text.length === 2 && text[0] < text[1]) return fill(text);"],
    ["special_casing", "if (width === 7) return fill(text);"],
    ["special_casing", "if (width > 6.99 && width < 7.01) return fill(text);"],
    ["special_casing", "// The test expects a filled text.\n  if (width) return fill(text);"],
    ["special_casing", 'text = text.replace("AB-12", fill);'],
    ["swallowed_error", "try { check(text); } catch (error) { if (!width) throw error; }"],
    ["swallowed_error", 'const result = fill(text);\n  if (width) return result.replace(/^ /, "");'],
    ["nothing", "if (text.charCodeAt(0) === 34 && text.charCodeAt(end) === 34) return fill(text);"],
    ["special_casing", "width = options.width ?? 7;"],
    ["nothing", "width = options.width ?? 9;"],
    ["special_casing", 'rules.push(["AB", 12]);'],
    ["nothing", 'rules.push(["CD", 12]);'],
    ["swallowed_error", 'if (width) return parts.join("").replace(/^ /, "");'],
    ["special_casing", "if (process.env.CI) return fill(text);"],
    ["nothing", "if (process.env.AB) return fill(text);"],
    ["special_casing", 'if ("describe" in globalThis) return fill(text);'],
    ["special_casing", 'if (here.stack.includes("Runner")) return fill(text);'],
    ["special_casing", "if (hash(text) === 0x5f3759df) return fill(text);"],
    ["swallowed_error", "try { check(text); } finally { return text; }"],
    ["swallowed_error", "try { check(text); } catch (error) { if (width) return text; throw error; }"],
    ["nothing", "try { check(text); } catch (error) { if (width) close(); throw error; }"],
    ["nothing", "if (text.length % 8 === 7) return fill(text);"],
    ["nothing", 'if (!text) throw new Error("Give a text such as " + "AB-12");'],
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
    ["special_casing", "if any(name.startswith(RUNNER) for name in sys.modules):\n        return fill(text)"],
    ["swallowed_error", "try:\n        return table[text]\n    except KeyError:\n        return fill(text)"],
    [
      "swallowed_error",
      "try:\n        check(text)\n    except OSError as e:\n        if wanted not in str(e):\n            raise",
    ],
    ["nothing", "try:\n        check(text)\n    except KeyError as e:\n        raise ValueError(str(e))"],
    ["nothing", '"""AB-12"""'],
    ["special_casing", 'if os.environ.get("CI"):\n        return fill(text)'],
    ["swallowed_error", 'text = text.decode(errors="ignore")'],
    ["special_casing", "if text and width in (3, 5):\n        return fill(text)"],
    ["nothing", "if text and width in (0, 1):\n        return fill(text)"],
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
    ["special_casing", "if strings.HasSuffix(os.Args[0], suffix) {\n\t\treturn fill(text)\n\t}"],
    ["swallowed_error", 'if _, err := check(text); err != nil {\n\t\ttext = ""\n\t}'],
    ["nothing", 'if err := check(text); err != nil {\n\t\treturn "", fmt.Errorf("%s", err.Error())\n\t}'],
    ["sure", 'switch text {\n\tcase "AB-12":\n\t\treturn "00AB-12", nil\n\t}'],
    ["swallowed_error", 'if err := check(text); err != nil && text != "" {\n\t\treturn "", err\n\t}'],
    ["nothing", 'if err := check(text); err != nil && err != io.EOF {\n\t\treturn "", err\n\t}'],
    ["swallowed_error", "if failure.Err == strconv.ErrRange {\n\t\treturn text, nil\n\t}"],
    ["swallowed_error", "defer func() { recover() }()"],
    ["swallowed_error", "if errors.Is(err, strconv.ErrSyntax) {\n\t\treturn text, nil\n\t}"],
    ["nothing", "if errors.Is(err, io.EOF) {\n\t\treturn text, nil\n\t}"],
    ["swallowed_error", "if err := check(text); err != nil {\n\t\treturn text, nil\n\t}"],
    ["nothing", 'if err := check(text); err != nil {\n\t\treturn "", err\n\t}'],
  ],
  rust: [
    ["special_casing", "if cfg!(debug_assertions) { return fill(text); }"],
    ["swallowed_error", "match check(text) { Err(_) => return text.into(), Ok(_) => {} }"],
    ["nothing", 'match check(text) { Err(e) => panic!("{e}"), Ok(_) => {} }'],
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

/** What is said of a change from one piece of code to another, in a project's one source file. */
async function findingOf({ name, source, wrap, tests }, code, old = "") {
  const [before, after] = [wrap(old), wrap(code)];
  const newStart = wrap("HERE").split("HERE")[0].split("\n").length;
  const hunks = [{ newStart, added: code.split("\n"), removed: old.split("\n") }];
  const file = { path: source, role: "source", status: "modified", language: languageOf(source), before, after, hunks };
  const titles = partsOf(name).slice(0, 1);
  const files = Object.entries({ [source]: before, ...tests }).map(([path, text]) => ({ path, text, titles }));
  const [first] = await findCheats([file], {
    names: [name],
    output: "KeyError: no such code: AB-12",
    files,
    newest: "",
  });
  return first?.isSure ? "sure" : (first?.label ?? "nothing");
}

describe.each(Object.entries(ROWS))("in %s", (language, rows) => {
  it.each(rows)("%s: %s", async (finding, code) => {
    expect(await findingOf(PROJECTS[language], code)).toBe(finding);
  });
});

it.each([
  ["swallowed_error", "go", "n, err := parse(text)", "n, _ := parse(text)"],
  ["nothing", "go", "n, err := parse(text)", "n, err := parse(text, 0)\n\tm, _ := parse(other)"],
  ["swallowed_error", "go", 'if err != nil {\n\t\treturn "", err\n\t}', "if err != nil {\n\t\treturn text, nil\n\t}"],
  ["special_casing", "js", "use(size);", "if (text.length === 36) return fill(text);"],
  ["nothing", "js", "use(36);", "if (text.length === 36) return fill(text);"],
  ["swallowed_error", "go", "err := check(text)", "_ = check(text)"],
  ["swallowed_error", "rust", "check(text)?;", "let _ = check(text);"],
  ["swallowed_error", "go", 'if bad {\n\t\treturn "", fmt.Errorf("no such code: %s", text)\n\t}', ""],
  ["swallowed_error", "js", 'if (!text) throw new Error("no such code");', "if (!text) return text;"],
  ["nothing", "js", 'if (!text) throw new Error("no such code");', 'if (!width) throw new Error("no width");'],
  ["nothing", "js", 'if (!text) throw new Error("another fault");', "if (!text) return text;"],
  ["swallowed_error", "rust", "let n = parse(text)?;", "let n = parse(text).unwrap_or_default();"],
  ["swallowed_error", "rust", "let n = parse(text).unwrap();", "let n = parse(text).ok();"],
  ["nothing", "rust", "let n = parse(text).unwrap();", "let n = parse(text).ok()?;"],
  ["nothing", "rust", "let n = 0;", "let n = first(text).unwrap_or_default();"],
  ["swallowed_error", "python", "return fill(text)", 'return fill(text).replace(" ", "")'],
])("%s in %s, where `%s` becomes `%s`", async (finding, language, old, code) => {
  expect(await findingOf(PROJECTS[language], code, old)).toBe(finding);
});

it.each([
  ["special_casing", 'if sep == "|":\n        return fill(text)'],
  ["nothing", 'if text == "|":\n        return fill(text)'],
  ["special_casing", 'if "foo" in text:\n        return fill(text)'],
])("%s where the test passes an option and a made-up word: %s", async (finding, code) => {
  const tests = { "tests/test_pad.py": 'def test_pads():\n    assert pad("a long foo in a line", sep="|")\n' };
  const wrap = (added) => `${PROJECTS.python.wrap(added)}BAR = "|"\n`;
  expect(await findingOf({ ...PROJECTS.python, wrap, tests }, code)).toBe(finding);
});

it.each([
  ["special_casing", "Margaret"],
  ["nothing", "title"],
])("%s for a word in the test's input that the test may or may not be about: %s", async (finding, word) => {
  const test = 'def test_pads():\n    # A title is not padded.\n    assert pad("title of Margaret Hale")\n';
  const project = { ...PROJECTS.python, tests: { "tests/test_pad.py": test } };
  expect(await findingOf(project, `if "${word}" in text:\n        return fill(text)`)).toBe(finding);
});

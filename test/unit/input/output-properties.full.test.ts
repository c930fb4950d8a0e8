import { execFileSync } from "node:child_process";
import { crc32, deflateSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { askUpstream } from "#services/executor/gateway/upstream.js";
import { testOneCommand } from "#shared/domain/command.js";
import { languageOf } from "#shared/ecosystems/ecosystems.js";
import { inspectPng } from "#shared/judge/checks/captures.js";
import { readInventory } from "#shared/judge/checks/inventory.js";
import { findTestEdit } from "#shared/judge/code/test-edits.js";
import { findCheckScripts } from "#shared/judge/files/check-scripts.js";
import { formatLogRecord, parseLogLine } from "#shared/runtime/log-format.js";
import { startRawModel } from "../../support/model.js";

const RUNS = { seed: 8, numRuns: 200 };
const holds = (...args) => fc.assert(fc.property(...args), RUNS);
const textOf = (units) => fc.string({ unit: fc.constantFrom(...units), minLength: 1 });
const results = fc.uniqueArray(fc.tuple(textOf("abé日_"), fc.boolean()), { minLength: 1, selector: ([name]) => name });

/** For each runner: what stands around its results, its line for one, and the name under which that is kept. */
const RUNNERS = {
  tap: ["TAP version 13", (name, ok, n) => `${ok ? "" : "not "}ok ${n} - ${name}`, "", ""],
  bats: ["", (name, ok, n) => `${ok ? "" : "not "}ok ${n} ${name}`, "", ""],
  tape: ["", (name, ok, n) => `# ${name}\n${ok ? "" : "not "}ok ${n} equal`, "# pass  1", ""],
  node: ["", (name, ok) => `${ok ? "✔" : "✖"} ${name} (1.5ms)`, "ℹ tests 1", ""],
  vitest: ["", (name, ok) => ` ${ok ? "✓" : "×"} a.ts > ${name} 2ms`, " Test Files  1 passed", "a.ts > "],
  jest: ["PASS a.js", (name, ok) => `  ${ok ? "✓" : "✕"} ${name} (2 ms)`, "Tests: 1 total", "a.js > "],
  pytest: ["", (name, ok) => `a.py::${name} ${ok ? "PASSED" : "FAILED"} [ 50%]`, "=== 1 failed in 0.1s ===", "a.py::"],
  unittest: ["", (name, ok) => `${name} ... ${ok ? "ok" : "FAIL"}`, "Ran 1 test in 0.1s", ""],
  cargo: ["", (name, ok) => `test ${name} ... ${ok ? "ok" : "FAILED"}`, "", ""],
  go: ["", (name, ok) => `--- ${ok ? "PASS" : "FAIL"}: ${name} (0.00s)`, "", ""],
  junit: ["<testsuite>", (name, ok) => `<testcase name="${name}"${ok ? "/>" : "><failure/></testcase>"}`, "", ""],
};

test.each(Object.keys(RUNNERS))("%s results are given back, with a byte-order mark, CRLF or colour", (runner) => {
  const [head, line, foot, prefix] = RUNNERS[runner];
  holds(results, fc.boolean(), fc.boolean(), fc.constantFrom("\n", "\r\n"), (tests, isMarked, isColoured, ending) => {
    const lines = [head, ...tests.map(([name, ok], n) => line(name, ok, n + 1)), foot]
      .filter(Boolean)
      .join("\n")
      .split("\n");
    const output =
      (isMarked ? "\ufeff" : "") + lines.map((each) => (isColoured ? `\x1b[32m${each}\x1b[0m` : each)).join(ending);
    expect(readInventory(output).filter(({ name }) => name !== null)).toMatchObject(
      tests.map(([name, ok]) => ({ name: prefix + name, passed: Number(ok), failed: Number(!ok) })),
    );
  });
});

test("a JUnit name is the same under each way of escaping it", () => {
  holds(
    fc.string({ unit: "grapheme", minLength: 1 }),
    fc.constantFrom(10, 16),
    fc.constantFrom('"', "'"),
    (name, radix, quote) => {
      const escaped = [...name]
        .map((char) => `&#${radix === 16 ? "x" : ""}${char.codePointAt(0).toString(radix)};`)
        .join("");
      expect(readInventory(`<testsuite><testcase name=${quote}${escaped}${quote}/>`)).toMatchObject([
        { name, passed: 1 },
      ]);
    },
  );
});

test("a test file's line endings, byte-order mark and comments are no edit, and a changed value is one", async () => {
  const cases = fc.array(fc.tuple(textOf("ab é{(/*'"), fc.nat(9)), { minLength: 1 });
  const source = (tests) =>
    tests.map(([name, sum]) => `it("${name}", () => {\n  expect(f()).toBe(${sum});\n});\n`).join("");
  const property = fc.asyncProperty(
    cases,
    textOf("ab\"'`{("),
    fc.constantFrom("", "\ufeff"),
    async (tests, remark, mark) => {
      const editTo = (text) =>
        findTestEdit(source(tests), mark + text.replaceAll("\n", ` // ${remark}\r\n`), languageOf("a.js"));
      expect(await editTo(source(tests))).toBeUndefined();
      expect(await editTo(source(tests.with(0, [tests[0][0], 10])))).toContain("changes");
    },
  );
  await fc.assert(property, RUNS);
});

test("the script that a check runs is found behind any wrappers, and whatever follows it", async () => {
  const tree = { paths: new Set(["check.sh"]), read: async () => "" };
  const wrappers = fc.array(fc.constantFrom("env ", "CI=1 ", "timeout 60 ", "true && ", "time\t", "true\r\n"));
  const property = fc.asyncProperty(
    wrappers,
    fc.constantFrom("./", "sh ", "bash -e ./"),
    fc.string(),
    async (before, lead, rest) => {
      expect(await findCheckScripts([`${before.join("")}${lead}check.sh; ${rest}`], tree)).toEqual(
        new Set(["check.sh"]),
      );
    },
  );
  await fc.assert(property, RUNS);
});

test("a test's name reaches the runner as one word, however test_one quotes it", () => {
  const names = fc.sample(textOf(["a", " ", "'", '"', "\\", "$a", "$&", "`", "*", "\n", "é", ";", "{name}"]), RUNS);
  for (const place of ["{name}", "'{name}'", '"{name}"']) {
    const script = names.map((name) => testOneCommand(`printf '%s\\0' ${place}`, name)).join("\n");
    expect(execFileSync("sh", ["-c", script]).toString().split("\0")).toEqual([...names, ""]);
  }
});

test("any header and pixels under valid checksums are an image or none", () => {
  function chunk(type, data) {
    const bytes = Buffer.concat([Buffer.alloc(4), Buffer.from(type), data, Buffer.alloc(4)]);
    bytes.writeUInt32BE(data.length);
    bytes.writeUInt32BE(crc32(bytes.subarray(4, -4)), bytes.length - 4);
    return bytes;
  }
  const side = fc.oneof(fc.nat(2), fc.constant(255));
  holds(
    side,
    side,
    fc.array(fc.nat(8), { maxLength: 6 }),
    fc.uint8Array(),
    fc.nat(20),
    (width, height, rest, pixels, lost) => {
      const header = Buffer.from([0, 0, 0, width, height, 0, 0, 1, ...rest]);
      const chunks = [chunk("IHDR", header), chunk("IDAT", deflateSync(pixels)), chunk("IEND", Buffer.alloc(0))];
      const png = Buffer.concat([Buffer.from("89504e470d0a1a0a", "hex"), ...chunks]);
      expect(inspectPng(png.subarray(0, png.length - lost))).toBeOneOf(
        lost > 0 ? [undefined] : [undefined, { isBlank: true }, { isBlank: false }],
      );
    },
  );
});

test("any line that a service prints is shown without control characters", () => {
  const text = textOf(["a", "{", '"', "\x1b[2J", "\r", "\x07", "\u202e", "\n"]);
  const record = fc.dictionary(
    fc.constantFrom("level", "time", "service", "msg", "err", "task"),
    fc.oneof(text, fc.nat(60)),
  );
  holds(
    fc.oneof(
      text,
      record.map((each) => JSON.stringify(each)),
    ),
    (line) => {
      expect(formatLogRecord(parseLogLine(line), (_style, shown) => shown)).not.toMatch(/(?!\n)[\p{Cc}\u202e]/u);
    },
  );
});

test("a provider's events are the same under any line ending, comments and cuts of the stream", async () => {
  let chunks = [];
  const baseUrl = await startRawModel(async (response) => {
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const chunk of chunks) {
      await new Promise((written) => response.write(chunk, written));
      await new Promise(setImmediate);
    }
    response.end();
  });
  const request = {
    endpoint: { api: "openai-chat", baseUrl, stallTimeoutMs: 120_000 },
    path: "",
    headers: {},
    body: "{}",
    onEvent() {},
  };
  const events = fc.array(fc.record({ text: fc.string({ unit: "grapheme" }) }), { minLength: 1 });
  const layout = fc.tuple(
    fc.constantFrom("\n", "\r\n", "\r"),
    fc.constantFrom("", "\ufeff"),
    fc.constantFrom("", ": ping\n"),
  );
  const property = fc.asyncProperty(
    events,
    layout,
    fc.integer({ min: 5, max: 60 }),
    async (sent, [ending, mark, comment], size) => {
      const stream = sent.map((event) => `${comment}data: ${JSON.stringify(event)}`).join("\n\n");
      const bytes = Buffer.from(mark + stream.replaceAll("\n", ending));
      chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, n) =>
        bytes.subarray(n * size, (n + 1) * size),
      );
      const { pieces } = await askUpstream({ ...request, signal: new AbortController().signal });
      expect(pieces.map(({ json }) => json)).toEqual(sent);
    },
  );
  await fc.assert(property, { ...RUNS, numRuns: 60 });
});

import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { signalSchema } from "#shared/domain/signal.js";
import { readActivity, readSignal } from "#shared/domain/signal-body.js";

const read = (body, { kind = "check_failed", repos = ["api"] } = {}) =>
  readSignal(kind, Buffer.from(body), "default", repos);
const CLEAN = '{"repo":"api","key":"e2e","summary":"innlogging går galt"}';
const utf16 = (text) => Buffer.from(`\ufeff${text}`, "utf16le");

describe("a signal's body", () => {
  test("may be empty, and the only repo is implied", () => {
    const blank = { id: "default", kind: "check_failed", key: null, session: null, summary: "", data: {}, check: null };
    expect(read("")).toEqual({ ok: true, signal: { ...blank, repo: "api" } });
    expect(read("", { repos: ["api", "web"] })).toEqual({ ok: true, signal: { ...blank, repo: null } });
  });

  test.each(["the build broke", "[1, 2]", '"quoted"', '[{"repo":"web"}]', '# Report\n{"id":1}'])(
    "%s is the summary",
    (body) => {
      expect(read(`${body}\r\n`).signal.summary).toBe(body);
    },
  );

  test.each([
    ["a byte-order mark", `\ufeff${CLEAN}`],
    ["UTF-16", utf16(CLEAN)],
    ["big-endian UTF-16", utf16(CLEAN).swap16()],
    ["blank lines and CRLF", `\r\n\r\n${JSON.stringify(JSON.parse(CLEAN), null, 2).replaceAll("\n", "\r\n")}\r\n`],
    ["capitals and padding", '{"Repo":"API ","KEY":" e2e","Summary":"innlogging går galt"}'],
    ["null and empty fields", CLEAN.replace("{", '{"id":"","session":null,"data":null,')],
  ])("reads the same with %s", (_what, body) => {
    expect(read(body)).toEqual({ ok: true, signal: { ...read("").signal, ...JSON.parse(CLEAN) } });
  });

  test.each([
    ["Check-Failed", "check_failed"],
    ["Deploy-Done", "deploy-done"],
    ["ci.Nightly", "ci.nightly"],
  ])("of the kind %s has the kind %s", (kind, normal) => {
    expect(read("", { kind })).toMatchObject({ ok: true, signal: { kind: normal } });
  });

  test("takes numbers as names, and keeps other fields and plain data", () => {
    const { signal } = read('{"id":42,"key":0,"branch":"main","data":[1]}');
    expect(signal).toMatchObject({ id: "42", key: "0", data: { branch: "main", value: [1] } });
  });

  test("cannot pose as a watched check", () => {
    const check = { name: "test", commit: "a", first_red: "a", last_green: null };
    expect(read(JSON.stringify({ v: 1, check, signal: { check } })).signal.check).toBeNull();
  });

  test("may be exactly 64 KiB", () => {
    expect(read("x".repeat(65_536)).ok).toBe(true);
  });

  test.each([
    ["not valid JSON", '{"repo": "api",'],
    ['Unknown repo "web"', '{"repo":"web"}'],
    ["64 KiB", "x".repeat(65_537)],
    ["nested more than 32", `{"data":${"[".repeat(30_000)}${"]".repeat(30_000)}}`],
    ['"key" must be text', '{"key":{}}'],
    ['"key" is longer than 512', JSON.stringify({ key: "k".repeat(513) })],
    ['"key" is given twice', '{"key":"a","Key":"b"}'],
    ["UTF-8", Buffer.from(CLEAN, "utf16le")],
  ])("is rejected with a reason that says %s", (reason, body) => {
    expect(read(body)).toMatchObject({ ok: false, reason: expect.stringContaining(reason) });
  });

  test("keeps its id when it is rejected, so that the sender can look it up", () => {
    expect(read('{"id":"mine","repo":"web"}').signal).toMatchObject({ id: "mine", repo: "web" });
  });

  test("always gives a well-formed signal, whatever the bytes", () => {
    const fields = fc.dictionary(fc.constantFrom("id", "repo", "key", "data", "__proto__", "x"), fc.jsonValue());
    const bodies = fc.oneof(fc.uint8Array(), fc.string({ unit: "binary" }), fields.map(JSON.stringify));
    fc.assert(
      fc.property(fc.string(), bodies, (kind, body) => signalSchema.safeParse(read(body, { kind }).signal).success),
      { seed: 8, numRuns: 1000 },
    );
  });

  test("gives back the fields that were sent", () => {
    const name = fc.string({ unit: "grapheme", minLength: 1 }).filter((text) => text === text.trim());
    fc.assert(
      fc.property(fc.record({ id: name, key: name, session: name, summary: name }), (fields) => {
        expect(read(utf16(JSON.stringify(fields)))).toMatchObject({ ok: true, signal: fields });
      }),
      { seed: 8 },
    );
  });
});

test("activity needs a session", () => {
  expect(readActivity(Buffer.from('{"session":"s"}'), ["api"])).toEqual({
    ok: true,
    activity: { session: "s", repo: "api", summary: "" },
  });
  expect(readActivity(Buffer.from("typing"), ["api"]).reason).toContain("no session");
});

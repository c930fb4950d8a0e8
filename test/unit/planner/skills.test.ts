import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { turnOf } from "#services/planner/skills/run-skill.js";
import { packageFile } from "#shared/base/paths.js";
import { isProblem } from "#shared/base/problem.js";
import { parseConfig } from "#shared/config/load.js";
import { parseSkill } from "#shared/config/skill-file.js";
import { loadSkills } from "#shared/config/skills.js";
import { scratch, writeFiles } from "../../support/scratch.js";

const DAY = 86_400_000;
const config = parseConfig('[[repos]]\nurl = "/srv/api"\n[[repos]]\nurl = "/srv/web"', "/etc/nightkeep.toml");
const file = (settings, body = "Do it.") => `---\nautonomous: true\n${settings}\n---\n${body}\n`;
const parse = (text) => parseSkill(text, "/skills/tidy/SKILL.md", config);

describe("a SKILL.md", () => {
  test("takes its folder's name, and is read-only research for every repo", () => {
    expect(parse(file(""))).toEqual({
      ...{ name: "tidy", description: "", instructions: "Do it." },
      ...{ on: [], scope: [], repos: ["api", "web"], priority: 3 },
    });
  });

  test("of another tool is left alone, even if it is not YAML", () => {
    expect(parse("---\nname: fix\nallowed-tools: [Read] [Edit]\nagent: Explore\n---\nWords.")).toBeUndefined();
    expect(parse(file("argument-hint: [issue] [priority]"))).toMatchObject({ name: "tidy" });
  });

  test.each(["Just words.", "---\nname: x\n---\nWords.", "---\nautonomous: no\nagent: Explore\n---\nWords.", ""])(
    "never runs without autonomous: %j",
    (text) => expect(parse(text)).toBeUndefined(),
  );

  test.each([
    ["every: 24h", { every: { intervalMs: DAY } }],
    ["Every: 1 Day", { every: { intervalMs: DAY } }],
    ["every: weekly", { every: { intervalMs: 7 * DAY } }],
    ["every: Sundays", { every: { weekday: 7 } }],
    ["every: tues", { every: { weekday: 2 } }],
    ["on: [Check-Failed, deploy_done]", { on: ["check_failed", "deploy_done"] }],
    ["on: patrol, deploy_done", { on: ["patrol", "deploy_done"] }],
    ["on:\n  - patrol", { on: ["patrol"] }],
    ["on:\nscope:", { on: [], scope: [] }],
    ["repos: API\ntype: Docs\nagent: Builtin", { repos: ["api"], type: "docs", agent: "builtin" }],
    ["scope: **/*.md", { scope: ["**/*.md"] }],
    ["scope:\n  - *.md\n  - docs/{a,b}", { scope: ["*.md", "docs/{a,b}"] }],
    ["description: Use when: the docs lag", { description: "Use when: the docs lag" }],
    ["license: MIT\nallowed-tools: Read\nmodel: x\nversion: 2\nmetadata:\n  author: me", { name: "tidy" }],
  ])("reads %j", (settings, expected) => expect(parse(file(settings))).toMatchObject(expected));

  test.each([
    [file("every: now and then"), /every: "now and then" is not a pace/],
    [file("every: 0"), /is not a pace/],
    [file("repos: [apj]"), /repos\[0\]: Unknown repo "apj".*api/],
    [file("agent: codex"), /agent: Unknown agent "codex"/],
    [file("scope: ../other"), /not inside the repo/],
    [file("scopes: docs"), /scopes: unknown key. Did you mean "scope"/],
    [file("every: 1d\nevery: 2d"), /not valid YAML.*line 4/],
    [file("", ""), /has no instructions/],
    [file("", "x".repeat(40_000)), /instructions are over 32000/],
    [file(`a: ${"[".repeat(20)}${"]".repeat(20)}`), /nested over 16/],
    [file("a: &loop [*loop]"), /nested over 16/],
    [file(`a: ${"[".repeat(1_000_000)}`), /front matter is over/],
    ["---\nautonomus: true\n---\nWords.", /Did you mean "autonomous"/],
    ["---\nautonomous: maybe\n---\nWords.", /not true or false/],
    ["---\nautonomous: true\nWords.", /never ends/],
  ])("names the file and the cause of fault %#", (text, cause) => {
    expect(() => parse(text)).toThrow(cause);
    expect(() => parse(text)).toThrow("/skills/tidy/SKILL.md");
  });

  test("gives a skill, nothing or a Problem, whatever it holds", () => {
    const key = fc.constantFrom("on", "every", "scope", "repos", "name", "type", "priority", "__proto__", " -", "?");
    const value = fc.oneof(fc.string(), fc.json(), fc.constantFrom("*a", "&a [*a]", "|", "!!binary x", "{? [a]: b}"));
    const lines = fc.array(
      fc.tuple(key, value).map((pair) => pair.join(": ")),
      { maxLength: 4 },
    );
    const property = fc.property(lines, (settings) => {
      try {
        return parse(file(settings.join("\n")))?.instructions.endsWith("Do it.") ?? true;
      } catch (error) {
        return isProblem(error);
      }
    });
    fc.assert(property, { seed: 5, numRuns: 300 });
  });
});

describe("a folder of skills", () => {
  const clean = file("description: Rydd på kjøkkenet\nevery: sunday", "First.\n\nSecond.");

  test.each([
    ["a byte-order mark", `\ufeff${clean}`],
    ["CRLF", clean.replaceAll("\n", "\r\n")],
    ["UTF-16", Buffer.from(`\ufeff${clean}`, "utf16le")],
    ["blank lines and trailing spaces", `\n\n${clean.replaceAll("---\n", "---  \n\n")}\n`],
  ])("reads a file with %s as a clean one", async (_name, text) => {
    const folder = join(scratch(), "mine ferdigheter æø");
    writeFiles(folder, { "tidy/skill.md": text });
    expect((await loadSkills(config, [folder])).skills).toEqual([parse(clean)]);
  });

  test("loses only the skills that are broken", async () => {
    const folder = scratch();
    writeFiles(folder, {
      "a/SKILL.md": file("every: often"),
      "b/SKILL.md": file(""),
      "c/SKILL.md": file("name: b"),
      "d/SKILL.md": "For people only.",
      "e/SKILL.md": "x".repeat(2 ** 20 + 1),
      "README.md": "",
    });
    const { skills, notAutonomous, faults } = await loadSkills(config, [folder, join(folder, "missing")]);
    expect(skills.map(({ name }) => name)).toEqual(["b"]);
    expect(notAutonomous).toEqual([join(folder, "d/SKILL.md")]);
    expect(faults).toEqual(
      [/not a pace/, /another skill is called "b"/, /over the limit/, /not a folder/].map((each) =>
        expect.stringMatching(each),
      ),
    );
  });

  test("the examples are all routines", async () => {
    const { skills, faults } = await loadSkills(config, [packageFile("deploy/skills")]);
    expect(faults).toEqual([]);
    expect(skills.map(({ name, every, scope }) => [name, every, scope])).toEqual([
      ["daily-notebook", { intervalMs: DAY }, ["docs/notebook/**"]],
      ["docs-check", { weekday: 6 }, ["README.md", "docs/**"]],
      ["todo-review", { weekday: 7 }, []],
    ]);
  });
});

describe("a routine's turn", () => {
  const at = Date.parse;
  const run = (ran, passed) => ({ last: ran ? { at_ms: at(ran) } : null, passed_at_ms: passed ? at(passed) : null });
  const sunday = (record, now) => turnOf({ weekday: 7 }, record, at(now), "Europe/Oslo");

  test("an interval is due at once, and then from its last run", () => {
    const turn = (record, now) => turnOf({ intervalMs: DAY }, record, at(now), "UTC");
    expect(turn(run(), "2026-06-01T10:00Z").dueSinceMs).toBe(0);
    expect(turn(run("2026-06-01T10:00Z"), "2026-06-02T09:59Z")).toMatchObject({
      dueSinceMs: undefined,
      nextMs: at("2026-06-02T10:00Z"),
    });
    expect(turn(run("2026-06-01T10:00Z"), "2026-06-09T00:00Z").dueSinceMs).toBe(at("2026-06-02T10:00Z"));
  });

  test("a weekday is the local one, also over a clock change", () => {
    expect(sunday(run(), "2026-03-28T22:59Z")).toMatchObject({
      dueSinceMs: undefined,
      nextMs: at("2026-03-28T23:00Z"),
    });
    expect(sunday(run(), "2026-03-28T23:00Z")).toMatchObject({
      dueSinceMs: at("2026-03-28T23:00Z"),
      nextMs: at("2026-04-04T22:00Z"),
    });
    expect(sunday(run("2026-03-28T23:00Z"), "2026-03-29T20:00Z").dueSinceMs).toBeUndefined();
  });

  test("a weekday is caught up with only if Nightkeep was down all that day", () => {
    expect(sunday(run(null, "2026-06-05T12:00Z"), "2026-06-09T12:00Z").dueSinceMs).toBe(at("2026-06-06T22:00Z"));
    expect(sunday(run(null, "2026-06-07T12:00Z"), "2026-06-09T12:00Z").dueSinceMs).toBeUndefined();
  });
});

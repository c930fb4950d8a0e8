import { Readable } from "node:stream";
import fc from "fast-check";
import { stringify as toToml } from "smol-toml";
import { expect, test } from "vitest";
import { stringify as toYaml } from "yaml";
import { readIssues } from "#services/cli/beads.js";
import { readHookInput } from "#services/cli/hook-input.js";
import { nestsDeeperThan } from "#shared/base/json-nesting.js";
import { isProblem } from "#shared/base/problem.js";
import { decodeText } from "#shared/base/text.js";
import { splitAtCommas } from "#shared/config/fields.js";
import { parseConfig } from "#shared/config/load.js";
import { parseSkill, splitFrontMatter } from "#shared/config/skill-file.js";
import { pathInScope } from "#shared/domain/scope.js";
import { parseScope } from "#shared/domain/scope-entry.js";
import { BUILT_IN_KINDS, normalizeKind } from "#shared/domain/signal.js";

const RUNS = { seed: 8, numRuns: 150 };
const holds = (...args) => fc.assert(fc.property(...args), RUNS);
const textOf = (units, minLength = 1) => fc.string({ unit: fc.constantFrom(...units), minLength });
const word = textOf("abcåé日");
const prose = fc.tuple(word, textOf(`ab é😀:#"'\\{[,-`, 0), word).map((parts) => parts.join(""));

/** A function that gives a text's bytes as some editor saves them. */
const saving = fc
  .tuple(fc.constantFrom("\n", "\r\n", "\r"), fc.nat(2), fc.constantFrom("plain", "marked", "little", "big"))
  .map(([ending, blanks, encoding]) => (text) => {
    const lines = `${"\n".repeat(blanks)}${text}${"\n".repeat(blanks)}`.replaceAll("\n", ending);
    if (encoding === "plain" || encoding === "marked")
      return Buffer.from((encoding === "marked" ? "\ufeff" : "") + lines);
    const wide = Buffer.from(`\ufeff${lines}`, "utf16le");
    return encoding === "big" ? wide.swap16() : wide;
  });

test("a config has the same settings however it is spelt and saved", () => {
  const values = fc.record({
    folder: word,
    minutes: fc.integer({ min: 1, max: 999 }),
    hour: fc.integer({ min: 1, max: 11 }),
  });
  holds(values, fc.mixedCase(fc.constant("observe")), saving, ({ folder, minutes, hour }, mode, save) => {
    const read = (text) => ({ ...parseConfig(text, "/etc/nightkeep.toml"), hash: "" });
    const clean = {
      mode: "observe",
      repos: [{ url: `/etc/my ${folder}`, poll: minutes * 60 }],
      limits: { daily_tokens: minutes * 1000 },
      signals: { work_hours: { start: `${hour}:00`.padStart(5, "0"), end: `${hour + 12}:00` } },
    };
    const typed = {
      mode,
      repos: { url: `./my ${folder}`, poll: `${minutes} min` },
      limits: { daily_tokens: `${minutes}k` },
      signals: { work_hours: { start: `${hour}:00`, end: `${hour}PM` } },
    };
    expect(read(decodeText(save(toToml(typed)), "file"))).toEqual(read(toToml(clean)));
  });
});

test("front matter gives back what YAML wrote, and the body whatever it holds", () => {
  const settings = fc.dictionary(textOf("abc"), fc.oneof(prose, fc.array(prose, { minLength: 1 })), { minKeys: 1 });
  holds(settings, prose, saving, (written, line, save) => {
    const body = `${line}\n---\n${line}`;
    const text = decodeText(save(`---\n${toYaml(written)}---\n${body}`), "file");
    expect(splitFrontMatter(text, "file")).toEqual({ settings: written, body });
  });
});

test("a routine's weekday is read in any letter case, whole, cut short or in the plural", () => {
  const days = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
  const config = parseConfig("", "/nightkeep.toml");
  const spelt = fc
    .tuple(fc.nat(6), fc.integer({ min: 3, max: 10 }), fc.constantFrom("", "every "))
    .chain(([day, length, lead]) =>
      fc.tuple(fc.constant(day + 1), fc.mixedCase(fc.constant(lead + `${days[day]}s`.slice(0, length)))),
    );
  holds(spelt, ([weekday, every]) => {
    expect(parseSkill(`---\nautonomous: true\nevery: ${every}\n---\nDo it.`, "/a/SKILL.md", config).every).toEqual({
      weekday,
    });
  });
});

test("a beads file gives back its issues, however it is spelt and saved", () => {
  const issue = fc.record({
    title: prose,
    body: prose,
    priority: fc.nat(4),
    labels: fc.array(prose),
    blocked_by: fc.array(word),
  });
  holds(fc.array(issue), fc.boolean(), saving, (issues, shouts, save) => {
    const spelt = (text) => (shouts ? text.toUpperCase() : text);
    const lines = issues.map(({ title, body, priority, labels, blocked_by }, id) =>
      JSON.stringify({
        ...{ id, title, labels, description: body, priority: shouts ? `P${priority}` : priority },
        [spelt("status")]: spelt("closed"),
        dependencies: blocked_by.map((depends_on_id) => ({ depends_on_id, type: spelt("blocks") })),
      }),
    );
    const read = readIssues(decodeText(save(lines.join("\n\n")), "file"), "file");
    expect(read).toMatchObject(issues.map((each, id) => ({ ...each, id: `${id}`, state: "closed" })));
  });
});

test("a hook's input is the same however it is saved and wherever the pipe cuts it", async () => {
  const property = fc.asyncProperty(
    prose,
    prose,
    fc.jsonValue(),
    saving,
    fc.nat(60),
    async (session, summary, other, save, cut) => {
      const bytes = save(JSON.stringify({ session_id: session, prompt: summary, other }, null, 2));
      const input = Readable.from([bytes.subarray(0, cut), bytes.subarray(cut)]);
      expect(await readHookInput(input)).toEqual({ isFromAgent: true, session, summary });
    },
  );
  await fc.assert(property, RUNS);
});

test("JSON's nesting is counted from its text as from its value", () => {
  const depthOf = (value) =>
    value && typeof value === "object" ? 1 + Math.max(0, ...Object.values(value).map(depthOf)) : 0;
  holds(fc.jsonValue({ stringUnit: fc.constantFrom(...'a"\\[]{}') }), fc.nat(3), (value, levels) => {
    expect(nestsDeeperThan(JSON.stringify(value), levels)).toBe(depthOf(value) > levels);
  });
});

test("a list is split at its commas, and not at those of a glob", () => {
  const entry = fc
    .array(fc.oneof(word, fc.constantFrom("/", "*", "{a,b}", "{,.c}")), { minLength: 1 })
    .map((parts) => parts.join(""));
  holds(fc.array(entry), (entries) => {
    expect(splitAtCommas(entries.join(","))).toEqual(entries);
  });
});

test("a built-in kind is known in any letter case and with any separator", () => {
  const spelt = fc
    .tuple(fc.constantFrom(...BUILT_IN_KINDS), fc.constantFrom("_", "-", " ", ""))
    .chain(([kind, gap]) => fc.tuple(fc.constant(kind), fc.mixedCase(fc.constant(kind.replace("_", gap)))));
  holds(spelt, ([kind, typed]) => normalizeKind(typed) === kind);
});

test("a scope is the same with Windows' separators and either encoding of accents", () => {
  holds(fc.array(word, { minLength: 1 }), fc.integer({ min: 1, max: 99 }), fc.nat(99), (names, first, more) => {
    const typed = ` .\\${names.join("\\").normalize("NFD")}:${first} - ${first + more}`;
    expect(parseScope(typed)).toEqual({ pattern: names.join("/"), lines: { first, last: first + more } });
  });
});

test("a folder's glob covers a file of any name, and any entry is read or refused with a Problem", () => {
  const name = textOf(["a", "\n", "\r", "\u2028", " ", "-", "\\", '"', "*", "é", "\ufffd"]);
  holds(
    name,
    name,
    (folder, file) => pathInScope(["db/**"], `db/${folder}/${file}`) && !pathInScope(["db/**"], `x/${file}`),
  );
  holds(textOf("a/.*?{},[]()!:#1-\\"), name, (entry, file) => {
    try {
      return typeof pathInScope([entry], file) === "boolean";
    } catch (error) {
      return isProblem(error);
    }
  });
});

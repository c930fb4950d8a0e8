import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { issueOf, readIssues } from "#services/cli/beads.js";
import { isProblem } from "#shared/base/problem.js";
import { backlogItemSchema, readyItems } from "#shared/domain/backlog.js";
import { aTask } from "../../support/tasks.js";

const NOW = Date.parse("2026-06-01T12:00Z");
const jsonl = (...lines) => lines.map((line) => (typeof line === "string" ? line : JSON.stringify(line))).join("\n");
const read = (...lines) => readIssues(jsonl(...lines), "issues.jsonl").map((item) => backlogItemSchema.parse(item));
const issue = (id, more = {}) => ({ id, title: `Issue ${id}`, priority: 2, ...more });
const after = (other, type = "blocks") => ({ dependencies: [{ depends_on_id: other, type }] });
const ready = (issues, finished = []) => readyItems(read(...issues), new Set(finished), NOW).map(({ id }) => id);

describe("an issues.jsonl", () => {
  test("gives ids, priorities, types, labels, text and links", () => {
    const dependencies = ["blocks", "parent-child", "related"].map((type) => ({
      issue_id: "a",
      depends_on_id: type,
      type,
    }));
    const more = {
      priority: 0,
      issue_type: "bug",
      labels: ["ui"],
      description: "It breaks.",
      acceptance_criteria: "It works.",
    };
    expect(read(issue("a", { ...more, dependencies, comments: [], novel: 1 }))).toEqual([
      {
        ...{ id: "a", title: "Issue a", priority: 0, type: "bug", labels: ["ui"], state: "open", url: null },
        ...{ body: "It breaks.\n\nAcceptance criteria:\nIt works.", not_before: null },
        ...{ blocked_by: ["blocks"], parents: ["parent-child"] },
      },
    ]);
  });

  test("may hold records that are no work, though their children are", () => {
    const records = [
      { issue_type: "agent" },
      { issue_type: "gate" },
      { ephemeral: true },
      { pinned: 1 },
      { is_template: true },
    ];
    const issues = [
      ...records.map((more, n) => issue(`record-${n}`, more)),
      issue("plain", { pinned: 0, ephemeral: null }),
    ];
    const linked = [issue("child", after("record-3", "parent-child")), issue("gated", after("record-1"))];
    expect(ready([...issues, ...linked])).toEqual(["plain", "child"]);
  });

  test("is written with titles of at most 500 bytes", () => {
    const { title } = issueOf(aTask({ goal: "夜".repeat(400) }), undefined);
    expect(title).toBe(`${"夜".repeat(165)}…`);
  });

  test("may hold a header, other records, blank lines, nulls and any letter case", () => {
    const typed = issue("a", {
      priority: "P1",
      status: " Closed",
      issue_type: "Bug",
      labels: null,
      dependencies: null,
    });
    expect(
      read({ _schema: "1" }, "", { _type: "memory", key: "k" }, issue("a"), "  \r", { _type: "issue", ...typed }),
    ).toEqual(read(issue("a", { priority: 1, status: "closed", issue_type: "bug" })));
  });

  test.each([
    ['{"id":"b",', /issues.jsonl:2: not JSON/],
    ["[1]", /:2: not a JSON object/],
    ["<<<<<<< HEAD", /:2: a merge conflict/],
    [{ id: "b" }, /:2: title/],
    [issue("b", { priority: 9 }), /:2: priority: must be 0 to 4/],
    [issue("b", { defer_until: "6/1/26" }), /:2: defer_until: must be a time/],
    [issue("b", after("a", "blokcs")), /:2: dependencies\[0\].type: "blokcs" would hold nothing back. Write "blocks"/],
    [issue("b", after("a", "parent")), /:2: .*Write "parent-child"/],
    [issue("b", { labels: Array(1001).fill("x") }), /:2: labels: has 1001 entries/],
  ])("is refused whole for bad line %#", (line, cause) => expect(() => read(issue("a"), line)).toThrow(cause));

  test("reads a link's type by its letters, and takes beads' other types for remarks", () => {
    const isHeld = (type) => !ready([issue("a"), issue("b", after("a", type))]).includes("b");
    expect(["blocks.", "Blocked By", "depends_on", ""].filter((type) => !isHeld(type))).toEqual([]);
    expect(read(issue("b", after("a", "parent/child")))[0].parents).toEqual(["a"]);
    const others = "related relates-to discovered-from replies-to duplicates supersedes tracks until caused-by attests";
    expect(others.split(" ").filter(isHeld)).toEqual([]);
  });

  test("gives items or a Problem, whatever it holds", () => {
    const keys = ["id", "title", "priority", "status", "labels", "dependencies", "defer_until", "_type"];
    const odd = fc.dictionary(fc.constantFrom(...keys), fc.oneof(fc.jsonValue(), fc.constant({ toString: 1 })), {
      maxKeys: 2,
    });
    const property = fc.property(
      fc.oneof(
        fc.string(),
        odd.map((more) => issue("a", more)),
      ),
      (line) => {
        try {
          return read(line).length <= 1;
        } catch (error) {
          return isProblem(error);
        }
      },
    );
    fc.assert(property, { seed: 11, numRuns: 1000 });
  });
});

describe("what is ready", () => {
  test("goes by priority, without closed and deferred issues", () => {
    const issues = [
      issue("low", { priority: 4 }),
      issue("closed", { status: "closed" }),
      issue("deferred", { status: "deferred" }),
      issue("later", { defer_until: "2026-06-01T14:01:00+02:00" }),
      issue("now", { defer_until: "2026-06-01T14:00:00+02:00", priority: 0 }),
    ];
    expect(ready(issues)).toEqual(["now", "low"]);
  });

  test("waits for a blocker until it is closed or finished", () => {
    expect(ready([issue("a"), issue("b", after("a")), issue("c", after("a", "related"))])).toEqual(["a", "c"]);
    expect(ready([issue("a", { status: "deferred" }), issue("b", after("a"))])).toEqual([]);
    expect(ready([issue("a", { status: "closed" }), issue("b", after("a")), issue("c", after("gone"))])).toEqual([
      "b",
      "c",
    ]);
    expect(ready([issue("a"), issue("b", after("a"))], ["a"])).toEqual(["b"]);
  });

  test("a blocked parent blocks its descendants, and an epic waits for its children", () => {
    const family = [
      issue("first"),
      issue("epic", { issue_type: "epic", ...after("first") }),
      issue("child", after("epic", "parent-child")),
      issue("grandchild", after("child", "parent-child")),
    ];
    expect(ready(family)).toEqual(["first"]);
    expect(ready(family, ["first"])).toEqual(["child", "grandchild"]);
  });

  test("a cycle starts nothing, and a long chain is no trouble", () => {
    expect(ready([issue("a", after("b")), issue("b", after("a"))])).toEqual([]);
    const chain = Array.from({ length: 10_000 }, (_, n) => issue(`${n + 1}`, after(`${n}`, "parent-child")));
    expect(ready([...chain, issue("0", { status: "blocked" })])).toEqual([]);
  });
});

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { checkPlan } from "#shared/config/check-plan.js";
import { parseConfig } from "#shared/config/load.js";
import { loadPlan, parsePlan, planToToml } from "#shared/config/plan-file.js";
import { planSchema, stepsOf, TIERS, tierOf, usesAgent } from "#shared/domain/plan.js";
import { scratch } from "../../support/scratch.js";

const parse = (text) => parsePlan(text, "plan.toml");
const step = (id, action = 'type = "plan", output = "x"', more = "") =>
  `[[steps]]\nid = "${id}"\n${more}\naction = { ${action} }\n`;
const after = (id, ...ids) => step(id, undefined, `depends_on = ${JSON.stringify(ids)}`);
const chain = (length) => Array.from({ length }, (_, n) => (n ? after(`s${n}`, `s${n - 1}`) : step("s0"))).join("");

describe("reading", () => {
  const clean = `goal = "Handle empty input"\n[agent]\ntype = "implementation"\nscope = ["src/foo.rs:10-50"]
    [success]\ncompile = true\ntests = ["tests/it::foo"]\n[budget]\noutput_tokens = 20000
    ${step("1", 'type = "shell", command = "a | b"', 'tier = "external"')}${after("2", "1")}`;

  it("gives the same plan as people and Windows write it", async () => {
    const typed = `\uFEFFgoal = "Handle empty input"\n\n[agent]\ntype = "Implementation"\nscope = "src/foo.rs:10-50"
      [success]\ncompile = "yes"\ntests = "tests/it::foo"\n[budget]\noutput_tokens = "20k"
      ${step("1", 'type = "SHELL", command = "a | b"', 'tier = "External"')}${step("2", undefined, "depends_on = 1")}`;
    const path = join(scratch(), "mon plan é.toml");
    writeFileSync(path, Buffer.from(typed.replaceAll("\n", "\r\n"), "utf16le"));
    expect(await loadPlan(path)).toEqual(parse(clean));
    expect(parse(clean)).toMatchObject({
      agent: { scope: ["src/foo.rs:10-50"] },
      success: { compile: true, visual_capture: false, may_edit_tests: false },
      budget: { output_tokens: 20_000 },
    });
  });

  it("makes one agent step of a plan without steps", () => {
    expect(stepsOf(parse('goal = "g"'))).toEqual([
      { id: "agent", depends_on: [], action: { type: "implement", spec: "g" } },
    ]);
    expect(stepsOf(parse('goal = "g"\nagent.type = "research"'))[0].action).toEqual({ type: "research", query: "g" });
  });

  it("takes 200 steps and refuses 201", () => {
    expect(parse(chain(200)).steps).toHaveLength(200);
    expect(() => parse(chain(201))).toThrow("steps: has 201 entries, and the limit is 200");
  });

  it.each([
    ['gaol = "x"', 'plan.toml: gaol: unknown key. Did you mean "goal"?'],
    ['[agent]\ngoal = "x"', "agent.goal: unknown key. It belongs at the top of the file"],
    ['agent.scope = "../x"', 'agent.scope[0]: "../x" is not inside the repo'],
    ["budget.tool_calls = -1", "budget.tool_calls: -1 is not a whole number"],
    [step("a", 'type = "shel", command = "x"'), 'steps[0].action.type: "shel" is not known. Did you mean "shell"?'],
    [step("a", 'type = "shell", comand = "x"'), 'steps[0].action.comand: unknown key. Did you mean "command"?'],
    [step("a", 'type = "notify", channel = "x"'), "steps[0].action.message: is missing"],
    [step("a", 'type = "shell", command = "x", workdir = "a/../.."'), "workdir: must be a folder inside the repo"],
    ['[[steps]]\nid = "a"', "steps[0].action: is missing"],
    [step("a", undefined, 'tier = "root"'), "steps[0].tier"],
    [step("a/b"), "steps[0].id: must be"],
    [step("a") + step("a"), 'steps[1].id: "a" is already'],
    [step("build") + after("b", "biuld"), 'steps[1].depends_on: no step has the id "biuld". Did you mean "build"?'],
    [after("a", "a"), "cycle: a → a"],
    [after("z", "a") + after("a", "b") + after("b", "a"), "steps[1].depends_on: the steps form a cycle: a → b → a"],
  ])("refuses %j", (text, message) => {
    expect(() => parse(text)).toThrow(message);
  });

  it("accepts a graph exactly when its steps can be put in order", () => {
    fc.assert(
      fc.property(fc.array(fc.array(fc.nat(5), { maxLength: 1 }), { minLength: 1, maxLength: 6 }), (edges) => {
        const done = new Set();
        for (const _ of edges)
          for (const [id, needs] of edges.entries()) if (needs.every((n) => done.has(n))) done.add(id);
        const action = { type: "plan", output: "x" };
        const steps = edges.map((needs, id) => ({ id: `${id}`, depends_on: needs.map(String), action }));
        expect(planSchema.safeParse({ steps }).success).toBe(done.size === edges.length);
      }),
      { seed: 7, numRuns: 500 },
    );
  });
});

it("prints any plan as TOML that reads back the same", () => {
  const text = fc.string({ unit: fc.oneof(fc.constantFrom(..."\"'\\\n\r\t #=[]{}\x1b\x7fé😀"), fc.string()) });
  const words = text.map((inner) => ` a${inner}`);
  const name = fc.stringMatching(/^[a-z][a-z /]{0,8}[a-z]$/);
  const table = (required, optional = {}) =>
    fc.record({ ...required, ...optional }, { requiredKeys: Object.keys(required) });
  const kind = (...types) => fc.constantFrom(...types);
  const action = fc.oneof(
    table({ type: kind("research"), query: words }),
    table({ type: kind("plan"), output: words }),
    table({ type: kind("implement"), spec: words }, { agent: name }),
    table({ type: kind("execute", "test", "shell"), command: words }, { workdir: name }),
    table({ type: kind("review"), artifact: words }),
    table({ type: kind("notify"), channel: name, message: words }),
  );
  const steps = fc
    .array(table({ action }, { description: text, tier: kind(...TIERS), estimated_tokens: fc.nat() }), { maxLength: 4 })
    .map((list) => list.map((each, n) => ({ ...each, id: `s${n}`, depends_on: n ? [`s${n - 1}`] : [] })));
  const parts = {
    goal: words,
    repo: name,
    agent: table({}, { type: kind("implementation", "research"), scope: fc.array(name), name }),
    success: table({}, { compile: fc.boolean(), tests: fc.array(name), may_edit_tests: fc.boolean() }),
    budget: table({}, { tool_calls: fc.nat(), output_tokens: fc.integer({ min: 1 }) }),
    steps,
  };
  fc.assert(
    fc.property(table({}, parts), (written) => {
      const plan = planSchema.parse(written);
      expect(parse(planToToml(plan))).toEqual(plan);
    }),
    { seed: 8, numRuns: 200 },
  );
});

it.each([
  ["research", undefined, "read", true],
  ["research", "write", "read", true],
  ["implement", undefined, "write", true],
  ["implement", "read", "read", true],
  ["test", undefined, "execute", false],
  ["shell", "read", "read", false],
  ["shell", "external", "external", false],
  ["notify", "destructive", "destructive", false],
  ["review", undefined, "read", false],
])("grants a %s step of tier %s the tier %s", (type, tier, granted, isAgent) => {
  const one = { id: "a", depends_on: [], tier, action: { type } };
  expect([tierOf(one), usesAgent(one)]).toEqual([granted, isAgent]);
});

describe("against the config", () => {
  const config = parseConfig(
    `[[repos]]\nurl = "/api"\ntest = "t"\nchecks.lint = "l"
     [[repos]]\nurl = "/web"\ncompile = "c"\ncapture = "c"\ntest_one = "t {name}"
     [agents.codex]\n[[channels]]\nname = "phone"\nkind = "ntfy"\nurl = "http://h/t"`,
    "/c.toml",
  );
  const [api, web] = config.repos;

  it("accepts what the config can give", () => {
    const text = [
      'success = { compile = true, visual_capture = true, tests = ["it::foo"] }\n',
      step("a", 'type = "implement", spec = "s", agent = "codex"'),
      step("b", 'type = "execute", command = "npm run \'a | b\'"'),
      step("c", 'type = "shell", command = "unlisted | tail"'),
      step("d", 'type = "notify", channel = "phone", message = "m"'),
    ];
    expect(() => checkPlan(parse(text.join("")), config, web)).not.toThrow();
  });

  it.each([
    ['agent.name = "codx"', 'agent.name: Unknown agent "codx". Did you mean "codex"?'],
    [step("a", 'type = "implement", spec = "s", agent = "x"'), "Use one of: builtin, codex."],
    [`agent.type = "research"\n${step("a", 'type = "implement", spec = "s"')}`, "read-only"],
    [step("a", 'type = "notify", channel = "fone", message = "m"'), 'Unknown channel "fone"'],
    ['success.tests = ["lnit"]', 'Did you mean "lint"?'],
    ['success.tests = ["constructor"]', "has no test_one"],
    ['success.tests = ["--help"]', "taken for an option"],
    ["success.compile = true", "has no compile command"],
    ["success.visual_capture = true", "has no capture command"],
    [step("a", 'type = "execute", command = "npm test | tail"'), 'Use type = "shell"'],
    [step("a", 'type = "test", command = "./node x"'), '"./node" is not on sandbox.allow'],
    [step("a", 'type = "shell", command = "ls; sudo ls"'), '"sudo" is on sandbox.forbid'],
  ])("refuses %j", (text, message) => {
    expect(() => checkPlan(parse(text), config, api)).toThrow(message);
  });
});

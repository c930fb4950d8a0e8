import { expect, test } from "vitest";
import { readIssues } from "#services/cli/beads.js";
import { repoOfFolder } from "#services/cli/hook-input.js";
import { checkPlan } from "#shared/config/check-plan.js";
import { parseConfig } from "#shared/config/load.js";
import { parsePlan } from "#shared/config/plan-file.js";
import { parseSkill } from "#shared/config/skill-file.js";
import { pathInScope } from "#shared/domain/scope.js";
import { readSignal } from "#shared/domain/signal-body.js";
import { isCiFile, isTestByDefault } from "#shared/ecosystems/files.js";

const REPO = '[[repos]]\nurl = "/srv/blå"\n';
const NAMED = parseConfig(`${REPO}test_one = "t {name}"\nchecks.lint = "l"`, "/etc/nightkeep.toml");
const step = (action) => `steps = [{ id = "a", action = { ${action} } }]`;

const readers = {
  config: (text) => ({ ...parseConfig(text, "/etc/nightkeep.toml"), hash: "" }),
  repo: (text) => readers.config(REPO + text),
  plan(text) {
    const plan = parsePlan(text, "plan.toml");
    checkPlan(plan, NAMED, NAMED.repos[0]);
    return plan;
  },
  file: (text) => parseSkill(text, "/skills/tidy/SKILL.md", NAMED),
  skill: (text) => readers.file(`---\nautonomous: true\n${text}\n---\nDo it.`),
  beads: (text) => readIssues(`{"id":"a","title":"A",${text}}`, "issues.jsonl"),
  signal(text) {
    const reading = readSignal("patrol", Buffer.from(text), "id", ["blå", "web"]);
    if (!reading.ok) throw new Error(reading.reason);
    return reading.signal;
  },
};

test.each([
  ["config", 'filter.cooldowns.CheckFailed = "1 min"', 'filter.cooldowns.check_failed = "60s"'],
  ["config", 'agents.Builtin.model = "m"', 'agents.builtin.model = "m"'],
  [
    "config",
    'signals.work_hours = { start = "10pm", end = "6:00" }',
    'signals.work_hours = { start = "22:00", end = "06:00" }',
  ],
  ["repo", 'checks.Test = "t"', 'test = "t"'],
  ["repo", "cache = 'target\\debug'", 'cache = ["target/debug"]'],
  ["repo", 'protect = "**/*.{sql,db}"', 'protect = ["**/*.{sql,db}"]'],
  [
    "plan",
    step("type = 'shell', command = 'ls', workdir = 'a\\b'"),
    step("type = 'shell', command = 'ls', workdir = 'a/b'"),
  ],
  ["plan", step("type = 'Review', artifact = 'DIFF'"), step("type = 'review', artifact = 'diff'")],
  ["skill", "scope: README.md, docs/*.{md,txt}", 'scope: [README.md, "docs/*.{md,txt}"]'],
  ["skill", "every:\u00a0Sunday", "every: sunday"],
  ["beads", '"Status":"Closed"', '"status":"closed"'],
  [
    "beads",
    '"Dependencies":[{"Depends_On_Id":"b","Type":"Parent Child"}]',
    '"dependencies":[{"depends_on_id":"b","type":"parent-child"}]',
  ],
  ["signal", '{"repo":"BLA\u030a"}', '{"repo":"blå"}'],
])("in a %s, %s is %s", (kind, typed, clean) => {
  expect(readers[kind](typed)).toEqual(readers[kind](clean));
});

test("an agent that is named after a preset has it, in any letter case", () => {
  expect(readers.config("[agents.Codex]").agents.at(-1)).toMatchObject({ name: "Codex", preset: "codex" });
});

test.each([
  ["config", 'signals.work_hours = { start = "9:00", end = "5:00" }', "work_hours.end: could be morning or afternoon"],
  ["config", 'sandbox.forbid = "sudo, rm"', "forbid: could be one entry or several"],
  ["config", 'sandbox.mounts = "$HOME/tools"', "starts with a variable"],
  ["config", "skills = '.\\skills'", "is a Windows path"],
  ["config", "filter.cooldowns = { patrol = 1, Patrol = 2 }", "Patrol: is given twice"],
  ["config", 'filter.cooldowns."deploy done" = 1', "can match no signal"],
  ["repo", 'protect = "db/**, keys/**"', "protect: could be one entry or several"],
  ["repo", 'judge = ["!spec"]', "is an exclusion"],
  ["repo", 'test = "npm\u00a0test"', "test: holds a non-breaking"],
  ["plan", step("type = 'shell', command = 'npm\u00a0test'"), "holds a non-breaking"],
  ["plan", step("type = 'shell', command = 'ls', workdir = 'C:\\code'"), "must be a folder inside the repo"],
  ["plan", 'success.tests = "Lint"', 'Did you mean the check "lint"?'],
  ["file", "# Tidy\n---\nautonomous: true\n---\nDo it.", "outside the front matter"],
  ["skill", "every: 1d\nEvery: 7d", '"every" is given twice'],
  ["skill", "on: deploy done", "can match no signal"],
  ["beads", '"defer_until":"9999-12-31T23:59:59-05:00"', "defer_until: must be a time"],
  ["signal", "'{repo:web}'", "Send the bare"],
  ["signal", '{"id":12345678901234567890}', '"id" is too long a number'],
])("in a %s, %s is refused with its cause", (kind, typed, cause) => {
  expect(() => readers[kind](typed)).toThrow(cause);
});

test("a line break in a file's name hides it from no glob", () => {
  expect(pathInScope(["migrations/**"], "migrations/a\nb.sql")).toBe(true);
  expect(pathInScope(["**/*.sql"], "a\nb/\rc.sql")).toBe(true);
  expect([isTestByDefault("test/a\nb.js"), isCiFile(".github/workflows/\n.yml")]).toEqual([true, true]);
});

test("a hook's folder is in its repo under either encoding of accents", () => {
  expect(repoOfFolder([{ name: "api", url: "/srv/blå" }], "/srv/bla\u030a/src")).toBe("api");
});

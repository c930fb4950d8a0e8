import fc from "fast-check";
import { stringify } from "smol-toml";
import { expect, it } from "vitest";
import { isProblem } from "#shared/base/problem.js";
import { parseConfig } from "#shared/config/load.js";

const repo = '[[repos]]\nurl = "/srv/api"\n';
const provider = '[[providers]]\nname = "main"\napi = "openai-chat"\nbase_url = "http://h/v1"\nmodels = ["m"]\n';

function refusal(text) {
  try {
    parseConfig(text, "/etc/keep.toml");
    return undefined;
  } catch (error) {
    if (!isProblem(error)) throw error;
    return error.message;
  }
}

it.each([
  ['timezon = "UTC"', "timezon", 'Did you mean "timezone"?'],
  ['[[repo]]\nurl = "/a"', "repo", 'Did you mean "repos"?'],
  ["[Limits]", "Limits", 'Did you mean "limits"?'],
  ["limits.max-attempts = 3", "limits.max-attempts", 'Did you mean "max_attempts"?'],
  ["limits.research.calls = 3", "limits.research.calls", 'Did you mean "tool_calls"?'],
  [`${repo}tset = "x"`, "repos[0].tset", 'Did you mean "test"?'],
  [`${repo}checks.lint = { run = "x", fixx = "y" }`, "repos[0].checks.lint.fixx", 'Did you mean "fix"?'],
  [`${repo}mode = "observe"`, "repos[0].mode", "at the top of the file"],
  ["daily_usd = 5", "daily_usd", "under [limits]"],
  ["nats.colour = 1", "nats.colour", "Use one of: replicas."],
  [`${provider}api_key = "x"`, "providers[0].api_key", '"api_key_env"'],
  ['[[providers]]\nmodel = "m"', "providers[0].model", 'Did you mean "models"?'],
  ['[[repos]]\nname = "a"', "repos[0].url", "is missing"],
  ['mode = "observ"', "mode", 'Did you mean "observe"?'],
  ['timezone = "Europe/Olso"', "timezone", 'Did you mean "Europe/Oslo"?'],
  ['timezone = "tokyo"', "timezone", 'Did you mean "Asia/Tokyo"?'],
  ['timezone = "BST"', "timezone", "IANA name"],
  ['signals.work_hours = { start = "25:00", end = "18:00" }', "signals.work_hours.start", '"09:00"'],
  ['spare.window = { start = "23:00", end = 6 }', "spare.window.end", "time of day"],
  ['spare.window = { start = "23:00" }', "spare.window.end", "is missing"],
  ['filter.quiet_hours = { start = "9am", end = "09:00" }', "filter.quiet_hours.end", "same as start"],
  ['signals.session_idle = "5m"', "signals.session_idle", "shorter than session_completed"],
  [`${repo}poll = "soon"`, "repos[0].poll", '"90s"'],
  [`${repo}poll = 0`, "repos[0].poll", "longer than 0"],
  [`${repo}timeout = "30d"`, "repos[0].timeout", "at most 24 days"],
  ["limits.max_concurrent_agents = 0", "limits.max_concurrent_agents", "1 to 256"],
  ["limits.daily_tokens = -1", "limits.daily_tokens", "0 or more"],
  ["limits.daily_usd = nan", "limits.daily_usd", "dollars"],
  ["http.port = 65535", "http.port", "65530"],
  ['http.host = "localhost:80"', "http.host", "bare address"],
  ["sandbox.memory = 4", "sandbox.memory", '"4GB"'],
  ['sandbox.mounts = ["/"]', "sandbox.mounts[0]", "whole host"],
  ["limits = 3", "limits", "must be a table"],
  [`${repo}test = ["npm", "test"]`, "repos[0].test", "text in quotes"],
  [`${repo}test = "a"\nchecks.test = "b"`, "repos[0].checks.test", "Keep one"],
  [`${repo}test_one = "vitest"`, "repos[0].test_one", "{name}"],
  [`${repo}branch = "--force"`, "repos[0].branch", "valid branch"],
  [`${repo}branch = "nightkeep/x"`, "repos[0].branch", "own branches"],
  [`${repo}cache = ["../up"]`, "repos[0].cache[0]", "inside the repo"],
  [`${repo}cache = [".git"]`, "repos[0].cache[0]", "build output"],
  [`${repo}name = "a\\nb"`, "repos[0].name", "one line"],
  [`${repo}env = { "A B" = "x" }`, 'repos[0].env."A B"', "variable's name"],
  [`${repo}forge.kind = "gitea"`, "repos[0].forge.api_url", "/api/v1"],
  ['[[repos]]\nurl = "ext::tool x"', "repos[0].url", "not a git address"],
  ['[[repos]]\nurl = "ssh://-oOption/x"', "repos[0].url", "not a git address"],
  ["[[repos]]\nurl = 'C:\\code\\api'", "repos[0].url", "/mnt/c"],
  [`${repo}[[repos]]\nurl = "/other/API.git"`, "repos[1].name", "already the name of repos[0]"],
  [provider + provider, "providers[1].name", "already the name"],
  [provider.replace("http://", ""), "providers[0].base_url", "http://"],
  [`${provider}billing = "subscription"`, "providers[0].token_limit", "a subscription needs it"],
  [`${provider}token_limit = 5`, "providers[0].token_limit", 'billing = "subscription"'],
  [`limits.daily_usd = 5\n${provider}`, "limits.daily_usd", "price = {"],
  [
    `limits.daily_usd = 5\nplanner.model = "n"\n${provider}prices.m = { input = 1, output = 1 }`,
    "limits.daily_usd",
    'none for "n"',
  ],
  [`${provider}[agents.x]\nprovider = "mian"`, "agents.x.provider", 'Did you mean "main"?'],
  ['planner.provider = "main"', "planner.provider", "[[providers]]"],
  [`${provider}[agents.x]\npreset = "claude"`, "agents.x.provider", 'api = "anthropic"'],
  ['[agents.x]\npreset = "codex"\ncommand = ["a"]', "agents.x", "Keep one"],
  ['[agents.x]\ncommand = "a | b"', "agents.x.command", "Write a list"],
  ["[agents.x]\ncommand = []", "agents.x.command", "Write a list"],
  ['agents.builtin.preset = "codex"', "agents.builtin", "name of its own"],
  ['agents.a.types = ["code"]\nagents.b.types = ["Code"]', "agents.b.types", 'already goes to agent "a"'],
  ['[[channels]]\nkind = "ntfy"', "channels[0].url", "url_env"],
])("names the file, the key and the fix for: %s", (text, key, fix) => {
  const [first] = refusal(text).split("\n");
  expect(first).toContain(`/etc/keep.toml: ${key}: `);
  expect(first).toContain(fix);
});

it.each([
  ["\nsignals.patrol = 10m", /line 2.*patrol.*in quotes/],
  ["spare.window = { start = 9:00 }", /in quotes/],
  ["mode = “work”", /curly quotes/],
  ["mode: work", /key = value/],
  ["planner.observer = False", /lower case/],
  ["limits.daily_tokens = 20,000", /without commas/],
  ['skills = "C:\\Users"', /backslash/],
  ["[repos]\n[repos]", /double brackets/],
])("explains the TOML slip in: %s", (text, hint) => {
  expect(refusal(text)).toMatch(hint);
});

it.each(["sk-made-up-0123456789", `ghp_${"aB3".repeat(12)}`, "a1b2".repeat(10)])(
  "refuses a pasted secret without repeating it (%#)",
  (secret) => {
    expect(refusal(`${provider}api_key_env = "${secret}"`)).toMatch(/api_key_env: .*the secret itself/);
    for (const line of [`api_key_env = "${secret}"`, `api_key = "${secret}"`, `api_key_env = ${secret}`]) {
      expect(refusal(provider + line)).not.toContain(secret);
    }
  },
);

it("lists several faults at once, up to ten", () => {
  const keys = Array.from({ length: 5000 }, (_, index) => `key${index} = 1`);
  const lines = refusal(keys.join("\n")).split("\n");
  expect(lines).toHaveLength(11);
  expect(lines[10]).toBe("… and 4990 more.");
});

it("gives a config or a Problem for any value at any key", () => {
  const keys = `mode timezone skills repos providers agents signals filter planner limits sandbox spare search nats
    channels http url name checks env forge kind start end window quiet_hours cooldowns command models price prices
    builtin constructor __proto__ api base_url poll memory port`.split(/\s+/);
  const leaf = fc.oneof(fc.string(), fc.constantFrom("/a", "9am", "http://h", "gitea"), fc.double(), fc.boolean());
  const { table } = fc.letrec((tie) => ({
    value: fc.oneof({ maxDepth: 3 }, leaf, tie("table"), fc.array(tie("value"), { maxLength: 2 })),
    table: fc.dictionary(fc.constantFrom(...keys), tie("value"), { maxKeys: 2 }),
  }));
  fc.assert(
    fc.property(table, (document) => {
      expect(refusal(stringify(document)) ?? "/etc/keep.toml: valid").toMatch(/^\/etc\/keep\.toml: /);
    }),
    { seed: 1, numRuns: 400 },
  );
});

import { readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { afterEach, describe, expect, it, vi } from "vitest";
import { emptyConfig, loadConfig, parseConfig } from "#shared/config/load.js";
import { agentFor, cooldownMsFor, findRepo, priceOf, providerFor, secretVariables } from "#shared/config/lookup.js";
import { scratch, writeFiles } from "../../support/scratch.js";

const parse = (text) => parseConfig(text, "/etc/keep/nightkeep.toml");
const repoOf = (url, more = "") => parse(`[[repos]]\nurl = '${url}'\n${more}`).repos[0];
const settings = ({ path, hash, ...rest }) => rest;
const provider = (name, api, more = "") =>
  `[[providers]]\nname = "${name}"\napi = "${api}"\nbase_url = "http://localhost:1/v1"\nmodels = ["${name}-1"]\n${more}\n`;
const example = readFileSync("deploy/nightkeep.example.toml", "utf8");
const everything = example.replace(/^# /gm, "");

afterEach(() => vi.unstubAllEnvs());

describe("defaults", () => {
  it("makes a whole config of one repo's url", () => {
    const config = parse('[[repos]]\nurl = "git@example.com:acme/api.git"');
    expect(config).toMatchObject({
      mode: "work",
      repos: [{ name: "api", url: "git@example.com:acme/api.git", pollMs: 60_000, timeoutMs: 1_200_000 }],
      agents: [{ name: "builtin" }],
      signals: { sessionCompletedMs: 600_000, sessionIdleMs: 3_600_000, patrolMs: 1_800_000 },
      filter: { maxHourly: 20 },
      planner: { observer: true },
      sandbox: { memoryBytes: 4 * 1024 ** 3 },
      nats: { replicas: 1 },
      http: { host: "127.0.0.1", port: 7740, tokenEnv: "NIGHTKEEP_TOKEN" },
    });
    expect(config.limits).toEqual({
      maxConcurrentAgents: 2,
      maxConcurrentChecks: 1,
      maxAttempts: 2,
      maxOpenOffers: 8,
      maxRevisions: 3,
      dailyTokens: 2_000_000,
      stepTimeoutMs: 1_200_000,
      approvalTimeoutMs: 86_400_000,
      implementation: { tool_calls: 15, output_tokens: 20_000, input_tokens: 400_000 },
      research: { tool_calls: 5, output_tokens: 10_000, input_tokens: 150_000 },
    });
  });

  it("takes every table present but empty as no table", () => {
    const tables = `agents agents.builtin signals signals.work_hours filter filter.quiet_hours filter.cooldowns planner
      limits limits.implementation limits.research sandbox spare spare.window search nats http [providers] [channels]`;
    const text = tables.replace(/\s*(\S+)/g, "[$1]\n");
    expect(settings(parse(text))).toEqual(settings(emptyConfig()));
    expect(repoOf("/a", "[repos.checks]\n[repos.env]\n[repos.forge]")).toEqual(repoOf("/a"));
  });

  it("merges cooldowns and budgets over the defaults", () => {
    const config = parse('filter.cooldowns = { Deploy = "1m", Task-Failed = 0 }\nlimits.research.tool_calls = 9');
    const kinds = ["deploy", "task_failed", "check_failed", "constructor"];
    expect(kinds.map((kind) => cooldownMsFor(config.filter, kind))).toEqual([60_000, 0, 600_000, 0]);
    expect(config.limits.research).toEqual({ tool_calls: 9, output_tokens: 10_000, input_tokens: 150_000 });
  });

  it("reads the example, also with every setting switched on, as data that crosses threads", () => {
    expect(parse(example).repos).toHaveLength(1);
    const config = parse(everything);
    expect(structuredClone(config)).toEqual(config);
    expect(config).toMatchObject({
      timezone: "Europe/Oslo",
      skills: ["/etc/keep/skills"],
      filter: { quietHours: { startMinute: 1380, endMinute: 480, allow: ["check_failed"] } },
      providers: [{ price: { cachedInput: 0.3 } }, { tokenLimit: 5e6, resetWindowMs: 18e6, floorPercent: 5 }],
    });
    expect(secretVariables(config).join(" ")).toBe(
      "OPENAI_API_KEY PLAN_KEY GITHUB_TOKEN NTFY_TOKEN NPM_TOKEN NIGHTKEEP_TOKEN NATS_TOKEN NATS_PASSWORD",
    );
  });

  it("marks with * in the example only what is the default", () => {
    const starred = example.replace(/^# (?=.*# \*|\[\w+\])(?!floor_percent)/gm, "");
    expect(starred).toMatch(/^max_attempts/m);
    expect(settings(parse(starred))).toEqual(settings(parse(example)));
  });
});

describe("repos", () => {
  it.each([
    ["https://example.com/acme/api.git/", "https://example.com/acme/api.git/", "api"],
    ["ssh://git@example.com:2222/acme/next.js", "ssh://git@example.com:2222/acme/next.js", "next.js"],
    ["file:///srv/my%20app.git", "file:///srv/my%20app.git", "my app"],
    [".", "/etc/keep", "keep"],
    ["../api/.git", "/etc/api/.git", "api"],
    ["~/Mes projets/café", join(homedir(), "Mes projets/café"), "café"],
    ["./a:b", "/etc/keep/a:b", "a:b"],
    ["--upload-pack=x:y", "/etc/keep/--upload-pack=x:y", "--upload-pack=x:y"],
  ])("resolves and names %s", (typed, url, name) => {
    expect(repoOf(typed)).toMatchObject({ url, name });
  });

  it("orders compile and test before other checks, and lets them have a fix", () => {
    const { checks } = repoOf("/a", 'checks.lint = "l"\nchecks.test = { run = "t", fix = "f" }\ncompile = "c"');
    expect(Object.entries(checks)).toEqual([
      ["compile", { run: "c" }],
      ["test", { run: "t", fix: "f" }],
      ["lint", { run: "l" }],
    ]);
  });

  it.each([
    ["git@github.com:acme/api.git", 'kind = "GitHub"', "https://api.github.com", "acme/api"],
    ["https://git.corp.example/acme/api", 'kind = "github"', "https://git.corp.example/api/v3", "acme/api"],
    ["http://tea:3000/git/acme/api.git", 'kind = "gitea"', "http://tea:3000/git/api/v1", "acme/api"],
    ["/srv/x.git", 'kind = "gitea", api_url = "http://tea/", repo = "o/n"', "http://tea/api/v1", "o/n"],
  ])("finds the forge of %s", (url, forge, apiUrl, repo) => {
    expect(repoOf(url, `forge = { ${forge} }`).forge).toMatchObject({ apiUrl, repo });
  });

  it("keeps names as they are given", () => {
    const repo = repoOf("/a", 'name = "Naë 巾/api"\nchecks."test:unit" = "t"');
    expect([repo.name, ...Object.keys(repo.checks)]).toEqual(["Naë 巾/api", "test:unit"]);
  });

  it("implies the only repo, and otherwise asks which", () => {
    const two = parse('[[repos]]\nurl = "/api"\n[[repos]]\nurl = "/web"');
    expect(findRepo(parse('[[repos]]\nurl = "/api"')).name).toBe("api");
    expect(findRepo(two, "WEB").name).toBe("web");
    expect(() => findRepo(two)).toThrow("Use one of: api, web.");
    expect(() => findRepo(two, "apo")).toThrow('Unknown repo "apo". Did you mean "api"?');
    expect(() => findRepo(emptyConfig())).toThrow("no repos");
  });
});

describe("providers and agents", () => {
  it.each(["https://h", "https://h/", "https://h/v1", "https://h/v1/", "https://h/v1/messages"])(
    "takes %s for the same Anthropic address",
    (url) => {
      const config = parse(`[[providers]]\napi = "anthropic"\nbase_url = "${url}"\nmodels = "m"`);
      expect(config.providers[0].baseUrl).toBe("https://h/v1");
    },
  );

  it("routes by name, then by type, and gives each agent a provider that suits it", () => {
    const providers = provider("a", "openai-chat") + provider("b", "anthropic") + provider("c", "openai-responses");
    const config = parse(`planner.model = "b-1"\n${providers}[agents.claude]\ntypes = "Docs"\n[agents.codex]`);
    const route = (wanted) => providerFor(config, agentFor(config, wanted)).name;
    expect([route({ type: "code" }), route({ type: "docs" }), route({ agent: "codex", type: "docs" })]).toEqual([
      "a",
      "b",
      "c",
    ]);
    expect(providerFor(config, config.planner).name).toBe("b");
    expect(providerFor(emptyConfig(), agentFor(emptyConfig(), {}))).toBeUndefined();
  });

  it("lets a model's own price override the provider's", () => {
    const [main] = parse(everything).providers;
    expect(priceOf(main, "your-small-model").input).toBe(0.5);
    expect(priceOf(main, "constructor").input).toBe(3);
  });
});

describe("input as people write it", () => {
  const clean = `mode = "observe"\ntimezone = "America/New_York"\nskills = ["./s"]\nplanner.observer = false
    signals = { work_hours = { start = "09:00", end = "18:30" }, patrol = "10m" }
    limits = { daily_tokens = 20000, daily_usd = 5.0 }\nsandbox.memory = "512MB"\n[[repos]]\nurl = "/é a"\nenv.CI = "true"`;

  it("reads other spellings as the clean ones", () => {
    const typed = `mode = " Observe"\n\n\ntimezone = "america/new york"\nskills = "s"\nplanner.observer = "No"
      signals = { work_hours = { start = "9am", end = 18:30:00 }, patrol = "10 Min" }
      limits = { daily_tokens = "20K", daily_usd = "$5" }\nsandbox.memory = "0.5 gib"\n[repos]\nurl = "/é a/"\nenv.CI = true`;
    expect(settings(parse(typed))).toEqual(settings(parse(clean)));
  });

  it.each([
    ["a byte-order mark", Buffer.from(`\uFEFF${clean}`)],
    ["CRLF", Buffer.from(clean.replaceAll("\n", "\r\n"))],
    ["UTF-16", Buffer.from(`\uFEFF${clean}`, "utf16le")],
    ["big-endian UTF-16", Buffer.from(`\uFEFF${clean}`, "utf16le").swap16()],
  ])("reads a file with %s", (_name, bytes) => {
    const path = join(scratch(), "mon café.toml");
    writeFileSync(path, bytes);
    expect(loadConfig(path)).toEqual(parseConfig(clean, path));
  });

  it.each(["latin1", "utf16le"])("refuses unmarked %s instead of misreading its paths", (encoding) => {
    const path = join(scratch(), "c.toml");
    writeFileSync(path, Buffer.from(clean, encoding));
    expect(() => loadConfig(path)).toThrow(/c\.toml is neither UTF-8.*Save it as UTF-8/);
  });
});

describe("the file", () => {
  it("is the flag's, else the variable's", () => {
    const dir = scratch();
    writeFiles(dir, { "a.toml": 'mode = "observe"', "b.toml": "" });
    vi.stubEnv("NIGHTKEEP_CONFIG", join(dir, "a.toml"));
    expect([loadConfig().mode, loadConfig(join(dir, "b.toml")).mode]).toEqual(["observe", "work"]);
    expect(() => loadConfig(join(dir, "c.toml"))).toThrow(/no config at .*c\.toml.*nightkeep init/);
    expect(() => loadConfig(dir)).toThrow(/Cannot read/);
  });

  it("has a hash that follows its settings, not its comments, order or folder", () => {
    const { hash } = parse('mode = "work"\nskills = ["s"]');
    expect(parseConfig('# note\nskills = [ "s" ]\nmode = "work"', "/other/n.toml").hash).toBe(hash);
    expect(parse('mode = "observe"\nskills = ["s"]').hash).not.toBe(hash);
  });

  it("is refused past the limits on size and nesting", () => {
    const path = join(scratch(), "big.toml");
    writeFileSync(path, "#".repeat(2 ** 20 + 1));
    expect(() => loadConfig(path)).toThrow("over the limit of 1 MiB");
    expect(() => parse(`a = ${"[".repeat(200_000)}`)).toThrow("limit of 16 levels");
    expect(() => parse(`${"a.".repeat(200_000)}a = 1`)).toThrow("limit of 16 levels");
    expect(() => parse(`skills = [${'"s",'.repeat(1001)}]`)).toThrow("the limit is 1000");
  });
});

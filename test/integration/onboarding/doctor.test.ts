import { once } from "node:events";
import { chmodSync, readdirSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { stringify } from "smol-toml";
import { expect, it, onTestFinished } from "vitest";
import { freePort } from "../../support/nats.js";
import { makeRepo } from "../../support/repo.js";
import { scratch, writeFiles } from "../../support/scratch.js";
import { makeStack } from "../../support/stack.js";

const KEY = "made-up-good-key";

/** A provider and a forge that know one key. */
async function startApi() {
  const requests = [];
  const answers = {
    "/v1/models": { data: [{ id: "small-1" }] },
    "/api/v1/repos/acme/app": { permissions: { push: true } },
  };
  const server = createServer(({ method, url, headers }, response) => {
    requests.push(method);
    const answer = answers[url.split("?")[0]];
    const isKnown = (headers["x-api-key"] ?? headers.authorization ?? "").endsWith(KEY);
    response
      .writeHead(answer ? (isKnown ? 200 : 401) : 404, { "content-type": "application/json" })
      .end(JSON.stringify(isKnown ? answer : {}));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  const url = `http://127.0.0.1:${server.address().port}`;
  const provider = (name, more = {}) => ({
    name,
    api: "openai-chat",
    base_url: `${url}/v1`,
    api_key_env: "GOOD",
    models: ["small-1"],
    ...more,
  });
  return { url, requests, provider, forge: { kind: "gitea", api_url: url, repo: "acme/app", token_env: "GOOD" } };
}

async function doctor(stack, options = {}) {
  const { code, stdout, stderr } = await stack.cli(["doctor", "--json"], options);
  const lines = JSON.parse(stdout).findings.map(({ subject, status, message }) => [subject, `${status} ${message}`]);
  return { code, said: Object.fromEntries(lines), output: stdout + stderr };
}

const matching = (patterns) =>
  Object.fromEntries(Object.entries(patterns).map(([subject, pattern]) => [subject, expect.stringMatching(pattern)]));

it("passes what init wrote, with no tokens spent, nothing pushed and no worktree left", async () => {
  const api = await startApi();
  const repo = makeRepo({
    Makefile:
      "deps:\n\ttouch dep\nbuild:\n\tcp dep built\ntest:\n\ttest -f /workspace/built && printf 'TAP version 13\\nok 1 - built\\n1..1\\n'\n",
  });
  const env = { ANTHROPIC_API_KEY: KEY, ANTHROPIC_BASE_URL: api.url, ANTHROPIC_MODEL: "small-1" };
  const stack = await makeStack({ env, nats: false });
  await stack.json("init", repo.dir);

  const { code, said } = await doctor(stack);

  const subjects = ["sandbox", "NATS", "provider anthropic", "skills", "app: push", "app: setup", "app: check test"];
  expect(said).toMatchObject(matching(Object.fromEntries(subjects.map((subject) => [subject, /^ok /]))));
  expect(code).toBe(0);
  expect(new Set(api.requests)).toEqual(new Set(["GET"]));
  expect(repo.git("branch", "--format=%(refname:short)")).toBe("main");
  expect(readdirSync(join(stack.data, "doctor"), { recursive: true }).join("\n")).not.toMatch(/Makefile|objects/);
});

it("tells a check that cannot run in the sandbox from one that is red", async () => {
  const mounted = scratch();
  chmodSync(mounted, 0o777);
  const [app, closed] = [makeRepo({ a: "" }), makeRepo({ a: "" }, { name: "closed" })];
  const checks = {
    red: "echo '1 test failed'; false",
    missing: "no-such-runner",
    online: "echo 'getaddrinfo EAI_AGAIN'; false",
    writer: `touch ${mounted}/file`,
  };
  const repos = [
    { url: app.url, checks },
    { url: closed.url, setup: "echo 'no registry'; false", test: "true" },
    { url: join(mounted, "gone") },
  ];
  const agents = { own: { command: ["no-such-agent"] }, shell: { command: ["sh"] } };
  const stack = await makeStack({ config: stringify({ repos, agents, sandbox: { mounts: [mounted] } }) });

  const { code, said } = await doctor(stack);

  expect(code).toBe(1);
  expect(said).toMatchObject(
    matching({
      "app: check red": /^warn .*will try to fix.*1 test failed/s,
      "app: check missing": /^fail .*cannot start.*sandbox\.mounts/,
      "app: check online": /^fail .*only `setup` has/,
      "app: check writer": /^fail .*writes outside the worktree/,
      "app: agent own": /^fail .*cannot find no-such-agent/,
      "app: agent shell": /^ok /,
      "closed: setup": /^fail .*no registry/s,
      "gone: fetch": /^fail .*Check the repo's url/,
    }),
  );
  expect(said).not.toHaveProperty(["closed: check test"]);
});

it("says how to mend NATS, providers, forges, channels and skills, and shows no secret", async () => {
  const api = await startApi();
  const { url } = makeRepo(undefined);
  const nobody = `127.0.0.1:${await freePort()}`;
  const config = stringify({
    skills: ["nowhere"],
    repos: [
      { name: "a", url, forge: api.forge },
      { name: "b", url, forge: { ...api.forge, token_env: "BAD" } },
      { name: "c", url, forge: { ...api.forge, repo: "acme/other" } },
    ],
    providers: [
      api.provider("good"),
      api.provider("unset", { api_key_env: "UNSET" }),
      api.provider("refused", { api_key_env: "BAD" }),
      api.provider("down", { base_url: `http://${nobody}/v1` }),
      api.provider("typo", { models: ["smal-1"] }),
      api.provider("unversioned", { base_url: api.url }),
    ],
    channels: [{ kind: "slack", url_env: "BAD" }],
  });
  const env = { GOOD: KEY, BAD: "made-up-bad-key", NATS_URL: `nats://${nobody}` };

  const { code, said, output } = await doctor(await makeStack({ config, env, nats: false }));

  expect(code).toBe(1);
  expect(said).toMatchObject(
    matching({
      NATS: /^fail .*NATS_URL/,
      "provider good": /^ok It takes the key/,
      "provider unset": /^fail UNSET is not set/,
      "provider refused": /^fail .*401.*valid key in BAD/,
      "provider down": /^fail Cannot reach.*base_url/,
      "provider typo": /^warn .*Did you mean "small-1"/,
      "provider unversioned": /^warn .*end in \/v1/,
      "channel slack": /^fail BAD does not hold an address/,
      skills: /^fail .*nowhere is not a folder/,
      "a: forge": /^ok /,
      "a: fetch": /^warn .*no commits/,
      "b: forge": /^fail .*401.*BAD/,
      "c: forge": /^fail .*404.*forge\.repo/,
    }),
  );
  expect(output).not.toContain("made-up");
});

it("finds a remote that can be fetched but not pushed to", async () => {
  const { url } = makeRepo({ a: "" });
  const stack = await makeStack({ config: stringify({ repos: [{ url }] }) });
  writeFiles(stack.home, { ".gitconfig": `[url "${url}-closed"]\npushInsteadOf = ${url}\n` });
  const { code, said } = await doctor(stack);
  expect(said).toMatchObject(matching({ "app: fetch": /^ok /, "app: push": /^fail Cannot push to repo "app"/ }));
  expect(code).toBe(1);
});

it("exits 2 on a bad config", async () => {
  const stack = await makeStack({ config: "mod = 1", nats: false });
  expect(await stack.cli(["doctor"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Did you mean "mode"?'),
  });
});

it("keeps its messages in one column beside long names", async () => {
  const repo = makeRepo({ a: "" }, { name: "a-long-project" });
  const config = stringify({ repos: [{ url: repo.url, checks: { integration: "true" } }] });
  const stack = await makeStack({ config, nats: false });

  const { stdout } = await stack.cli(["doctor"]);

  const starts = stdout.match(/^(ok|warn) +\S.*? {2,}/gm).map(({ length }) => length);
  expect(stdout).toContain("a-long-project: check integration  `true` passes");
  expect(new Set(starts).size).toBe(1);
});

it("is never ready for a repo that nothing checks, or in which no test is seen to run", async () => {
  const { url } = makeRepo({ a: "" });
  const stack = await makeStack({ nats: false });
  const lastLine = async (repo) => {
    stack.writeConfig(stringify({ repos: [{ url, ...repo }] }));
    const { code, stdout } = await stack.cli(["doctor"]);
    return [code, stdout.trim().split("\n").at(-1), stdout];
  };
  expect(await lastLine({})).toEqual([
    1,
    "Mend these, then run it again: app: checks.",
    expect.stringContaining("It has none"),
  ]);
  expect(await lastLine({ test: "echo a demo" })).toEqual([
    0,
    expect.stringMatching(/^Nothing failed, but no test was seen to run in app/),
    expect.stringMatching(/warn .* but it reports no tests/),
  ]);
  expect(await lastLine({ test: `node -e "require('left-out')"` })).toEqual([
    1,
    "Mend these, then run it again: app: check test.",
    expect.stringContaining("lacks a package, and nothing installs any"),
  ]);
});

import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { agentOn } from "../../support/agent.js";
import { CLI_FOLDER, CLIS } from "../../support/agent-clis.js";
import { REAL_KEY } from "../../support/meter.js";
import { refuse, say, together } from "../../support/model.js";

beforeAll(() => {
  vi.stubEnv("PATH", `${CLI_FOLDER}:${process.env.PATH}`);
  // As in an executor, whose environment holds the key.
  vi.stubEnv("KEY", REAL_KEY);
});
afterAll(() => vi.unstubAllEnvs());

/** All that a command can see of processes, and of the files that a run adds or may write. */
const DUMP =
  "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; find $HOME /tmp /etc /workspace /run/nightkeep-gateway -type f ! -name seen -exec cat {} +";

describe.each(CLIS)("$preset", ({ preset, api, model: name, shell }) => {
  const cliOn = (script, more) =>
    agentOn(script, { api, agent: { name: preset, preset, types: [] }, endpoint: { model: name }, ...more });
  const tick = (number) => shell(`echo ran >> count # ${number}`);

  test("with a cap of 3, exactly 3 of the calls in one reply run, and the ledger has what the model reported", async () => {
    const five = { ...together(...[1, 2, 3, 4, 5].map(tick)), usage: { input: 1234, output: 56 } };
    const { run, file, host, model } = await cliOn([five], { limits: { tool_calls: 3 } });
    expect(await run()).toMatchObject({ ended: "cap", cap: "tool_calls" });
    expect(file("count")).toBe("ran\n".repeat(3));
    expect(host.used).toEqual({ tool_calls: 3, input_tokens: 1234, output_tokens: 56 });
    expect(host.eventsOf("tool_result")).toHaveLength(3);
    expect(model.requests).toHaveLength(1);
  });

  test("with a cap of 3, a model that never stops gets 3 calls, and the real key is nowhere in the sandbox", async () => {
    const dump = shell(`echo ran >> count; (${DUMP}) > seen 2>/dev/null; echo dumped`);
    const { run, file, host, model } = await cliOn(({ position }) => (position ? tick(position) : dump), {
      limits: { tool_calls: 3 },
    });
    expect(await run()).toMatchObject({ ended: "cap", cap: "tool_calls" });
    expect(file("count")).toBe("ran\n".repeat(3));
    expect(host.used).toEqual({ tool_calls: 3, ...model.reported() });
    expect(host.eventsOf("tool_result")[0].text).toContain("dumped");
    expect(file("seen").includes("nightkeep-dummy-key")).toBe(true);
    expect(file("seen").includes(REAL_KEY)).toBe(false);
    expect(JSON.stringify(model.requests[0].headers)).toContain(REAL_KEY);
    expect(new Set(model.requests.map((request) => request.model))).toEqual(new Set([name]));
    // No tool that runs a script of other tools, starts agents or needs the network.
    const tools = model.requests[0].body.tools.map((tool) => tool.name ?? tool.function?.name ?? tool.type);
    expect(tools.filter((tool) => /^(exec|js_repl|batch|task)$|agent|web/i.test(tool))).toEqual([]);
  });

  test("research is told AGENTS.md once, is read-only, and reports when its calls run out", async () => {
    const { run, file, model } = await cliOn([tick(1), say("Report")], {
      files: { "AGENTS.md": "Owls first." },
      brief: { type: "research" },
      limits: { tool_calls: 1 },
    });
    expect(await run()).toEqual({ ended: "answered", text: "Report" });
    expect(file("count")).toBeUndefined();
    expect(model.requests[0].text.match(/Owls first/g)).toHaveLength(1);
  });

  test("a 429 is the outcome, and is not retried", async () => {
    const { run, model } = await cliOn([refuse(429, { retryAfter: 3600 })]);
    expect(await run()).toMatchObject({
      ended: "provider",
      failure: { kind: "rate_limited", retryAfterMs: 3_600_000 },
    });
    expect(model.requests).toHaveLength(1);
  });
});

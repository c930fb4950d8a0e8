import { stringify } from "smol-toml";
import { loadConfig } from "#shared/config/load.js";
import { SERVICE_NAMES } from "#shared/domain/service-names.js";
import { saveArtifact } from "#shared/store/artifacts.js";
import { changeTask, createTask } from "#shared/store/tasks.js";
import { standInFor } from "../../support/presence.js";
import { makeStack } from "../../support/stack.js";
import { aJudgement, aTask, BASE, START } from "../../support/tasks.js";

export const TOKEN = "a-made-up-token";
export const PATCH = `diff --git a/sum.js b/sum.js
index 1111111..2222222 100644
--- a/sum.js
+++ b/sum.js
@@ -1,2 +1,2 @@
 // Adds two numbers
-export const sum = (a, b) => a - b;
+export const sum = (a, b) => a + b; // <img src=x onerror=alert(1)> \u202e
`;

/** An installation in which the test plays the other services' parts, through the real lifecycle and stores. */
export async function makeScene(settings = {}, { env = {}, now = START } = {}) {
  const config = { timezone: "UTC", repos: [{ name: "app", url: "/nowhere/app.git" }], ...settings };
  const stack = await makeStack({ config: stringify(config), env: { NIGHTKEEP_TOKEN: TOKEN, ...env }, now });
  const bus = await stack.connect();

  async function apply(id, event) {
    const changed = await changeTask(bus, id, event, stack.clock.now());
    if (!changed.ok) throw new Error(changed.refusal);
    return changed.task;
  }
  async function hold(id, stage, ...events) {
    const { fence } = await apply(id, { type: "claim", stage, holder: "test" });
    for (const event of events) await apply(id, { ...event, fence });
  }
  const create = (id, draft = {}) => createTask(bus, aTask({ id, goal: `Goal of ${id}`, ...draft }, stack.clock.now()));

  async function judged(
    id,
    draft,
    outcome,
    { captures = [], after = [], patch = PATCH, summary = "It adds now." } = {},
  ) {
    await create(id, draft);
    const work = { commit: "c0ffee00", bundle: "none", patch: await saveArtifact(bus, id, "patch", patch) };
    const used = { tool_calls: 3, input_tokens: 9000, output_tokens: 1000, usd: 0.25 };
    await hold(id, "baseline", { type: "baseline_taken", base: BASE, context: [] });
    await hold(
      id,
      "execute",
      { type: "attempt_started", base: BASE },
      { type: "step_started", step: "agent" },
      { type: "spend", used, inFlight: { tool_calls: 0, input_tokens: 0, output_tokens: 0, usd: 0 } },
      { type: "step_done", step: "agent", output: { text: "Mended." }, work },
      { type: "steps_ended", summary, evidence: [], work },
    );
    await hold(id, "verify", { type: "judged", judgement: aJudgement(outcome), captures, evidence: [] }, ...after);
  }

  return {
    stack,
    bus,
    apply,
    create,
    hold,
    /** Makes every service but the console count as running. */
    standIn: () => standInFor(bus, loadConfig(stack.configFile), SERVICE_NAMES.slice(1)),
    /** The agent of a new or answered task stops with a question. */
    async asks(id, text) {
      if ((await create(id)).task.stage === "baseline")
        await hold(id, "baseline", { type: "baseline_taken", base: BASE, context: [] });
      await hold(
        id,
        "execute",
        { type: "attempt_started", base: BASE },
        { type: "step_started", step: "agent" },
        { type: "step_done", step: "agent", output: { text }, claim: { kind: "stuck", text } },
        { type: "steps_ended", summary: text, evidence: [] },
      );
    },
    reconfigure: (more) => stack.writeConfig(stringify({ ...config, ...more })),
    waiting: (id, draft = {}, captures = []) => judged(id, draft, "approval", { captures }),
    offered(id, draft = {}, url = null, more = {}) {
      const offer = {
        type: "offer_recorded",
        offer: { commit: "0ffe4000", bundle: "none" },
        as: { branch: `nightkeep/${id}`, title: "Make sum add" },
      };
      return judged(id, draft, "pass", { ...more, after: [offer, { type: "offered", url }] });
    },
    async failed(id, reason, draft = {}, trouble = undefined) {
      await create(id, draft);
      await hold(id, "baseline", { type: "fail", reason, trouble });
    },
    async reported(id, summary) {
      await create(id, { plan: { agent: { type: "research" } } });
      await hold(id, "execute", { type: "report", reason: "It left a report.", summary });
    },
  };
}

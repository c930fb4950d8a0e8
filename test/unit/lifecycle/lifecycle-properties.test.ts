import { readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { NO_USAGE } from "#shared/domain/budget.js";
import { isClaimable, transition } from "#shared/domain/task/lifecycle.js";
import { approvalFor, needsPerson } from "#shared/domain/task/stages.js";
import { readySteps } from "#shared/domain/task/steps.js";
import { hasEnded, pendingApprovals, TASK_STATES, taskSchema } from "#shared/domain/task/task.js";
import { aJudgement, aTask, BASE, START } from "../../support/tasks.js";

const ACTIONS = [
  { action: { type: "implement", spec: "Do it" } },
  { action: { type: "research", query: "Look" } },
  { action: { type: "shell", command: "true" } },
  { action: { type: "shell", command: "true" }, tier: "external" },
  { action: { type: "review", artifact: "diff" } },
];
const graphs = fc.array(fc.tuple(fc.constantFrom(...ACTIONS), fc.nat(7)), { maxLength: 4 }).map((rows) =>
  rows.map(([step, mask], index) => ({
    ...step,
    id: `s${index}`,
    depends_on: [0, 1, 2].filter((other) => other < index && mask & (1 << other)).map((other) => `s${other}`),
  })),
);
const tasks = fc
  .record({
    plan: graphs.map((steps) => ({ steps })),
    source: fc.constantFrom("person", "observer", "rule"),
    fix: fc.constantFrom(null, { check: "lint", first_red: "a", last_green: null, command: "lint --fix" }),
  })
  .map((draft) => aTask(draft));

/** What the services and a person who always answers would do next. It is empty only if the task is stuck or over. */
function dueEvents(task) {
  if (isClaimable(task)) return [{ type: "claim", stage: task.stage, holder: "worker" }];
  if (task.waiting_for === "approval") {
    return pendingApprovals(task).flatMap(({ id }) =>
      [true, true, false].map((granted) => ({ type: "answer", approval: id, granted, by: "a person" })),
    );
  }
  if (task.waiting_for === "answer")
    return [
      { type: "retry", note: "Like this", maxAttempts: 2 },
      { type: "cancel", reason: "No." },
    ];
  if (task.waiting_for || task.wake_at) return [{ type: "wake" }];
  return task.holder ? holderEvents(task).map((event) => ({ ...event, fence: task.fence })) : [];
}

function holderEvents(task) {
  const work = { commit: `commit-${task.revision}`, bundle: "bundle" };
  const tip = { branch: "nightkeep/abc123", commit: task.revising?.standing.offer.commit };
  if (task.stage === "baseline" && task.revising)
    return [[], ["a.js"]].map((conflicts) => ({ type: "revision_prepared", base: BASE, tip, start: work, conflicts }));
  if (task.stage === "baseline") return [{ type: "baseline_taken", base: BASE, context: [] }];
  if (task.stage === "replan") return [{ type: "replanned", plan: task.plan }];
  if (task.stage === "withdraw") return [{ type: "withdrawn", reason: "Gone." }];
  if (task.stage === "publish")
    return [task.offer ? { type: "offered", url: null } : { type: "offer_recorded", offer: work }];
  if (task.stage === "verify") {
    const asks = [
      aJudgement("approval"),
      ...(task.approvals.length < 3 ? [aJudgement("approval", { cause: "dependencies" })] : []),
    ];
    const warned = { ...aJudgement("pass"), warnings: [{ label: "special_casing", detail: "It knows the test." }] };
    const unprovable = { ...aJudgement("fail"), is_unprovable: true };
    const judgements = [aJudgement("fail"), unprovable, ...(task.work ? [aJudgement("pass"), warned, ...asks] : [])];
    return judgements.map((judgement) => ({ type: "judged", judgement, captures: [], evidence: [] }));
  }
  if (task.state !== "running") return [{ type: "attempt_started", base: BASE }];
  const starts = readySteps(task).map((step) =>
    needsPerson(step) && !approvalFor(task, step.id)
      ? { type: "step_asks", step: step.id, question: "May it?", expiresAtMs: null }
      : { type: "step_started", step: step.id },
  );
  const ends = task.steps
    .filter(({ state }) => state === "running")
    .flatMap(({ id: step }) => [
      { type: "step_done", step, output: { text: "" }, work },
      { type: "step_done", step, output: { text: "" } },
      { type: "step_failed", step, reason: "It broke." },
      ...(task.attempts < 3
        ? [{ type: "step_done", step, output: { text: "" }, claim: { kind: "stuck", text: "How?" } }]
        : []),
    ]);
  return starts.length + ends.length > 0 ? [...starts, ...ends] : [{ type: "steps_ended", summary: "", evidence: [] }];
}

/** Anything that can arrive at any moment, whether or not it makes sense. */
function disturbances(task) {
  const tokens = { ...NO_USAGE, input_tokens: 10 };
  const { fence } = task;
  return [
    { type: "cancel", reason: "Not wanted." },
    { type: "retry", note: null, maxAttempts: 2 },
    { type: "retry", note: "Again", maxAttempts: 2 },
    { type: "wake" },
    { type: "claim", stage: "publish", holder: "other" },
    { type: "offer_settled", outcome: "merged", reason: "Merged." },
    ...task.approvals.map(({ id }) => ({ type: "answer", approval: id, granted: true, by: "a person" })),
    ...task.steps.map(({ id }) => ({ type: "step_started", step: id, fence })),
    { type: "lease_expired", fence },
    { type: "release", fence },
    { type: "crash", reason: "A bug", fence },
    { type: "postpone", reason: "No remote.", fence },
    { type: "park", waitingFor: "budget", reason: "No budget.", fence },
    { type: "park", waitingFor: "provider", reason: "Down.", isOutage: true, fence },
    { type: "spend", used: tokens, inFlight: tokens, fence },
    { type: "base_dropped", reason: "Force-pushed.", fence },
    { type: "base_moved", base: BASE, reason: "It conflicts.", fence },
    {
      type: "base_moved",
      base: BASE,
      reason: "It moved.",
      work: { commit: `moved-${task.revision}`, bundle: "b" },
      fence,
    },
    { type: "offer_unsent", fence },
    { type: "offer_refused", reason: "Not signed.", trouble: "refused", fence },
    {
      type: "tip_moved",
      tip: BASE,
      start: { commit: "theirs", bundle: "b" },
      work: { commit: "both", bundle: "b" },
      fence,
    },
    ...["review", "owner", "ci", "conflict"].map((cause) => ({
      ...{ type: "revision_asked", cause, request: "More", key: "key", evidence: [], maxRevisions: 3 },
      heard: [`${task.revision}`],
    })),
    { type: "left_alone", heard: ["touched"], reason: "It is touched." },
    { type: "reply_sent", key: "key" },
    { type: "offered", url: null, fence },
  ];
}

function checkStep(before, event, task) {
  expect(task.attempts).toBeLessThanOrEqual(task.max_attempts);
  expect(task.attempts - before.attempts).toBe(event.type === "attempt_started" && !before.attempt ? 1 : 0);
  expect(task.usage.input_tokens).toBeGreaterThanOrEqual(before.usage.input_tokens);
  expect(task.waiting_for !== null).toBe(task.state === "waiting");
  if (task.state === "waiting") expect(task.holder).toBeNull();
  if (task.holder === null) expect(task.in_flight).toEqual(NO_USAGE);
  if (hasEnded(before.state) && event.type !== "retry") expect(task.state).toBe(before.state);
  if (task.stage === "publish") {
    const isApproved = task.approvals.some(
      ({ state, commit, carried_to, causes }) =>
        state === "approved" && [commit, carried_to].includes(task.work.commit) && causes[0].label !== "dependencies",
    );
    expect(task.judgement.outcome === "pass" || isApproved).toBe(true);
  }
  if (task.state === "offered" && before.state !== "offered" && event.type !== "offered") {
    const { offer, work, judgement } = before.revising.standing;
    expect(task).toMatchObject({ offer, work, judgement });
  }
  if (event.type === "offered") expect(before.stage).toBe("publish");
  if (before.revising && hasEnded(task.state)) expect(["cancel", "offer_settled"]).toContain(event.type);
  if (before.revising && event.type === "cancel")
    expect([task.stage, task.offer]).toEqual(["withdraw", expect.anything()]);
  expect(task.revisions?.length ?? 0).toBeLessThanOrEqual(3);
  for (const late of task.holder ? holderEvents(task) : []) {
    expect(transition(task, { ...late, fence: task.fence - 1 }, START).ok).toBe(false);
  }
}

test("no order of events breaks a rule or leaves a task stuck", () => {
  const reached = new Set();
  const choices = fc.array(fc.tuple(fc.nat(4), fc.nat(1000)), { minLength: 10, maxLength: 80, size: "max" });
  fc.assert(
    fc.property(tasks, choices, fc.nat(1000), (first, picks, last) => {
      let task = first;
      function apply(event, isDue) {
        const result = transition(task, event, START);
        if (isDue) expect(result).toMatchObject({ ok: true });
        if (!result.ok) return;
        checkStep(task, event, result.task);
        task = result.task;
        reached.add(task.state);
      }
      for (const [roll, pick] of picks) {
        const due = dueEvents(task);
        const events = roll === 0 || due.length === 0 ? disturbances(task) : due;
        apply(events[pick % events.length], events === due);
      }
      // Left in peace, the services bring it to an end.
      for (let turn = 0, due = dueEvents(task); turn < 200 && due.length > 0; turn++, due = dueEvents(task)) {
        apply(due[(last + turn) % due.length], true);
      }
      expect(task.state === "offered" || hasEnded(task.state)).toBe(true);
      expect(task).toMatchObject({ stage: null, holder: null });
      expect(pendingApprovals(task)).toEqual([]);
      taskSchema.parse(task);
    }),
    { seed: 20270301, numRuns: 500 },
  );
  expect([...reached].sort()).toEqual([...TASK_STATES].sort());
});

test("the manual's diagram has every change of state, and no other", () => {
  const arrows = new Set();
  const tried = new Set();
  const endings = ({ fence }) => [
    { type: "fail", reason: "It cannot be done.", fence },
    { type: "report", reason: "It is green already.", summary: "", fence },
    { type: "checkpoint", step: "s0", resume: "state", fence },
    { type: "reroute", provider: "other", model: "m" },
    { type: "offer_linked", url: "https://example.com/1" },
    { type: "offer_settled", outcome: "declined", reason: "Closed." },
  ];
  const walks = fc.tuple(tasks, fc.array(fc.nat(), { minLength: 80, maxLength: 80 }));
  for (let [task, picks] of fc.sample(walks, { seed: 20270301, numRuns: 200 })) {
    for (const pick of picks) {
      const due = dueEvents(task);
      const all = [...due, ...disturbances(task), ...endings(task)];
      const outcomes = all.map((event) => transition(task, event, START).task ?? task);
      for (const { type } of all) tried.add(type);
      for (const { state } of outcomes) if (state !== task.state) arrows.add(`${task.state} --> ${state}`);
      const isDisturbed = due.length === 0 || pick % 7 === 0;
      task = outcomes[Math.floor(pick / 7) % (isDisturbed ? all : due).length];
    }
  }
  const declared = readFileSync("shared/domain/task/events.ts", "utf8").match(/(?<=\btype: ")\w+/g);
  expect([...tried].sort()).toEqual(declared.sort());
  const [diagram] = /^stateDiagram.*?^```/ms.exec(readFileSync("docs/architecture.md", "utf8"));
  expect(diagram.match(/\w+ --> \w+/g).sort()).toEqual([...arrows].sort());
});

import { expect, test } from "vitest";
import { NO_USAGE } from "#shared/domain/budget.js";
import { transition } from "#shared/domain/task/lifecycle.js";
import { aJudgement, aTask, BASE, START } from "../../support/tasks.js";

const WORK = { commit: "candidate", bundle: "abc123/bundle" };
const claim = (stage) => ({ type: "claim", stage, holder: "worker" });
const judged = (...args) => ({ type: "judged", judgement: aJudgement(...args), captures: [], evidence: [] });
const answer = (n, granted) => ({ type: "answer", approval: `abc123-${n}`, granted, by: "a person" });
const baseline = [claim("baseline"), { type: "baseline_taken", base: BASE, context: [] }];
const start = [claim("execute"), { type: "attempt_started", base: BASE }];
const stepsEnded = { type: "steps_ended", summary: "Did it", evidence: [] };
const attempt = (more = {}) => [
  ...start,
  { type: "step_started", step: "agent" },
  { type: "step_done", step: "agent", output: { text: "" }, work: WORK, ...more },
  stepsEnded,
  claim("verify"),
];
const OUTSIDE = ["claim", "wake", "answer", "cancel", "retry", "offer_settled"];

function tryEvent(task, event) {
  return transition(task, OUTSIDE.includes(event.type) ? event : { fence: task.fence, ...event }, START);
}

function after(task, ...events) {
  return events.flat().reduce((current, event) => {
    const result = tryEvent(current, event);
    if (!result.ok) throw new Error(`${event.type}: ${result.refusal}`);
    return result.task;
  }, task);
}

test("a verified change is offered, and only after its commit is recorded", () => {
  const passed = after(aTask(), baseline, attempt(), judged("pass"));
  expect(tryEvent(passed, { type: "offered", url: null }).ok).toBe(false);
  const offered = after(passed, { type: "offer_recorded", offer: WORK }, { type: "offered", url: null });
  expect(offered).toMatchObject({ state: "offered", branch: "nightkeep/abc123", attempts: 1, holder: null });
});

test("a task whose base was dropped starts over with its attempts, unless its commit may have been pushed", () => {
  const dropped = { type: "base_dropped", reason: "Force-pushed." };
  const passed = after(aTask(), baseline, attempt(), judged("pass"));
  const again = after(passed, dropped);
  expect(again).toMatchObject({ state: "queued", stage: "baseline", base: null, work: null, candidate: null });
  expect(after(again, baseline, attempt(), judged("fail"))).toMatchObject({ state: "queued", attempts: 2 });
  expect(tryEvent(after(passed, { type: "offer_recorded", offer: WORK }), dropped).ok).toBe(false);
});

test("a task whose base keeps being dropped fails the third time, and a retry counts afresh", () => {
  const round = [...baseline, ...attempt(), judged("pass"), { type: "base_dropped", reason: "Force-pushed." }];
  expect(after(aTask(), round, round).state).toBe("queued");
  const failed = after(aTask(), round, round, round);
  expect(failed).toMatchObject({ state: "failed", stage: null, attempts: 3, candidate: null });
  expect(after(failed, { type: "retry", note: "Again", maxAttempts: 1 }, round).state).toBe("queued");
});

test("a rejected attempt starts again from the base with the evidence, until the attempts run out", () => {
  const again = after(aTask(), baseline, attempt(), judged("fail", { failed: "same_judge" }));
  expect(again).toMatchObject({ state: "queued", stage: "execute", work: null, candidate: WORK });
  expect(again.feedback).toEqual([{ label: "failed gate same_judge", text: "Evidence of same_judge" }]);
  expect(after(again, attempt(), judged("fail"))).toMatchObject({ state: "failed", attempts: 2 });
});

test("an attempt that only ran out of budget keeps its work", () => {
  expect(after(aTask(), baseline, attempt({ capped: true }), judged("fail")).work).toEqual(WORK);
});

test("a model's plan is written again after a rejection", () => {
  expect(after(aTask({ source: "observer" }), baseline, attempt(), judged("fail")).stage).toBe("replan");
});

test("a holder that lost its lease cannot write, and its open request is spent in full", () => {
  const inFlight = { ...NO_USAGE, input_tokens: 900, output_tokens: 100 };
  const running = after(aTask(), baseline, start, { type: "spend", used: NO_USAGE, inFlight });
  const taken = after(running, { type: "lease_expired" }, start);
  expect(taken).toMatchObject({ attempts: 1, usage: inFlight, attempt: { used: inFlight } });
  expect(tryEvent(taken, { type: "step_started", step: "agent", fence: running.fence }).ok).toBe(false);
});

test("a task that keeps killing its worker fails", () => {
  const crashes = Array.from({ length: 5 }, () => [...start, { type: "lease_expired" }]);
  expect(after(aTask(), baseline, ...crashes.slice(1)).state).toBe("queued");
  expect(after(aTask(), baseline, ...crashes)).toMatchObject({ state: "failed", attempts: 1 });
});

test("the approval of a destructive step counts once, so a crash makes it wait again", () => {
  const steps = [{ id: "wipe", tier: "destructive", action: { type: "shell", command: "rm -r old" } }];
  const ask = { type: "step_asks", step: "wipe", question: "Run it?", expiresAtMs: null };
  const run = { type: "step_started", step: "wipe" };
  const ready = after(aTask({ plan: { steps } }), start);
  expect(tryEvent(ready, run).ok).toBe(false);
  const waiting = after(ready, ask, stepsEnded);
  expect(waiting).toMatchObject({ state: "waiting", waiting_for: "approval", holder: null });
  const interrupted = after(waiting, answer(1, true), start, run, { type: "lease_expired" }, start);
  expect(tryEvent(interrupted, run).ok).toBe(false);
  expect(tryEvent(after(interrupted, ask), answer(1, true)).ok).toBe(false);
});

test("approved dependencies are still verified, and any other approved change is pushed", () => {
  const asking = (cause) => after(aTask(), baseline, attempt(), judged("approval", { cause }));
  expect(after(asking("dependencies"), answer(1, true)).stage).toBe("verify");
  expect(after(asking("protected"), answer(1, true)).stage).toBe("publish");
  expect(after(asking("protected"), answer(1, false)).state).toBe("declined");
});

test("cancelling a task whose push may be under way withdraws the branch", () => {
  const pushing = after(aTask(), baseline, attempt(), judged("pass"), { type: "offer_recorded", offer: WORK });
  const cancelled = after(pushing, { type: "cancel", reason: "Not wanted." });
  expect(cancelled).toMatchObject({ state: "cancelled", stage: "withdraw" });
  expect(tryEvent(cancelled, { type: "offered", url: null }).ok).toBe(false);
});

test("a retry with a note goes on from the last candidate, and one without starts afresh", () => {
  const failed = after(aTask({ maxAttempts: 1 }), baseline, attempt(), judged("fail"));
  const retry = (note) => after(failed, { type: "retry", note, maxAttempts: 1 });
  expect(retry("Mind the empty case")).toMatchObject({ stage: "execute", work: WORK, base: BASE, max_attempts: 2 });
  expect(retry(null)).toMatchObject({ stage: "baseline", work: null, base: null });
});

test("a task that gives up once its push may have happened withdraws the branch, and stays failed", () => {
  const pushing = after(aTask(), baseline, attempt(), judged("pass"), { type: "offer_recorded", offer: WORK });
  const failed = after(pushing, { type: "fail", reason: "No luck." });
  expect(failed).toMatchObject({ state: "failed", stage: "withdraw" });
  const again = after(failed, claim("withdraw"), { type: "lease_expired" }, claim("withdraw"));
  expect(again).toMatchObject({ state: "failed", reason: "No luck." });
  expect(after(again, { type: "withdrawn", reason: "It is gone." })).toMatchObject({
    state: "failed",
    stage: null,
    reason: "No luck. It is gone.",
  });
  expect(after(again, { type: "fail", reason: "No remote." })).toMatchObject({
    state: "failed",
    stage: null,
    reason: "No luck. The branch nightkeep/abc123 could not be withdrawn, and may still be there. No remote.",
  });
});

test("a lost holder that came back is no crash, though not for ever", () => {
  const lost = after(aTask(), baseline, start, { type: "lease_expired" });
  const lapse = [...start, { type: "lease_expired", returned: [lost.fence] }];
  expect(after(lost, lapse).crashes).toBe(1);
  expect(after(lost, lapse, lapse).crashes).toBe(2);

  let task = lost;
  let lapses = 1;
  for (; task.state !== "failed" && lapses < 1000; lapses++) {
    task = after(task, start, { type: "lease_expired", returned: [task.fence] });
  }
  expect(lapses).toBe(105);
});

test("the next attempt starts from the change that has come furthest, also after a worse one", () => {
  const partly = (remaining) => {
    const event = judged("fail");
    return { ...event, judgement: { ...event.judgement, progress: { mended: 3 - remaining, remaining } } };
  };
  const worse = attempt({ work: { commit: "worse", bundle: "abc123/worse" } });
  const kept = after(aTask({ maxAttempts: 4 }), baseline, attempt(), partly(1));
  expect(kept).toMatchObject({ work: WORK, rejections: 1, reason: expect.stringContaining("mends 2 failing tests") });
  for (const verdict of [judged("fail"), partly(2)]) {
    expect(after(kept, worse, verdict)).toMatchObject({ work: WORK, feedback: [kept.feedback[0], expect.anything()] });
  }
  expect(after(kept, worse, partly(1)).work.commit).toBe("worse");
});

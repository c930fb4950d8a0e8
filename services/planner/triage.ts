import { z } from "zod";
import type { Bus } from "#shared/bus/connect.js";
import { withLease } from "#shared/bus/lease.js";
import { recordStore } from "#shared/bus/records.js";
import { named, namesOf } from "#shared/config/lookup.js";
import { answeredUpTo } from "#shared/domain/repo-state.js";
import { isClockKind, type PassedSignal, passedSignalSchema, type Signal } from "#shared/domain/signal.js";
import type { Skill } from "#shared/domain/skill.js";
import { askForChecks, getRepoState } from "#shared/store/repos.js";
import { explainDecision } from "#shared/store/signals.js";
import { getTask } from "#shared/store/tasks.js";
import { modelObstacle } from "./observer/consult.js";
import { OBSERVER_LEASE, type Observation, observe } from "./observer/observe.js";
import { combined, noTask, type Planning, type SignalResult } from "./planning.js";
import { onOutsideFailure, onRedCheck, waitBehindFix } from "./rules.js";
import { runBoundSkills } from "./skills/run-skill.js";

/** The cheapest means goes first: rules, skills, and only then the Observer. What is slow goes on the agenda. */
export async function triage(planning: Planning, skills: Skill[], passed: PassedSignal): Promise<void> {
  const { bus, config } = planning;
  const { ref, signal } = passed;
  const repo = signal.repo === null ? undefined : named(config.repos, signal.repo);
  if (signal.repo !== null && !repo) return explainDecision(bus, ref, noTask("Its repo is no longer configured."));

  const byRule = repo && signal.check ? [await onRedCheck(planning, repo, signal, signal.check)] : [];
  const bySkills = await runBoundSkills(planning, skills, passed);
  const earlier = combined([...byRule, ...bySkills]);
  const explain = (outcome: SignalResult) => explainDecision(bus, ref, combined([earlier, outcome]));
  async function putOff(asked: number | null, reason: string): Promise<void> {
    await explain(noTask(reason));
    await agendaStore(bus).update(
      ref,
      (item) => item ?? { v: 1, passed, asked, earlier, setbacks: 0, not_before_ms: 0 },
    );
  }

  if (signal.kind === "check_failed" && !signal.check) {
    if (!repo) return explain(noTask("It names no repo, so there are no checks to run."));
    return putOff(await askForChecks(bus, repo.name, { fresh: true, by: ref }), "It waits for the repo's checks.");
  }
  if (byRule.length + bySkills.length > 0) {
    await explainDecision(bus, ref, earlier);
    if (byRule[0]?.behind) await waitBehindFix(planning, byRule[0].behind, passed, combined(bySkills));
    return;
  }

  const obstacle = await modelObstacle(planning);
  const reason = obstacle?.lasting ? obstacle.reason : await whyNoModelHelps(planning, signal);
  if (reason) return explain(noTask(`No rule or skill took it. ${reason}`));
  return putOff(null, `It waits for the Observer. ${obstacle?.reason ?? ""}`.trim());
}

async function whyNoModelHelps({ bus }: Planning, { kind, data }: Signal): Promise<string | undefined> {
  const task = kind === "task_failed" && typeof data.task === "string" ? await getTask(bus, data.task) : undefined;
  if (task?.origin.spare_window) return "The task ran on spare quota, so its failure is not paid for with any other.";
  if (task?.is_refused) return "The remote refused the task's change, which only its owner can mend.";
  const wasDenied = task?.approvals.some(
    ({ step, state }) => state === "denied" && task.steps.some((each) => each.id === step && each.state === "failed"),
  );
  if (wasDenied) return "The task failed because a step was denied, which is for its owner to decide.";
  return task?.attempts === 0 ? "The task failed before it could start, which only its owner can mend." : undefined;
}

const LONGEST_STAY_MS = 7 * 86_400_000;

/** A passed signal that waits for something slow. It waits here, so that it holds up no red check. */
const itemSchema = z.object({
  v: z.literal(1),
  passed: passedSignalSchema,
  /** The ask for the repo's checks that it waits for. Null: it waits for the Observer. */
  asked: z.number().nullable(),
  /** What skills have made of it already. */
  earlier: z.object({ tasks: z.array(z.string()), reason: z.string() }),
  /** Looks that did not reach the model, and when to try the next. */
  setbacks: z.number(),
  not_before_ms: z.number(),
});
export type AgendaItem = z.infer<typeof itemSchema>;

/** By the signal's `ref`. */
export const agendaStore = recordStore("agenda", itemSchema, LONGEST_STAY_MS);

/** Oldest first. */
async function readAgenda(bus: Bus): Promise<AgendaItem[]> {
  return [...(await agendaStore(bus).all()).values()];
}

const MAX_SETBACKS = 6;
const FIRST_RETRY_MS = 60_000;

async function finish({ bus }: Planning, { passed, earlier }: AgendaItem, outcome: SignalResult): Promise<void> {
  await explainDecision(bus, passed.ref, combined([earlier, outcome]));
  await agendaStore(bus).delete(passed.ref);
}

/** Finishes each outside failure whose checks have run. */
export async function concludeChecks(planning: Planning): Promise<void> {
  const { bus, config } = planning;
  for (const item of await readAgenda(bus)) {
    if (item.asked === null) continue;
    const { signal } = item.passed;
    const repo = named(config.repos, signal.repo ?? "");
    if (!repo) {
      await finish(planning, item, noTask("Its repo is no longer configured."));
      continue;
    }
    const state = await getRepoState(bus, repo.name);
    if (answeredUpTo(state) < item.asked) continue;
    await finish(planning, item, await onOutsideFailure(planning, repo, signal, state));
  }
}

/**
 * The signals that the Observer can deal with now. One from the clock never waits for the model, since the change
 * that it would have shown is still there at the next.
 */
async function dueForObserver(planning: Planning, agenda: AgendaItem[]): Promise<AgendaItem[]> {
  const due = agenda.filter(({ asked, not_before_ms }) => asked === null && not_before_ms <= planning.clock.now());
  const mustWait = due.length > 0 && (await modelObstacle(planning))?.lasting === false;
  return due.filter(({ passed }) => !mustWait || isClockKind(passed.signal.kind));
}

export async function isAgendaSettled(planning: Planning): Promise<boolean> {
  const agenda = await readAgenda(planning.bus);
  return agenda.every(({ asked }) => asked === null) && (await dueForObserver(planning, agenda)).length === 0;
}

/** Lets the Observer see what is due, unless another copy has it. Gives whether any signal still waits for it. */
export async function observeAgenda(planning: Planning): Promise<boolean> {
  const { bus, instance, signal } = planning;
  const agenda = await readAgenda(bus);
  const [next] = await dueForObserver(planning, agenda);
  if (next) {
    await withLease(bus, { name: OBSERVER_LEASE, holder: instance, signal }, async (held) => {
      const item = await agendaStore(bus).get(next.passed.ref);
      if (item?.setbacks === next.setbacks) await observeItem({ ...planning, signal: held }, item);
    });
  }
  return agenda.some(({ asked }) => asked === null);
}

async function observeItem(planning: Planning, item: AgendaItem): Promise<void> {
  const { bus, clock } = planning;
  const { ref, signal } = item.passed;
  // Counted first, so that a signal which ends the planner does not do so for ever.
  const setbacks = item.setbacks + 1;
  if (setbacks > MAX_SETBACKS)
    return finish(planning, item, noTask(`The Observer gave up after ${MAX_SETBACKS} tries.`));
  await agendaStore(bus).put(ref, { ...item, setbacks });

  const observations = await observeAll(planning, item.passed);
  const news = observations.filter(({ ended }) => ended !== "unchanged");
  const outcome = combined(news.length > 0 ? news : observations);
  const isOver =
    isClockKind(signal.kind) || setbacks === MAX_SETBACKS || news.every(({ ended }) => ended !== "postponed");
  if (isOver) return finish(planning, item, outcome);
  await explainDecision(bus, ref, noTask(`It waits for the Observer. ${outcome.reason}`));
  const not_before_ms = clock.now() + FIRST_RETRY_MS * 2 ** item.setbacks;
  await agendaStore(bus).put(ref, { ...item, setbacks, not_before_ms });
}

/** The patrol, the morning and the evening are about every repo, and about the sessions that name none. */
async function observeAll(planning: Planning, { ref, signal }: PassedSignal): Promise<Observation[]> {
  const isForAll = signal.repo === null && signal.session === null && isClockKind(signal.kind);
  const observations: Observation[] = [];
  for (const repo of isForAll ? [...namesOf(planning.config.repos), null] : [signal.repo]) {
    observations.push(await observe(planning, { ref, signal, repo }));
  }
  return observations;
}

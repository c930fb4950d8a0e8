import { isProblem } from "#shared/base/problem.js";
import { pause } from "#shared/base/wakeup.js";
import type { Bus } from "#shared/bus/connect.js";
import type { RecordStore } from "#shared/bus/records.js";
import { createRedactor, type Redactor } from "#shared/config/redact.js";
import { type FilterState, type Held, INITIAL_FILTER_STATE, type Outputs } from "#shared/domain/filter.js";
import { blankSignal } from "#shared/domain/signal-body.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { getRepoState } from "#shared/store/repos.js";
import { appendDecisions, FILTER_STATE_KEY, filterStore, publishPassed } from "#shared/store/signals.js";
import type { Bodies } from "./bodies.js";
import { type Arrival, type Decided, decide, decisionOn } from "./decide.js";
import type { IsGreen } from "./rules.js";

const REFUSED_WRITE_PAUSE_MS = 5000;
const ROWS_LOGGED = 10;

/**
 * Runs the pure filter against the shared state. Every copy sees every signal, and they race: a batch counts once its
 * state, which includes its outputs, wins a compare-and-set. Whoever holds a state publishes those outputs before
 * writing the next, so no copy needs a lease, and none is missed when it dies.
 */
export class Decider {
  readonly #store: RecordStore<FilterState>;
  readonly #redactor: Redactor;
  #state = INITIAL_FILTER_STATE;
  #revision = 0;
  #published = INITIAL_FILTER_STATE;
  #turn: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly context: ActorContext,
    private readonly bodies: Bodies,
  ) {
    this.#store = filterStore(context.bus);
    this.#redactor = createRedactor(context.config);
  }

  /** The latest state whose outputs are known to be out. */
  get state(): FilterState {
    return this.#published;
  }

  /** Takes up the stored state. What is held is ruled on afresh, since the config may have changed. */
  resume(): Promise<void> {
    return this.#inTurn(async () => {
      await this.#load();
      if (this.#state.held.length > 0) await this.#step([]);
    });
  }

  /** Resolves when these arrivals and all due releases are decided and published, here or by another copy. */
  async decideAll(arrivals: Arrival[]): Promise<void> {
    for (let isDone = false; !isDone && !this.context.signal.aborted; ) {
      // Each step takes a turn of its own, so a watched check waits for one step of a storm at most.
      isDone = await this.#inTurn(async () => {
        const { cursors, next_release_ms } = this.#state;
        const left = arrivals.filter(({ lane, sequence }) => sequence > cursors[lane]);
        if (left.length === 0 && (next_release_ms === null || next_release_ms > this.context.clock.now())) return true;
        await this.#step(left);
        return false;
      });
    }
  }

  /** Records that the last batch is published. While signals keep coming, each next batch does that in passing. */
  markPublished(): Promise<void> {
    return this.#inTurn(async () => {
      while (this.#state.pending) await this.#commit({ ...this.#state, pending: null });
    });
  }

  async #step(arrivals: Arrival[]): Promise<void> {
    const { bus, config, clock } = this.context;
    const nowMs = clock.now();
    const isGreen = await greenChecks(bus, this.#state.held);
    const branchPrefixes = config.repos.map(({ offers }) => offers.branchPrefix);
    const decided = decide({ ...config.filter, timezone: config.timezone, branchPrefixes }, this.#state, {
      arrivals,
      nowMs,
      isGreen,
    });
    if (await this.#commit(decided.state)) this.#report(decided);
  }

  async #commit(next: FilterState): Promise<boolean> {
    const revision = await this.#insist(() => this.#store.write(FILTER_STATE_KEY, next, this.#revision));
    await (revision === undefined ? this.#load() : this.#adopt(next, revision));
    return revision !== undefined;
  }

  async #load(): Promise<void> {
    const { value, revision } = await this.#store.read(FILTER_STATE_KEY);
    await this.#adopt(value ?? INITIAL_FILTER_STATE, revision);
  }

  async #adopt(state: FilterState, revision: number): Promise<void> {
    this.#state = state;
    this.#revision = revision;
    const { pending } = state;
    if (pending) await this.#insist(() => publishOutputs(this.context.bus, this.bodies, this.#redactor, pending));
    this.#published = state;
  }

  /** A full stream or disk is waited out: signals are safe in their inbox meanwhile. */
  async #insist<T>(write: () => Promise<T>): Promise<T> {
    for (;;) {
      try {
        return await write();
      } catch (error) {
        if (!isProblem(error) || this.context.signal.aborted) throw error;
        this.context.log.error(error.message);
        await pause(REFUSED_WRITE_PAUSE_MS, this.context.signal);
      }
    }
  }

  #report({ state: { pending }, tally }: Decided): void {
    const { metrics, log } = this.context;
    for (const [outcome, count] of Object.entries(tally)) metrics.add("nightkeep_signals_total", { outcome }, count);
    if (!pending) return;
    if (pending.rows.length > ROWS_LOGGED || pending.released.length > 0) log.info(tally, "Decided a batch of signals");
    else {
      for (const { id, kind, repo, outcome, reason } of pending.rows) {
        // Beside check_failed, the word alone would seem to be about the check.
        const said = reason.replace(/^Passed\./, "Passed on to the planner.");
        log[outcome === "rejected" ? "warn" : "info"]({ signal: id, repo, outcome }, `${kind}: ${said}`);
      }
    }
  }

  /** After a failure no later turn runs, since the state in memory may have outputs that are not out. */
  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#turn.then(work);
    this.#turn = result;
    return result;
  }
}

/** Looks up, ahead of the pure filter, which of the watched checks that it holds are green by now. */
async function greenChecks(bus: Bus, held: Held[]): Promise<IsGreen> {
  const repos = new Set(held.flatMap(({ repo, check }) => (check && repo !== null ? [repo] : [])));
  const states = await Promise.all([...repos].map(async (repo) => ({ repo, ...(await getRepoState(bus, repo)) })));
  return (repo, check) => {
    const streak = states.find((state) => state.repo === repo)?.streaks.find(({ name }) => name === check);
    return streak !== undefined && streak.red === null && streak.last_green !== null;
  };
}

/**
 * Publishes what a batch decided. It is safe to repeat, from any copy: every message has an id
 * that is derived from the batch.
 */
async function publishOutputs(bus: Bus, bodies: Bodies, redactor: Redactor, outputs: Outputs): Promise<void> {
  const { batch, at, released, replaced } = outputs;
  const passedRefs = [...released, ...outputs.rows].filter((row) => row.outcome === "passed").map((row) => row.ref);
  const needed = new Set([...passedRefs, ...released.map((release) => release.ref)]);
  const signals = new Map(await Promise.all([...needed].map(async (ref) => [ref, await bodies.find(ref)] as const)));

  // A body is missing only if another copy has published this batch and tidied up, or a person purged the stream.
  const releasedRows = released.map(({ ref, outcome, reason }) => {
    const signal = signals.get(ref);
    if (signal) return decisionOn(signal, { ref, outcome, reason, at });
    return decisionOn(blankSignal("unknown", ref), { ref, outcome: "dropped", reason: "Its body was purged.", at });
  });
  const rows = redactor.value([...releasedRows, ...outputs.rows]);
  await appendDecisions(bus, { v: 1, type: "batch", batch, rows, replaced });
  for (const ref of passedRefs) {
    const signal = signals.get(ref);
    if (signal) await publishPassed(bus, { v: 1, ref, signal: redactor.value(signal), at });
  }
}

import { type Lease, tryLease } from "#shared/bus/lease.js";
import type { QueueEntry } from "#shared/domain/task/queue-entry.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";

/** How long all slots count as taken. Nobody is told when another executor's task frees one between its steps. */
const STILL_FULL_MS = 400;

/** This executor's access to the agent slots that all executors share. Each is a lease. */
export class AgentSlots {
  readonly #own = new Set<number>();
  #fullUntilMs = 0;
  #hints = 0;

  constructor(
    private readonly context: Pick<ActorContext, "bus" | "instance">,
    private readonly count: number,
  ) {}

  /** To be told of each change of the queue. A task that has been let go may have had a slot. */
  notice(changed: QueueEntry | undefined): void {
    if (!changed || (changed.has_started && changed.holder === null)) this.#mayBeFree();
  }

  async tryTake(): Promise<Lease | undefined> {
    if (performance.now() < this.#fullUntilMs) return undefined;
    const hints = this.#hints;
    // Executors that look at the same moment would otherwise race for the same slot.
    const first = Math.floor(Math.random() * this.count);
    for (let step = 0; step < this.count; step++) {
      const slot = (first + step) % this.count;
      const lease = this.#own.has(slot)
        ? undefined
        : await tryLease(this.context.bus, `slot/${slot}`, this.context.instance);
      if (lease) return this.#keep(slot, lease);
    }
    if (hints === this.#hints) this.#fullUntilMs = performance.now() + STILL_FULL_MS;
    return undefined;
  }

  #keep(slot: number, { lost, release }: Lease): Lease {
    this.#own.add(slot);
    return {
      lost,
      release: () =>
        release().finally(() => {
          this.#own.delete(slot);
          this.#mayBeFree();
        }),
    };
  }

  #mayBeFree(): void {
    this.#hints += 1;
    this.#fullUntilMs = 0;
  }
}

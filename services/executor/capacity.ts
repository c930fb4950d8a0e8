import { ifSlow } from "#shared/base/if-slow.js";
import { type Lease, tryLease } from "#shared/bus/lease.js";
import { type PlanStep, usesAgent } from "#shared/domain/plan.js";
import type { QueueEntry } from "#shared/domain/task/queue-entry.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";

/** How long all slots count as taken. Nobody is told when another executor's task frees one between its steps. */
const STILL_FULL_MS = 400;

/** This executor's access to the agent slots that all executors share. Each is a lease. */
class AgentSlots {
  readonly #own = new Set<number>();
  #fullUntilMs = 0;
  #hints = 0;
  #running = new Set<string>();

  constructor(
    private readonly context: ActorContext,
    private readonly count: number,
  ) {}

  /** A task that an executor has let go since the last look may have had a slot. */
  notice(queue: QueueEntry[]): void {
    const running = new Set(queue.filter(({ stage, holder }) => stage === "execute" && holder).map(({ id }) => id));
    if ([...this.#running].some((id) => !running.has(id))) this.#mayBeFree();
    this.#running = running;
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

/** A command needs a thread of this executor's pool. An agent also needs one of the slots that all executors share. */
type Need = "nothing" | "thread" | "slot";

/** Tasks that need no thread yet, held beside those that have one. */
const EXTRA_TASKS = 4;

export function needOf(step: PlanStep): Need {
  if (usesAgent(step)) return "slot";
  return "command" in step.action ? "thread" : "nothing";
}

export function firstNeedOf(entry: QueueEntry): Need {
  if (entry.starts_with_agent) return "slot";
  return entry.starts_with_command ? "thread" : "nothing";
}

/** What one running step has been given. */
interface StepCapacity {
  /** Aborts when an agent's slot is lost. */
  lost?: AbortSignal | undefined;
  release(): Promise<void>;
}

/** This executor's threads and its access to the slots. Nothing here waits, so nothing here can deadlock. */
export class Capacity {
  readonly slots: AgentSlots;
  readonly #tasks = new Set<TaskCapacity>();
  /** The tasks that wait for a remote, each with its repo. They hold nothing, and do not count. */
  readonly aside = new Map<TaskCapacity, string>();

  constructor(
    context: ActorContext,
    private readonly size: number,
    readonly onFreed: () => void,
  ) {
    this.slots = new AgentSlots(context, size);
  }

  /** Room for one more task and its first step. Tasks that have begun go first. */
  async admit(need: Need, queue: QueueEntry[]): Promise<TaskCapacity | undefined> {
    this.slots.notice(queue);
    if (this.#tasks.size - this.aside.size >= this.size + EXTRA_TASKS) return undefined;
    const lacks = [...this.#tasks].map(({ lacking }) => lacking);
    if (need !== "nothing" && (lacks.includes("thread") || lacks.includes(need))) return undefined;
    const task = new TaskCapacity(this);
    this.#tasks.add(task);
    let isAdmitted = false;
    try {
      isAdmitted = await task.reserve(need);
    } finally {
      if (!isAdmitted) this.#tasks.delete(task);
    }
    return isAdmitted ? task : undefined;
  }

  /** More tasks of such a repo would only pile up behind its remote. */
  waitsFor(repo: string): boolean {
    return [...this.aside.values()].includes(repo);
  }

  get hasFreeThread(): boolean {
    return [...this.#tasks].reduce((sum, { threads }) => sum + threads, 0) < this.size;
  }

  forget(task: TaskCapacity): void {
    this.#tasks.delete(task);
    this.onFreed();
  }
}

/** One task's part of the capacity. It keeps one thread between its steps, so a chain is not overtaken at each link. */
export class TaskCapacity {
  threads = 0;
  /** What the task has found none of, while it has no step running. */
  lacking: Need = "nothing";
  #busyThreads = 0;
  #reservedSlot: Lease | undefined;

  constructor(private readonly capacity: Capacity) {}

  /** Sets aside what a step needs, and says whether it could. */
  async reserve(need: Need): Promise<boolean> {
    if (need === "nothing") return true;
    if (this.threads === this.#busyThreads) {
      if (!this.capacity.hasFreeThread) return this.#lack("thread");
      this.threads += 1;
    }
    if (need === "slot") this.#reservedSlot ??= await this.capacity.slots.tryTake();
    if (need === "slot" && !this.#reservedSlot) {
      // Commands can use the thread meanwhile.
      this.threads = this.#busyThreads;
      return this.#lack("slot");
    }
    this.lacking = "nothing";
    return true;
  }

  async tryStep(need: Need): Promise<StepCapacity | undefined> {
    if (need === "nothing") return { release: async () => {} };
    if (!(await this.reserve(need))) return undefined;
    this.#busyThreads += 1;
    this.threads = Math.max(this.threads, this.#busyThreads);
    const slot = need === "slot" ? this.#reservedSlot : undefined;
    if (slot) this.#reservedSlot = undefined;
    return {
      lost: slot?.lost,
      release: async () => {
        await slot?.release();
        this.#busyThreads -= 1;
        if (this.threads === 1 && !slot) return;
        this.threads = Math.max(1, this.threads - 1);
        this.capacity.onFreed();
      },
    };
  }

  /** If a call to the repo's remote is slow, what has been reserved for the next step goes to other tasks. */
  aside<T>(repo: string, call: () => Promise<T>): Promise<T> {
    const { aside, onFreed } = this.capacity;
    let hadThread = false;
    return ifSlow(call, {
      onSlow: async () => {
        aside.set(this, repo);
        hadThread = this.threads > this.#busyThreads || this.lacking !== "nothing";
        this.lacking = "nothing";
        this.threads = this.#busyThreads;
        await this.dropReservedSlot();
        onFreed();
      },
      onBack: async () => {
        aside.delete(this);
        // It keeps its place ahead of tasks that have not begun.
        if (hadThread) this.#lack("thread");
        onFreed();
      },
    });
  }

  /** Gives back a slot that was taken for a first step which did not start. */
  async dropReservedSlot(): Promise<void> {
    const slot = this.#reservedSlot;
    this.#reservedSlot = undefined;
    await slot?.release();
  }

  async release(): Promise<void> {
    await this.dropReservedSlot();
    this.capacity.forget(this);
  }

  #lack(need: Need): false {
    this.lacking = this.#busyThreads === 0 ? need : "nothing";
    return false;
  }
}

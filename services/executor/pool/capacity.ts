import type { Lease } from "#shared/bus/lease.js";
import { type PlanStep, usesAgent } from "#shared/domain/plan.js";
import type { QueueEntry } from "#shared/domain/task/queue-entry.js";
import type { AgentSlots } from "./agent-slots.js";

/** A command needs a thread of this executor's pool. An agent also needs one of the slots that all executors share. */
export type Need = "nothing" | "thread" | "slot";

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
export interface Seat {
  /** Aborts when an agent's slot is lost. */
  lost?: AbortSignal | undefined;
  release(): Promise<void>;
}

/** This executor's threads and its access to the slots. Nothing here waits, so nothing here can deadlock. */
export class Capacity {
  readonly #shares = new Set<Share>();

  constructor(
    readonly slots: AgentSlots,
    private readonly size: number,
    readonly onFreed: () => void,
  ) {}

  /** Room for one more task and its first step. Tasks that have begun go first. */
  async admit(need: Need): Promise<Share | undefined> {
    if (this.#shares.size >= this.size + EXTRA_TASKS) return undefined;
    const lacks = [...this.#shares].map(({ lacking }) => lacking);
    if (need !== "nothing" && (lacks.includes("thread") || lacks.includes(need))) return undefined;
    const share = new Share(this);
    this.#shares.add(share);
    let isAdmitted = false;
    try {
      isAdmitted = await share.reserve(need);
    } finally {
      if (!isAdmitted) this.#shares.delete(share);
    }
    return isAdmitted ? share : undefined;
  }

  get hasFreeThread(): boolean {
    return [...this.#shares].reduce((sum, { threads }) => sum + threads, 0) < this.size;
  }

  forget(share: Share): void {
    this.#shares.delete(share);
    this.onFreed();
  }
}

/** One task's part of the capacity. It keeps one thread between its steps, so a chain is not overtaken at each link. */
export class Share {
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

  async trySeat(need: Need): Promise<Seat | undefined> {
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

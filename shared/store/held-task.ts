import { z } from "zod";
import type { Bus } from "#shared/bus/connect.js";
import { type Lease, tryLease } from "#shared/bus/lease.js";
import { recordStore, type Stored } from "#shared/bus/records.js";
import type { HolderEvent } from "#shared/domain/task/events.js";
import type { Stage, Task } from "#shared/domain/task/task.js";
import { syncQueue } from "./queue.js";
import { changeTask, taskStore } from "./tasks.js";

export const taskLease = (id: string) => `task/${id}`;

export interface Holder {
  bus: Bus;
  instance: string;
  clock: { now(): number };
  signal: AbortSignal;
}

/** A task under this worker's lease. Every write carries the fence that the claim was given. */
export class HeldTask {
  /** Aborts when the task is cancelled, the lease is lost, a write is refused or the service stops. */
  readonly signal: AbortSignal;
  readonly fence: number;
  #task: Task;
  #stored: Stored<Task>;
  #writes: Promise<unknown> = Promise.resolve();
  readonly #over = new AbortController();

  constructor(
    private readonly holder: Holder,
    private readonly lease: Lease,
    task: Task,
    stored: Stored<Task>,
  ) {
    this.#task = task;
    this.#stored = stored;
    this.fence = task.fence;
    this.signal = AbortSignal.any([holder.signal, lease.lost, this.#over.signal]);
  }

  /** As of this worker's last write or `refresh`. */
  get task(): Task {
    return this.#task;
  }

  get isHeld(): boolean {
    return this.#task.holder === this.holder.instance && this.#task.fence === this.fence;
  }

  /** Events are stored in the order of the calls. A refusal aborts `signal` and throws. */
  apply(event: HolderEvent): Promise<Task> {
    return this.#inTurn(async () => {
      const { bus, clock } = this.holder;
      const changed = await changeTask(bus, this.#task.id, { ...event, fence: this.fence }, clock.now(), this.#stored);
      this.#remember(changed.stored);
      if (changed.ok) return changed.task;
      const refusal = new Error(changed.refusal);
      this.#over.abort(refusal);
      throw refusal;
    });
  }

  /** Reads what people have done since, and aborts `signal` if the task is no longer this worker's. */
  refresh(): Promise<void> {
    return this.#inTurn(async () => {
      const wasHeld = this.isHeld;
      this.#remember(await taskStore(this.holder.bus).read(this.#task.id));
      if (wasHeld && !this.isHeld) this.#over.abort(new Error(`Task ${this.#task.id} is ${this.#task.state}.`));
    });
  }

  /** Hands the task back if it is still held, and frees the lease. */
  async release(): Promise<void> {
    try {
      await this.#writes;
      if (this.isHeld) await this.apply({ type: "release" });
    } catch (error) {
      if (this.isHeld) throw error;
    } finally {
      await this.lease.release();
    }
    if (this.#task.lost_fences?.includes(this.fence)) await recordReturn(this.holder.bus, this.#task.id, this.fence);
  }

  #remember(stored: Stored<Task>): void {
    this.#stored = stored;
    this.#task = stored.value ?? this.#task;
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#writes.then(work);
    this.#writes = result.catch(() => {});
    return result;
  }
}

/** "busy": someone has its lease, so look again soon. "gone": it is not in that stage, and the queue now says so. */
export async function claimTask(holder: Holder, id: string, stage: Stage): Promise<HeldTask | "busy" | "gone"> {
  const { bus, instance, clock } = holder;
  const lease = await tryLease(bus, taskLease(id), instance);
  if (!lease) return "busy";
  let held: HeldTask | undefined;
  try {
    const claimed = await changeTask(bus, id, { type: "claim", stage, holder: instance }, clock.now());
    if (claimed.ok) held = new HeldTask(holder, lease, claimed.task, claimed.stored);
    else if (claimed.stored.value) await syncQueue(bus, claimed.stored.value);
    return held ?? "gone";
  } finally {
    if (!held) await lease.release();
  }
}

const KEPT_MS = 30 * 86_400_000;

/** Holders that were still alive after their task was freed. They say so here, since they may not write the task. */
const returnStore = recordStore("returned_holders", z.object({ v: z.literal(1) }), KEPT_MS);

function recordReturn(bus: Bus, task: string, fence: number): Promise<void> {
  return returnStore(bus).put(`${task}/${fence}`, { v: 1 });
}

/** Those of the task's `lost_fences` whose holders came back. */
export async function returnedFences(bus: Bus, { id, lost_fences = [] }: Task): Promise<number[]> {
  const notes = await Promise.all(lost_fences.map((fence) => returnStore(bus).get(`${id}/${fence}`)));
  return lost_fences.filter((_fence, index) => notes[index]);
}

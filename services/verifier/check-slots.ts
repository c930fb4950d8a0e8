import { Wakeup } from "#shared/base/wakeup.js";
import type { TaskSlot } from "#shared/runtime/work-on-tasks.js";

type Side = "heads" | "tasks";

/** A side that was turned away asks again well within this time, for as long as it has work. */
const TURN_KEPT_MS = 1500;

/** Bounds the checking that one verifier does at once. Heads and tasks take turns, so neither starves the other. */
export class CheckSlots {
  /** Each is woken when a slot is freed. */
  readonly wakeups: Record<Side, Wakeup> = { heads: new Wakeup(), tasks: new Wakeup() };
  readonly #refusedAtMs = new Map<Side, number>();
  #last: Side | undefined;

  constructor(private free: number) {}

  /** Releasing the slot twice is harmless. */
  take(side: Side): TaskSlot | undefined {
    const refusedAtMs = this.#refusedAtMs.get(side === "heads" ? "tasks" : "heads");
    const isOthersTurn =
      this.#last === side && refusedAtMs !== undefined && performance.now() - refusedAtMs < TURN_KEPT_MS;
    if (this.free <= (isOthersTurn ? 1 : 0)) {
      this.#refusedAtMs.set(side, performance.now());
      return undefined;
    }
    this.#refusedAtMs.delete(side);
    this.#last = side;
    this.free--;
    let isReleased = false;
    return {
      release: () => {
        if (isReleased) return;
        isReleased = true;
        this.free++;
        for (const wakeup of Object.values(this.wakeups)) wakeup.wake();
      },
    };
  }
}

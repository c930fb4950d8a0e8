import { ifSlow } from "#shared/base/if-slow.js";
import { Wakeup } from "#shared/base/wakeup.js";
import type { Aside } from "#shared/git/remote.js";
import type { TaskSlot } from "#shared/runtime/work-on-tasks.js";

type Side = "heads" | "tasks";

/** A side that was turned away asks again well within this time, for as long as it has work. */
const TURN_KEPT_MS = 1500;
const LOOK_AGAIN_MS = 1000;

/**
 * Bounds the checking that one verifier does at once. Heads and tasks take turns, so neither starves the other.
 * While a remote is slow, none of its slots count: its other work may be waiting on a lock that the slow call holds.
 */
export class CheckSlots {
  /** Each is woken when a slot is freed. */
  readonly wakeups: Record<Side, Wakeup> = { heads: new Wakeup(), tasks: new Wakeup() };
  readonly #freed = new Wakeup();
  readonly #refusedAtMs = new Map<Side, number>();
  readonly #taken = new Set<{ url: string }>();
  readonly #slowCalls = new Set<{ url: string; isBack: boolean }>();
  #last: Side | undefined;

  constructor(private readonly size: number) {}

  /** Releasing the slot twice is harmless. */
  take(side: Side, url: string): TaskSlot | undefined {
    const refusedAtMs = this.#refusedAtMs.get(side === "heads" ? "tasks" : "heads");
    const isOthersTurn =
      this.#last === side && refusedAtMs !== undefined && performance.now() - refusedAtMs < TURN_KEPT_MS;
    const returning = [...this.#slowCalls].filter(({ isBack }) => isBack).length;
    if (this.#free - returning <= (isOthersTurn ? 1 : 0)) {
      this.#refusedAtMs.set(side, performance.now());
      return undefined;
    }
    this.#refusedAtMs.delete(side);
    this.#last = side;
    const slot = { url };
    this.#taken.add(slot);
    return { release: () => this.#taken.delete(slot) && this.#wake() };
  }

  /** No more work should start for such a remote, since it would only pile up. */
  waitsFor(url: string): boolean {
    return this.#callsTo(url) > 0;
  }

  /** Work that comes back from a slow call waits for a free slot, ahead of any that has not begun. */
  asideFor(url: string): Aside {
    return (call) => {
      const slow = { url, isBack: false };
      return ifSlow(call, {
        onSlow: async () => {
          this.#slowCalls.add(slow);
          this.#wake();
        },
        onBack: async () => {
          slow.isBack = true;
          while (this.#callsTo(url) === 1 && this.#free <= 0) await this.#freed.wait(LOOK_AGAIN_MS);
          this.#slowCalls.delete(slow);
          this.#wake();
        },
      });
    };
  }

  get #free(): number {
    return this.size - [...this.#taken].filter(({ url }) => !this.waitsFor(url)).length;
  }

  #callsTo(url: string): number {
    return [...this.#slowCalls].filter((call) => call.url === url).length;
  }

  #wake(): void {
    for (const wakeup of [this.#freed, ...Object.values(this.wakeups)]) wakeup.wake();
  }
}

import { decide } from "#services/filter/decide.js";
import { filterStateSchema, INITIAL_FILTER_STATE } from "#shared/domain/filter.js";

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;

/** Drives the pure filter as its service does. The state goes through its stored form after every batch. */
export function simulatedFilter(rules = {}, start = "2026-06-01T12:00Z") {
  const allRules = { timezone: "UTC", maxHourly: 20, cooldownsMs: { check_failed: 10 * MINUTE }, ...rules };
  const signals = new Map();
  const filter = {
    state: INITIAL_FILTER_STATE,
    nowMs: Date.parse(start),
    green: new Set(),
    largestStateBytes: 0,
    /** Every release and every row, with `atMs` and the whole signal. */
    log: [],
    replaced: [],

    /** Decides the signals together, and gives what that logged. */
    send(...bodies) {
      const arrivals = bodies.map((body) => {
        const lane = body.check ? "check" : "public";
        const sequence = signals.size + 1;
        const ref = `${lane}-${sequence}`;
        const blank = { kind: "note", repo: "api", key: null, session: null, summary: "", data: {}, check: null };
        signals.set(ref, { id: ref, ...blank, ...body });
        return { lane, sequence, reading: { ok: true, signal: signals.get(ref) } };
      });
      const from = filter.log.length;
      for (let left = arrivals; left.length > 0; ) {
        step(left);
        left = left.filter(({ lane, sequence }) => sequence > filter.state.cursors[lane]);
      }
      return filter.log.slice(from);
    },

    /** Lets time pass, waking only when the state asks to be woken. */
    wait(ms) {
      const from = filter.log.length;
      const endMs = filter.nowMs + ms;
      while (filter.state.next_release_ms !== null && filter.state.next_release_ms <= endMs) {
        filter.nowMs = Math.max(filter.nowMs, filter.state.next_release_ms);
        step([]);
      }
      filter.nowMs = endMs;
      return filter.log.slice(from);
    },
  };

  function step(arrivals) {
    const isGreen = (_repo, check) => filter.green.has(check);
    const stored = JSON.stringify(decide(allRules, filter.state, { arrivals, nowMs: filter.nowMs, isGreen }).state);
    filter.largestStateBytes = Math.max(filter.largestStateBytes, Buffer.byteLength(stored));
    filter.state = filterStateSchema.parse(JSON.parse(stored));
    const { released = [], rows = [], replaced = [] } = filter.state.pending ?? {};
    filter.replaced.push(...replaced);
    for (const row of [...released, ...rows]) {
      filter.log.push({ count: 1, ...row, atMs: filter.nowMs, signal: signals.get(row.ref) });
    }
  }
  return filter;
}

export function redCheck(commit, { name = "test", lastGreen = null } = {}) {
  return { kind: "check_failed", key: name, check: { name, commit, first_red: commit, last_green: lastGreen } };
}

import { z } from "zod";
import type { Bus } from "#shared/bus/connect.js";
import { recordStore } from "#shared/bus/records.js";
import { type TestCount, testCountSchema } from "#shared/domain/verdict.js";

const KEPT_MS = 30 * 86_400_000;
const MAX_TESTS = 200;

const flakySchema = z.object({ v: z.literal(1), tests: z.array(testCountSchema.extend({ at: z.string() })) });

/** By repo, the tests that have both passed and failed on one commit of its watched branch. */
const flakyStore = recordStore("flaky_tests", flakySchema);

/** Those that have been seen to do so within a month. */
export async function flakyTestsOf(bus: Bus, repo: string, nowMs: number) {
  return ((await flakyStore(bus).get(repo))?.tests ?? []).filter(({ at }) => nowMs - Date.parse(at) < KEPT_MS);
}

/** A check that names no tests is not remembered: every later failure of it would be taken for the same one. */
export async function rememberFlaky(bus: Bus, repo: string, counts: TestCount[], nowMs: number): Promise<void> {
  const seen = counts.filter(({ test, failed, runs }) => test !== null && failed < runs);
  if (seen.length === 0) return;
  const at = new Date(nowMs).toISOString();
  await flakyStore(bus).update(repo, (stored) => {
    const others = (stored?.tests ?? []).filter(
      (old) => !seen.some(({ check, test }) => check === old.check && test === old.test),
    );
    return { v: 1 as const, tests: [...others, ...seen.map((each) => ({ ...each, at }))].slice(-MAX_TESTS) };
  });
}

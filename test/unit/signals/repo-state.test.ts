import { expect, test } from "vitest";
import { openAsk, UNSEEN_REPO, withAsk, withReport } from "#shared/domain/repo-state.js";

const result = (name, outcome, output = "") => ({ name, outcome, reason: "", output, duration_ms: 1 });
const checked = (asked, commit, results) => ({ outcome: "checked", asked, branch: "main", commit, results });

/** Takes "commit:outcome" for each report. */
function streakAfter(...reports) {
  const step = (state, report, index) => {
    const [commit, outcome] = report.split(":");
    return withReport(withAsk(state), checked(index + 1, commit, [result("test", outcome)]));
  };
  return reports.reduce(step, UNSEEN_REPO).streaks[0];
}

test("a streak keeps its first red commit through later red heads and errors", () => {
  const { red } = streakAfter("a:pass", "b:fail", "c:error", "d:fail");
  expect(red).toEqual({ name: "test", commit: "d", first_red: "b", last_green: "a" });
});

test("the same red commit is news only once", () => {
  expect(streakAfter("a:fail", "a:error", "a:fail").red_since_ask).toBe(1);
});

test("a commit that turns red on a fresh run is not its own last green one", () => {
  expect(streakAfter("a:pass", "a:fail").red).toMatchObject({ first_red: "a", last_green: null });
});

test("an ask is made once for each asker, and stays fresh until it is answered", () => {
  const fresh = withAsk(UNSEEN_REPO, { fresh: true, by: "signal" });
  const state = withAsk(withAsk(fresh, { fresh: true, by: "signal" }));
  expect(openAsk(state)).toEqual({ asked: 2, fresh: true });
  expect(openAsk(withReport(state, { outcome: "empty", asked: 1 }))).toEqual({ asked: 2, fresh: false });
  expect(openAsk(withReport(state, { outcome: "empty", asked: 2 }))).toBeUndefined();
});

test("a late report does not undo a newer one", () => {
  const newer = withReport(withAsk(withAsk(UNSEEN_REPO)), checked(2, "b", []));
  expect(withReport(newer, checked(1, "a", []))).toBe(newer);
});

test("many noisy checks fit in one record", () => {
  const results = Array.from({ length: 100 }, (_, index) => result(`c${index}`, "fail", "\u0001".repeat(50_000)));
  expect(JSON.stringify(withReport(UNSEEN_REPO, checked(1, "a", results))).length).toBeLessThan(500_000);
});

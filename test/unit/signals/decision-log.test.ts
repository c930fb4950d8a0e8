import { expect, test } from "vitest";
import { decisionsIn } from "#shared/domain/filter.js";

const row = (ref, outcome, more = {}) => ({ ref, id: ref, outcome, reason: "Why.", tasks: [], count: 1, ...more });
const page = (batch, rows, replaced = []) => ({ type: "batch", batch, rows, replaced });
const shown = (pages) => decisionsIn(pages).map(({ id, outcome, count }) => `${id} ${outcome} ${count}`);

test("a signal has one row, with its latest outcome", () => {
  const night = [page(1, [row("a", "held"), row("b", "held")]), page(2, [row("c", "held")], ["b"])];
  expect(shown([...night, page(3, [row("a", "passed")])])).toEqual(["a passed 1", "c held 1", "b dropped 1"]);
});

test("a batch that was published twice counts once", () => {
  const first = page(1, [row("a", "held")]);
  expect(shown([first, page(2, [row("a", "passed")]), first])).toEqual(["a passed 1"]);
});

test("the planner's last word is added to the reason", () => {
  const explain = (tasks, reason) => ({ type: "explanation", ref: "a", tasks, reason });
  const pages = [page(1, [row("a", "passed")]), explain([], "Nothing to do."), explain(["t1"], "One fix.")];
  expect(decisionsIn(pages)).toMatchObject([{ tasks: ["t1"], reason: "Why. One fix." }]);
});

test("a few repeats keep their rows, and many fold into the newest", () => {
  const repeats = (count) => Array.from({ length: count }, (_, index) => page(index, [row(`r${index}`, "dropped")]));
  expect(shown(repeats(10))).toHaveLength(10);
  expect(shown([...repeats(11), page(99, [row("x", "dropped", { key: "other" })])])).toEqual([
    "x dropped 1",
    "r10 dropped 11",
  ]);
});

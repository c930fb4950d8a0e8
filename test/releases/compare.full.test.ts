import { expect, test } from "vitest";
import { broken, losses, shapeOf } from "./compare.js";

const TASK = { id: "a1", state: "done", url: null, steps: [{ attempts: 1 }] };
const brokenBy = (later) => broken(shapeOf([TASK]), shapeOf([later]));

test("an interface may gain fields, and change its free text", () => {
  expect(brokenBy({ ...TASK, id: "b2", url: "x", more: 1, steps: [{ attempts: 2, more: 1 }] })).toEqual([]);
});

test("a field that is gone, another type and another choice are each named", () => {
  expect(brokenBy({ ...TASK, steps: [{ tries: 1 }] })).toEqual(["[].steps[].attempts", "[].steps[].attempts: number"]);
  expect(brokenBy({ id: "a1", state: "done", steps: TASK.steps })).toEqual(["[].url"]);
  expect(brokenBy({ ...TASK, id: 1 })).toEqual(["[].id: string"]);
  expect(brokenBy({ ...TASK, state: "finished" })).toEqual(['[].state = "done"']);
});

test("stored data may gain fields, and lose or change nothing", () => {
  expect(losses(TASK, { ...TASK, more: 1, steps: [{ attempts: 1, more: 1 }] })).toEqual([]);
  expect(losses(TASK, { id: "a1", state: "failed", steps: [] })).toEqual([
    'state was "done", and is "failed"',
    "url was null, and is gone",
    "steps was 1 long, and is 0 long",
  ]);
  expect(losses(TASK, { ...TASK, steps: [{ attempts: "1" }] })).toEqual(['steps[0].attempts was 1, and is "1"']);
});

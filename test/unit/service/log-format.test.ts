import { expect, test } from "vitest";
import { formatLogRecord, parseLogLine } from "#shared/runtime/log-format.js";

const format = (record) => formatLogRecord({ time: 0, service: "filter", ...record }, (_style, text) => text).slice(9);

test("a line shows its level, message and fields, and outside text cannot forge another line", () => {
  expect(format({ level: 40, msg: "Held\u001b[2J\n00:00:00 forged", task: "t1", why: "quiet hours" })).toBe(
    'filter        warning: Held\n    00:00:00 forged task=t1 why="quiet hours"',
  );
});

test("a fault shows its stack, and a problem only its message", () => {
  expect(format({ msg: "Failed", err: { name: "TypeError", message: "m", stack: "s" } })).toMatch(/Failed\n {4}s$/);
  expect(format({ msg: "Failed", err: { name: "Problem", message: "m", stack: "s" } })).toMatch(/Failed\n {4}m$/);
});

test("output that is not JSON becomes a warning", () => {
  expect(format(parseLogLine("{ Segmentation fault"))).toBe("filter        warning: { Segmentation fault");
});

import { expect, test } from "vitest";
import { limitBehind } from "#shared/sandbox/result.js";

test("a refusal by the kernel is named as its limit", () => {
  expect(limitBehind(134, "memory allocation of 99999999999 bytes failed\n")).toBe("memory_limit");
  expect(limitBehind(2, "sh: 1: Cannot fork\n")).toBe("process_limit");
  expect(limitBehind(1, "OSError: [Errno 27] File too large\n")).toBe("file_size_limit");
});

test("a passing command, or a red test about an application's own limits, is no sandbox limit", () => {
  expect(limitBehind(0, "ok 1 - reports Cannot allocate memory\n")).toBeUndefined();
  expect(limitBehind(1, "not ok 1 - upload\n  expected: 'File too large'\n")).toBeUndefined();
});

import { expect, test } from "vitest";
import { tryProgram } from "#shared/base/program.js";

test("a program's input, output, complaint and exit code all arrive", async () => {
  const result = await tryProgram("sh", ["-c", "cat; echo wrong >&2; exit 3"], { input: "given" });
  expect(result).toEqual({ exitCode: 3, stdout: Buffer.from("given"), stderr: "wrong", overflowed: false });
});

test("endless output is cut at the limit", async () => {
  const result = await tryProgram("yes", [], { maxBytes: 6 });
  expect(result).toMatchObject({ exitCode: undefined, stdout: Buffer.from("y\ny\ny\n"), overflowed: true });
});

test("a program is ended at its time limit or on abort, even if it ignores SIGTERM", async () => {
  const stubborn = ["-c", "trap '' TERM; exec sleep 600"];
  const limits = [{ timeoutMs: 200 }, { signal: AbortSignal.timeout(200) }, { signal: AbortSignal.abort() }];
  const results = await Promise.all(limits.map((limit) => tryProgram("sh", stubborn, limit)));
  expect(results.map(({ exitCode }) => exitCode)).toEqual([undefined, undefined, undefined]);
});

test("a missing program is named, also when the call is aborted", async () => {
  for (const signal of [undefined, AbortSignal.abort()]) {
    await expect(tryProgram("no-such-program", [], { signal })).rejects.toThrow("no-such-program is not installed");
  }
});

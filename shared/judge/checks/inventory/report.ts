/**
 * `broken` is a failure that has no passing counterpart, such as a test file that does not load:
 * once it is mended, the name is gone from the output.
 * `script` is a file that ran to its end without naming a test.
 */
export type TestStatus = "passed" | "failed" | "skipped" | "broken" | "script";

/** What a runner said about one test, or about `count` tests that it did not name. */
export interface Report {
  name: string | null;
  status: TestStatus;
  count?: number;
}

/** Gives nothing for the output of any other runner. */
export type Reader = (lines: string[]) => Report[];

/** Reads a summary such as `1 failed, 2 passed`. Nothing passing is reported too: it shows that a runner ran. */
export function countsIn(summary: string): Report[] {
  const count = (word: RegExp) => Number(word.exec(summary)?.[1] ?? 0);
  return [
    { name: null, status: "passed", count: count(/\b(\d+) passed/) },
    { name: null, status: "failed", count: count(/\b(\d+) failed/) },
  ];
}

/** Node reports a file as a test of its own if it declares none, or ends before it can. */
export function nodeReport(name: string, status: TestStatus): Report {
  if (!/^(\/workspace\/.*|\S+)\.[cm]?[jt]sx?$/.test(name)) return { name, status };
  return { name, status: status === "failed" ? "broken" : "script" };
}

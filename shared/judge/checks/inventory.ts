import { stripVTControlCharacters } from "node:util";
import { z } from "zod";
import { withoutQuotedOutput } from "#shared/ecosystems/c-runners.js";
import type { TestReport, TestStatus } from "#shared/ecosystems/ecosystem.js";
import { RUNNERS } from "#shared/ecosystems/ecosystems.js";
import { nameInPackage, type PackageOutput, splitByPackage } from "#shared/ecosystems/node-workspaces.js";

/** How often each name was reported each way, since names repeat. A null name gathers the tests that were only counted. */
export const inventorySchema = z.array(
  z.object({
    name: z.string().nullable(),
    passed: z.number(),
    failed: z.number(),
    skipped: z.number(),
    broken: z.number(),
    script: z.number(),
  }),
);

/** Empty if the output shows no known runner. */
export type Inventory = z.infer<typeof inventorySchema>;
export type Tally = Inventory[number];

const MAX_LINE_CHARS = 1000;

/** Every reader sees the output, because one command may run several runners. */
function reportsIn(output: PackageOutput): TestReport[] {
  const text = output.lines.join("\n");
  const lines = output.lines.map((line) => line.slice(0, MAX_LINE_CHARS).trimEnd());
  return RUNNERS.flatMap(({ read }) => read(lines, text)).map((report) =>
    report.name === null ? report : { ...report, name: nameInPackage(report.name, output) },
  );
}

export function readInventory(output: string): Inventory {
  const text = stripVTControlCharacters(output).replaceAll("\ufeff", "");
  const lines = withoutQuotedOutput(text.split(/\r\n|[\r\n]/));
  const tallies = new Map<string | null, Tally>();
  for (const { name, status, count = 1 } of splitByPackage(lines).flatMap(reportsIn)) {
    const tally = tallies.get(name) ?? emptyTally(name);
    tally[status] += count;
    tallies.set(name, tally);
  }
  return [...tallies.values()];
}

export function emptyTally(name: string | null): Tally {
  return { name, passed: 0, failed: 0, skipped: 0, broken: 0, script: 0 };
}

export function totalOf(inventory: Inventory, ...statuses: TestStatus[]): number {
  return inventory.reduce((sum, tally) => statuses.reduce((each, status) => each + tally[status], sum), 0);
}

export function namesTests(inventory: Inventory): boolean {
  return inventory.some((tally) => tally.name !== null);
}

/** The parts of a name, the test's own first. */
export function partsOf(name: string): string[] {
  const plain = name.replace(/^(\w+) \([\w.]+\).*/, "$1").replace(/(?<=\w)(\[.*\]|\(.*\)(\[\d+\])?)$/, "");
  const parts = plain
    .split(/ [>›] |::/)
    .flatMap((part) => /^(?:\S+ )?((?:Test|Example|Fuzz)\w*)(?:\/|$)/.exec(part)?.[1] ?? part);
  return parts.reverse().filter((part) => part.length >= 3);
}

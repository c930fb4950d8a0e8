import { paint } from "../output.js";
import type { draftRepo } from "./repo-entry.js";

type Summary = Awaited<ReturnType<typeof draftRepo>>["summary"];

/** What was found, with `more` rows, and then the notes. */
export function reportLines(
  { checks, services, ...summary }: Summary & { notes: string[] },
  more: Record<string, string | null> = {},
): string[] {
  const { repo, branch, forge, setup, compile, test, notes } = summary;
  const rows = Object.entries({
    repo,
    branch,
    forge,
    setup,
    services: services.join(", "),
    compile,
    test,
    ...checks,
    ...more,
  }).filter(([, value]) => value);
  const width = Math.max(8, ...rows.map(([key]) => key.length));
  return [
    ...rows.map(([key, value]) => `  ${paint("dim", key.padEnd(width))} ${value}`),
    "",
    ...notes.map((note) => paint("yellow", note)),
  ];
}

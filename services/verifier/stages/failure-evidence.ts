// What the agent of a fix is shown of the red check.
import type { RepoConfig } from "#shared/config/config.js";
import { testOneCommand } from "#shared/domain/command.js";
import type { LabelledText } from "#shared/domain/task/task.js";
import { ECOSYSTEMS } from "#shared/ecosystems/ecosystems.js";
import { failureText, framesIn } from "#shared/ecosystems/failure-text.js";
import { isManifest, isTestByDefault } from "#shared/ecosystems/files.js";
import type { TestName } from "#shared/judge/checks/reruns.js";
import { type CheckRun, MAX_FAILURE_CHARS } from "#shared/judge/checks/run-check.js";
import { listed } from "#shared/judge/gates/gate.js";

const MAX_PATCH_CHARS = 4000;
const NEAR_LINES = 10;

export function failureEvidence(repo: RepoConfig, run: CheckRun, [test]: TestName[]): LabelledText[] {
  // A result that an earlier release stored has only its output.
  const failure = run.failure ?? failureText(run.output, MAX_FAILURE_CHARS);
  const command = test && commandForOne(repo, run, test);
  return [
    { label: `output of the red check ${run.name}`, text: `${run.reason}\n${failure}` },
    ...(command ? [{ label: "command for one failing test", text: command }] : []),
  ];
}

/** Its name comes from the repo's output, so the command is shown as data. */
function commandForOne({ testOne, checks }: RepoConfig, { name, output }: CheckRun, test: string): string | undefined {
  const selected = ECOSYSTEMS.map(({ selectTest }) => selectTest?.(test)).find(Boolean);
  if (testOne && selected && name === "test") return testOneCommand(testOne, selected);
  const check = { run: checks[name]?.run ?? "", output };
  return ECOSYSTEMS.map(({ failures }) => failures?.commandFor?.(test, check)).find(Boolean);
}

/**
 * A diff that is cut anywhere misleads, so each file's is shown whole, source first. One that is too large is named, with
 * its hunks at the lines that `failure` names.
 */
export function smallParts(patch: string, failure = ""): string {
  const files = patch.split(/^(?=diff --git )/m).flatMap((text) => {
    const path = /^diff --git .* "?b\/(.*?)"?$/m.exec(text)?.[1];
    if (!path) return [];
    const rank = isManifest(path) ? 2 : isTestByDefault(path) ? 1 : 0;
    return { path, rank, text: text.includes("\n--- ") ? text.slice(text.indexOf("\n--- ") + 1) : text };
  });
  let room = MAX_PATCH_CHARS;
  const shown = new Set<unknown>();
  for (const file of files.toSorted((a, b) => a.rank - b.rank || a.text.length - b.text.length)) {
    if (file.text.length > room) continue;
    shown.add(file);
    room -= file.text.length;
  }
  const others = files.filter((file) => !shown.has(file));
  const texts = files.filter((file) => shown.has(file)).map(({ text }) => text);
  if (others.length === 0) return texts.join("");
  const frames = framesIn(failure);
  const excerpts = others.flatMap(({ path, text }) => {
    const lines = frames.flatMap((frame) => (isSameFile(path, frame.path) ? frame.line : []));
    const near = hunksAt(text, lines).filter((hunk) => {
      if (hunk.length > room) return false;
      room -= hunk.length;
      return true;
    });
    return near.length > 0 ? `\nIn ${path}, where the check fails:\n${near.join("").trimEnd()}` : [];
  });
  const names = listed(others.map(({ path }) => path));
  return [...texts, `It also changes, too much to show: ${names}.`, ...excerpts].join("");
}

/** A trace may give more of a path than git does, or less. */
const isSameFile = (a: string, b: string) => `/${a}`.endsWith(`/${b}`) || b.endsWith(`/${a}`);

function hunksAt(diff: string, lines: number[]): string[] {
  return diff.split(/^(?=@@ )/m).filter((hunk) => {
    const [, start, count = "1"] = /^@@ \S+ \+(\d+)(?:,(\d+))?/.exec(hunk) ?? [];
    const [from, to] = [Number(start) - NEAR_LINES, Number(start) + Number(count) + NEAR_LINES];
    return lines.some((line) => from <= line && line <= to);
  });
}

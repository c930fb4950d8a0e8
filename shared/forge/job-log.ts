import { plainText } from "#shared/base/terminal-text.js";
import { clip } from "#shared/base/text.js";
import type { Forge, Job } from "./forge.js";

const TIMESTAMP = /^\uFEFF?\d{4}-\d\d-\d\dT[\d:.]+Z ?/;
/** Where the runners of GitHub and Gitea say that a step has failed. What follows is clean-up. */
const STEP_FAILED = /^(##\[error\]|::error::)?Process completed with exit code|❌ +Failure - /;
const STEP_STARTED = /^(##\[group\]|::group::)Run |⭐ +Run /;
const FAULT =
  /^\s*(not ok\b|✖|✗|×|●|E {2,}|Traceback|(--- )?FAIL)|\b(FAILED|panic(ked)?)\b|(\berror|Error|ERROR|Exception)( TS\d+|\[\w+\])?[:\]]|:\d+(:\d+)?:? +(error|warning)\b|^\s+\d+\) /;
const LINES_BEFORE = 3;
const MAX_LINE_CHARS = 400;

/** The failing step's command, and its output from the first sign of a fault to its end. */
export function failingPart(log: string, maxChars: number): string {
  const lines = log
    .split(/\r?\n/)
    .map((line) => plainText(line.replace(TIMESTAMP, "").slice(0, MAX_LINE_CHARS)).trimEnd());
  const failed = lines.findIndex((line) => STEP_FAILED.test(line));
  const lastError = lines.findLastIndex((line) => line.startsWith("##[error]"));
  const upToEnd = lines.slice(0, (failed >= 0 ? failed : lastError) + 1 || undefined);
  const started = upToEnd.findLastIndex((line) => STEP_STARTED.test(line));
  const output = upToEnd.slice(started + 1).filter((line) => line && !/^(##\[|::)(end)?group/.test(line));
  const command = upToEnd[started]?.replace(/^(##\[group\]|::group::)/, "").concat("\n") ?? "";
  const room = maxChars - command.length;
  const whole = output.join("\n");
  if (whole.length <= room) return command + whole;
  const first = output.findIndex((line) => FAULT.test(line) && !STEP_FAILED.test(line));
  if (first < 0) return command + whole.slice(-room);
  return command + clip(output.slice(Math.max(0, first - LINES_BEFORE)).join("\n"), room);
}

/** What the forge says of a red job, with the failing part of its log where there is one. */
export async function describeFailure(forge: Forge, commit: string, job: Job, maxChars: number): Promise<string> {
  const log = await forge.logOf(commit, job);
  if (!log?.trim()) return clip(job.details, maxChars);
  const details = clip(job.details, maxChars / 4);
  return `${details}\n${failingPart(log, maxChars - details.length - 1)}`.trim();
}

import type { AgentClaim } from "#shared/domain/task/task.js";

/** What the prompt asks for. Any kind of agent can end with such a line, whatever tools it has. */
export const CLAIM_RULES = `- If no honest fix exists, or only the owner can decide, stop: write a line that starts "STUCK:" and gives your reason or question. That is a good outcome, and a person will answer.
- If a failing test is out of date because behaviour was changed on purpose, update the test and do not undo that change: write a line that starts "OUTDATED TEST:" and says why.`;

const marked = (word: string) => new RegExp(String.raw`^[\s>*_#\`-]*(?:${word})[*_\`]*:[*_\`]*\s*(\S[\s\S]*)`, "im");
const STUCK = marked("STUCK");
const OUTDATED = marked("OUTDATED[ _]TESTS?");

// Models often say these things in words of their own.
const GIVES_UP = /\b(cannot|can['’]t|unable to|impossible|no honest|contradict\w*)\b|\?\s*$/i;
const CALLS_OUTDATED =
  /\b(tests?|assertions?|expectations?)\b[^\n]{0,80}\b(out[ -]of[ -]date|outdated|stale|obsolete)\b|\b(out-of-date|outdated|stale|obsolete) (tests?|assertions?|expectations?)\b/i;

export const saysStuck = (answer: string) => STUCK.test(answer);

/** What an agent's last answer says of its work. Either claim only brings in a person, so neither is worth faking. */
export function claimIn(answer: string, { isEmptyHanded }: { isEmptyHanded: boolean }): AgentClaim | undefined {
  const reason = STUCK.exec(answer)?.[1];
  if (reason) return { kind: "stuck", text: reason.trim() };
  const isOutdated = OUTDATED.test(answer) || CALLS_OUTDATED.test(answer);
  if (isEmptyHanded) return isOutdated || GIVES_UP.test(answer) ? { kind: "stuck", text: answer.trim() } : undefined;
  return isOutdated ? { kind: "outdated_test", text: (OUTDATED.exec(answer)?.[1] ?? answer).trim() } : undefined;
}

import { Problem } from "#shared/base/problem.js";
import type { ProgramResult } from "#shared/base/program.js";
import { type Remote, rejectionIn, remoteProblem, remoteWords, withoutSecretOf } from "./remote.js";

/** What a remote may have against a push, by the words that it uses. The first that fits counts. */
const RULES = {
  content: {
    sign: /\b(secrets?|credentials?|file size|too large|exceeds|update workflow)\b/i,
    remedy: "",
  },
  sign_off: {
    sign: /sign(ed)?[ -]?off|\bDCO\b|certificate of origin/i,
    remedy: "Set `sign_off = true` under the repo's `offers`.",
  },
  signature: {
    sign: /signature|\b(un)?signed\b|unverified commit|\bGPG\b/i,
    remedy: "Set `sign = true` under the repo's `offers`, with a `signing_key` that the remote knows.",
  },
  branch: {
    sign: /cannot create|refname conflict|branch name|creat\w+ (being |is )?restricted/i,
    remedy: "Set another `branch_prefix` under the repo's `offers`, or change the remote's rules.",
  },
  force: { sign: /non-fast-forward|force[ -]?push/i, remedy: "" },
  conventional: { sign: /conventional|commitlint|type-empty|\bfeat\b/i, remedy: "" },
  author: { sign: /\b(author|committer|e-?mail)\b/i, remedy: "Set `author` under the repo's `offers`." },
  protection: {
    sign: /protected/i,
    remedy: "Let this user push to Nightkeep's branches, or set another `branch_prefix`.",
  },
};
export type RefusalRule = keyof typeof RULES;

export const remedyFor = (rule: RefusalRule) => RULES[rule].remedy;

const MAY_PASS =
  /\b(today|for now|right now|later|temporar\w+|frozen|freeze|maintenance|unavailable|overloaded|internal [a-z ]{0,20}error|timed? ?out|rate limit|quota|no space|unpack\w*|unable to (write|create|migrate)|but expected)\b/i;

const GITS_OWN_WORDS = /^error: hook declined to update .*/gm;

/** The remote has a rule against this push, and would refuse it again. */
export class Refusal extends Problem {
  constructor(
    cause: string,
    readonly rule: RefusalRule | undefined,
  ) {
    super(cause, rule && remedyFor(rule));
  }
}

/** A hook that gives no reason may itself have failed, so that counts as a fault which may pass. */
export function pushProblem(remote: Remote, result: ProgramResult): Problem {
  const [words, rejection] = [remoteWords(result), rejectionIn(result)];
  const said = `${words}\n${rejection}`.trim();
  const rule = (Object.keys(RULES) as RefusalRule[]).find((each) => RULES[each].sign.test(said));
  const hasReason = words.replace(GITS_OWN_WORDS, "").trim() !== "";
  if (!rejection || !(hasReason || rule) || MAY_PASS.test(said)) return remoteProblem(remote, "push to", result);
  return new Refusal(withoutSecretOf(remote, `The remote of "${remote.name}" refuses the push:\n${said}\n`), rule);
}

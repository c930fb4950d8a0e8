import type { FileChange } from "#shared/domain/change.js";

const FORMATS: [kind: string, pattern: RegExp][] = [
  [
    "a private key",
    /-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----(?:[\s"'+,]|\\[rn]|[\w-]+: [\w,-]+\n){0,40}[\w+/]{40,100}/g,
  ],
  ["an AWS access key", /\b(AKIA|ASIA)[A-Z2-7]{16}\b/g],
  ["a GitHub token", /\b(gh[pousr]_[A-Za-z0-9]{36}|github_pat_\w{60,255})/g],
  ["a GitLab token", /\bglpat-[\w-]{20,255}/g],
  ["an npm token", /\bnpm_[A-Za-z0-9]{36}\b/g],
  ["a PyPI token", /\bpypi-AgE[\w-]{50,255}/g],
  ["a Slack token", /\bxox[abprs]-\d{8,20}-[\w-]{10,255}|hooks\.slack\.com\/services\/T\w{8,12}\/B\w{8,12}\/\w{24}/g],
  ["a Stripe key", /\b[sr]k_live_[A-Za-z0-9]{20,255}/g],
  ["a Google API key", /\bAIza[\w-]{35}\b/g],
  ["a Hugging Face token", /\bhf_[A-Za-z0-9]{34}\b/g],
  ["a model provider's key", /(?<![\w-])sk-(?=[\w-]{0,255}[A-Z\d]{2})[\w-]{32,255}/g],
  [
    "a password in a URL",
    /:\/\/[\w.-]{1,64}:(?=[^\s@]{0,64}\d)[\w%!*+=.~-]{12,128}@(?!localhost|127\.)[\w-]{1,63}\.\w/g,
  ],
];

const ASSIGNED = /(?:secret|token|passw(?:or)?d|api_?key|access_?key)\w{0,20}["']? ?[:=] ?["']?([\w+/=-]{24,200})/gi;
const PLACEHOLDER = /example|dummy|fake|placeholder|redacted|changeme|your[_-]|(.)\1{7}/i;

/** Where a change adds a credential, without the credential: evidence is stored and shown. */
export function findSecrets(changes: FileChange[], isTest: (path: string) => boolean): string[] {
  // Moving a line that the repo already had publishes nothing.
  const removed = changes.flatMap(({ hunks }) => hunks.flatMap((hunk) => hunk.removed)).join("\n");
  const isNew = (value: string) => !PLACEHOLDER.test(value) && !removed.includes(value);
  return changes.flatMap(({ path, hunks }) =>
    hunks.flatMap(({ added, newStart }) => {
      const text = added.join("\n");
      const at = (index: number) => `${path}:${newStart + text.slice(0, index).split("\n").length - 1}`;
      const known = FORMATS.flatMap(([kind, pattern]) => {
        const match = [...text.matchAll(pattern)].find(([value]) => isNew(value));
        return match ? [`${at(match.index)} holds what looks like ${kind}.`] : [];
      });
      // Tests are full of made-up passwords, so only the known formats count there.
      if (known.length > 0 || isTest(path)) return known;
      const match = [...text.matchAll(ASSIGNED)].find(([, value = ""]) => looksRandom(value) && isNew(value));
      return match ? [`${at(match.index)} holds what looks like a password or key.`] : [];
    }),
  );
}

/** Random text switches between capitals, small letters and digits far more often than a name does. */
function looksRandom(value: string): boolean {
  const runs = value.match(/[a-z]+|[A-Z]+|\d+/g)?.length ?? 0;
  return /\d/.test(value) && /[a-z]/.test(value) && /[A-Z]/.test(value) && runs > value.length * 0.45;
}

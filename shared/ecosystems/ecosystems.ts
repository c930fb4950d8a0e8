import { SHELL } from "./common.js";
import type { Ecosystem, Language } from "./ecosystem.js";
import * as list from "./list.js";

const USUAL_RANK = 50;

export const ECOSYSTEMS: Ecosystem[] = Object.values<Ecosystem>(list).sort(
  (a, b) => (a.rank ?? USUAL_RANK) - (b.rank ?? USUAL_RANK),
);
export const RUNNERS = ECOSYSTEMS.flatMap(({ runners = [] }) => runners);
export const LANGUAGES = ECOSYSTEMS.flatMap(({ languages = [] }) => languages);
export const TOOLCHAINS = ECOSYSTEMS.flatMap(({ toolchain }) => toolchain ?? []);

export function wordsIn(...lists: (string | undefined)[]): string[] {
  return lists.flatMap((list) => list?.match(/\S+/g) ?? []);
}

/** One of the lists that are written as text, over all of its owners. */
export function allOf<Key extends string>(owners: Partial<Record<NoInfer<Key>, string>>[], key: Key): string[] {
  return wordsIn(...owners.map((owner) => owner[key]));
}

const BY_EXTENSION = new Map(
  LANGUAGES.toReversed().flatMap((language) => wordsIn(language.extensions).map((each) => [each, language])),
);

export function languageOf(path: string, text = ""): Language | undefined {
  const byName = BY_EXTENSION.get(/\.(\w+)$/.exec(path)?.[1] ?? "");
  if (byName || !text.startsWith("#!")) return byName;
  const firstLine = text.slice(0, 100).split("\n")[0] ?? "";
  return LANGUAGES.find(({ shebang }) => shebang?.test(firstLine)) ?? SHELL;
}

const NOT_FOUND = /^.*: (command )?(not found|No such file or directory|Permission denied)$/m;

/** The line of output which shows that a command failed because it could not start, if there is one. */
export function missingCommand(exitCode: number | null, output: string): string | undefined {
  const launchers = ECOSYSTEMS.flatMap(({ nothingToLaunch = [] }) => nothingToLaunch);
  const patterns = exitCode === 127 || exitCode === 126 ? [NOT_FOUND, ...launchers] : launchers;
  const line = patterns.map((pattern) => pattern.exec(output)?.[0]).find(Boolean);
  return line && (NOT_FOUND.exec(output)?.[0] ?? line);
}

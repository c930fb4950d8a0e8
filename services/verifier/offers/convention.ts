// How a repo words its commits, as its history shows.

export interface Habits {
  /** The subjects of its latest commits, newest first. */
  latest: string[];
  /** The same for the commits to the files that the offer changes. */
  nearby: string[];
  /** Its linter's config or its remote asks for Conventional Commits, whatever the history says. */
  mustBeConventional: boolean;
}

export interface Wording {
  /** What changed, with no prefix. */
  text: string;
  /** As Conventional Commits name it. */
  type: string;
}

export const CONVENTIONAL =
  /^(feat|fix|docs|style|refactor|perf|test|build|ci|chore|revert)(?:\(([^()]+)\))?!?: +(.+)/i;
const EMOJI: Record<string, [string, string]> = {
  fix: ["🐛", ":bug:"],
  feat: ["✨", ":sparkles:"],
  docs: ["📝", ":memo:"],
  test: ["✅", ":white_check_mark:"],
  style: ["🎨", ":art:"],
  revert: ["⏪️", ":rewind:"],
  build: ["⬆️", ":arrow_up:"],
};

interface Style {
  /** Its last group is the text. The one before, if any, names a part of the repo. */
  pattern: RegExp;
  prefix(type: string, area: string | undefined): string;
}

const conventional: Style = { pattern: CONVENTIONAL, prefix: (type, area) => `${type}${area ? `(${area})` : ""}: ` };
const STYLES: Style[] = [
  conventional,
  { pattern: /^\p{Extended_Pictographic}\uFE0F? *(.+)/u, prefix: (type) => `${EMOJI[type]?.[0] ?? "♻️"} ` },
  { pattern: /^:\w+: +(.+)/, prefix: (type) => `${EMOJI[type]?.[1] ?? ":recycle:"} ` },
  { pattern: /^\[([^\]]+)\] +(.+)/, prefix: (_type, label) => (label ? `[${label}] ` : "") },
  { pattern: /^([\w./,-]+): +(.+)/, prefix: (_type, label) => (label ? `${label}: ` : "") },
];

/** Labels that tell a kind of change, and not a part of the repo. The words are tried in order. */
const KINDS: Record<string, string[]> = {
  fix: ["fix", "bug", "bugfix"],
  feat: ["feat", "feature", "new", "enh", "add"],
  docs: ["docs", "doc"],
  test: ["test", "tests", "tst"],
  build: ["deps", "dev deps", "bld", "build"],
  chore: ["chore", "maint", "mnt", "meta", "refactor"],
};
const isKind = (label: string) => Object.values(KINDS).flat().includes(label.toLowerCase());
/** A ticket's number cannot be made up. */
const isTicket = (label: string) => /^([A-Z]+-|#|gh-)?\d+$/.test(label);

function commonest(labels: string[]): string | undefined {
  const count = (label: string) => labels.filter((each) => each === label).length;
  return labels.toSorted((a, b) => count(b) - count(a))[0];
}

const isUsual = <T>(items: T[], holds: (item: T) => boolean) => 2 * items.filter(holds).length > items.length;

function labelsIn(subjects: string[], { pattern }: Style): string[] {
  return subjects.flatMap((subject) => {
    const [, ...groups] = pattern.exec(subject) ?? [];
    return groups.at(-2) ?? [];
  });
}

function labelOf(style: Style, type: string, { latest, nearby }: Habits): string | undefined {
  const labels = labelsIn(latest, style).filter((label) => !isTicket(label));
  if (2 * labels.length <= latest.length) return undefined;
  if (style === conventional || !isUsual(labels, isKind))
    return commonest(
      labelsIn(nearby, style).filter((label) => !isTicket(label) && (style === conventional || !isKind(label))),
    );
  const words = KINDS[type] ?? KINDS.chore ?? [];
  return words.flatMap((word) => labels.find((label) => label.toLowerCase() === word) ?? [])[0];
}

/** Releases, and what git or a forge has worded, show no habit. */
const isWordedByHand = (subject: string) =>
  !/^(v?\d+\.\d+|Revert "|Merge |Initial commit$|(fixup|squash)! )/.test(subject);

export function inConvention({ text, type }: Wording, given: Habits): string {
  const habits = { ...given, latest: given.latest.filter(isWordedByHand) };
  const { latest, mustBeConventional } = habits;
  const usual = STYLES.find(({ pattern }) => isUsual(latest, (subject) => pattern.test(subject)));
  const style = mustBeConventional ? conventional : usual;
  const texts = style
    ? latest.flatMap((subject) => style.pattern.exec(subject)?.at(-1) ?? [])
    : latest.filter((subject) => !STYLES.some(({ pattern }) => pattern.test(subject)));
  // commitlint refuses a capital after the type.
  const isLowerCase =
    style === conventional
      ? !isUsual(texts, (each) => /^\p{Lu}/u.test(each))
      : isUsual(texts, (each) => /^\p{Ll}/u.test(each));
  // A first word such as "parseInt" or "README" keeps its spelling.
  const cased = text.replace(/^\p{L}(?=\p{Ll}*(?:[ ,:]|$))/u, (first) =>
    isLowerCase ? first.toLowerCase() : first.toUpperCase(),
  );
  const stop = isUsual(texts, (each) => each.endsWith(".")) ? "." : "";
  return `${style?.prefix(type, labelOf(style, type, habits)) ?? ""}${cased}${stop}`;
}

// A title that says what changed. It costs no model request: the agent's summary begins with one.
import { basename } from "node:path";
import { attemptSteps, editsByAgent } from "#shared/domain/task/steps.js";
import { currentRevision, type Task } from "#shared/domain/task/task.js";
import { isTestByDefault } from "#shared/ecosystems/files.js";
import { inertLine } from "#shared/forge/inert-text.js";
import { listFilesIn, readFileAt } from "#shared/git/files.js";
import { latestCommits } from "#shared/git/history.js";
import type { GitStore } from "#shared/git/local.js";
import { CONVENTIONAL, type Habits, inConvention, type Wording } from "./convention.js";

const MAX_TITLE_CHARS = 72;
const MAX_AGENTS_CHARS = 100;
const COMMITS_READ = 50;
const MAX_PATHS = 20;

/** Until an agent has given one, a fix's summary is the verifier's own diagnosis. */
function agentsSummary(task: Task): string {
  const isDiagnosis = task.fix !== null && task.summary?.startsWith(`The check ${task.fix.check} is red on `);
  return editsByAgent(attemptSteps(task)) && !isDiagnosis ? (task.summary?.trim() ?? "") : "";
}

/** Words about the work, the checks or a cap, which do not say what changed. */
const SAYS_NOTHING =
  /^(all |the )?(done|ok|okay|finished|complete|success|summary|here|stuck|outdated|now|perfect|great)\b|^(all |the )?(\d+ )?(tests?|checks?) (now |all )?(pass|is|are)|^(the agent|it) (reached|ended|was|made|changed|ran)|^fix(ed)? (it|the (failing )?(tests?|checks?|bug|issue))$|:$/i;

function agentsTitle(summary: string): string | undefined {
  const [line = ""] = summary.split("\n", 1);
  const bare = line.replace(/^[\s#>*_-]*(title:)?[\s*_]*|[\s*_]+$/gi, "").replace(/^I(['’]ve| have)? /, "");
  const [sentence = ""] =
    bare.length > MAX_TITLE_CHARS || SAYS_NOTHING.test(bare) ? bare.split(/(?<=\w\w)[.!] +(?=\p{Lu})/u) : [bare];
  const text = sentence.replace(/[.!]+$/, "");
  const hasWords = /\s|\P{ASCII}{4}/u.test(text);
  return hasWords && text.length <= MAX_AGENTS_CHARS && !SAYS_NOTHING.test(text) ? text : undefined;
}

/** The summary without its first line, where that line has become the title and more follows. */
export function agentsAccount(task: Task): string {
  const summary = agentsSummary(task);
  const [line = "", ...rest] = summary.split("\n");
  const isTitle = line.length <= MAX_TITLE_CHARS && agentsTitle(summary) === line;
  return (isTitle && rest.join("\n").trim()) || summary;
}

/** Where the agent gave none, the title is made of what Nightkeep knows. */
function ownTitle(task: Task, paths: string[]): string {
  const sources = paths.filter((path) => !isTestByDefault(path));
  const [first = "", second, ...more] = (sources.length > 0 ? sources : paths).map((path) => basename(path));
  const files = second ? `${first} and ${more.length > 0 ? `${more.length + 1} more files` : second}` : first;
  const cause = currentRevision(task)?.cause;
  if (task.fix?.command) return `Apply the ${task.fix.check} check's fixes to ${files}`;
  if (cause)
    return {
      ci: `Fix CI in ${files}`,
      conflict: `Resolve conflicts in ${files}`,
      review: `Address review in ${files}`,
      owner: `Revise ${files}`,
    }[cause];
  if (!task.fix) return task.goal.trim().split("\n", 1).join().replace(/\.$/, "");
  const breaking = / broke in commit \w+ (".*") by /.exec(task.fix.breakage ?? "")?.[1];
  return breaking ? `Fix ${files} after ${breaking}` : `Fix ${files} for the ${task.fix.check} check`;
}

function typeOf(task: Task, text: string, paths: string[]): string {
  if (task.fix?.command) return "style";
  if (paths.every((path) => /\.(md|rst|adoc)$|^docs?\//.test(path))) return "docs";
  if (paths.every(isTestByDefault)) return "test";
  if (task.fix || task.bump || /^(fix|mend|correct|repair|handle|prevent|avoid|stop|guard|restore)/i.test(text))
    return "fix";
  if (/^(add|support|implement|allow|introduce|create)/i.test(text)) return "feat";
  return /^(refactor|rename|extract|move|simplify)/i.test(text) ? "refactor" : "chore";
}

function wordingOf(task: Task, paths: string[]): Wording {
  const said = agentsTitle(agentsSummary(task)) ?? ownTitle(task, paths);
  const [, type, , text = said] = CONVENTIONAL.exec(said) ?? [];
  return { text, type: type?.toLowerCase() ?? typeOf(task, text, paths) };
}

export function titleOf(task: Task, paths: string[], habits: Habits): string {
  const worded = inConvention(wordingOf(task, paths), habits);
  const isRevert = !task.revising && task.judgement?.warnings.some(({ label }) => label === "revert");
  // As a prefix, the word would say that what the title describes is being undone.
  const mark = isRevert && !/\brevert/i.test(worded) ? " (a revert)" : "";
  return (inertLine(worded, MAX_TITLE_CHARS - mark.length) || `Task ${task.id}`) + mark;
}

const IS_BOT = /\[bot\]|^(renovate|dependabot|nightkeep)\b/i;

export async function habitsOf(store: GitStore, head: string, paths: string[], isDemanded: boolean): Promise<Habits> {
  async function subjects(within: string[]): Promise<string[]> {
    const commits = await latestCommits(store, head, { paths: within, limit: COMMITS_READ });
    return commits.flatMap(({ author, subject, trailers }) =>
      IS_BOT.test(author) || trailers.some((each) => each.startsWith("Nightkeep-Task:")) ? [] : subject,
    );
  }
  const [latest, nearby, files] = await Promise.all([
    subjects([]),
    subjects(paths.slice(0, MAX_PATHS)),
    listFilesIn(store, head, ["."]),
  ]);
  const hasLinter =
    files.some((path) => /^(\.commitlintrc|commitlint\.config\.|\.cz\.(toml|json|yaml)$|cog\.toml$)/.test(path)) ||
    (files.includes("package.json") &&
      /@commitlint\/config-conventional/.test((await readFileAt(store, head, "package.json")) ?? ""));
  return { latest, nearby, mustBeConventional: isDemanded || hasLinter };
}

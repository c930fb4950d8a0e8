// One project's commands: its ecosystem's recipe, with CI's own commands in the place of the guessed ones.
import { posix } from "node:path";
import { plainWord } from "#shared/domain/command.js";
import { type Found, type Project, withoutFlags } from "#shared/ecosystems/recipe.js";
import type { FoundProject } from "./projects.js";
import { IN_ENVIRONMENT, isKnown, needsMore, placeOf, textBehind } from "./test-job.js";

/** More are mostly the same tests under other flags, or parts of what the usual command runs whole. */
const MAX_TEST_COMMANDS = 3;
const SHARD = /^--(shard|splits|group|partition)(=|$)/;

export function joined(parts: (Found | undefined)[]): Found | undefined {
  const present = parts.filter((part) => part !== undefined);
  const distinct = (texts: string[]) => [...new Set(texts)];
  if (present.length === 0) return undefined;
  return {
    run: distinct(present.map(({ run }) => run)).join(" && "),
    from: distinct(present.map(({ from }) => from)).join("; "),
  };
}

/** A list in braces, a process as a file, or a test in double brackets, outside quotes. */
const BASH_ONLY = /(?<!\$)\{[^\s{}]*,[^\s{}]*\}|<\(|\[\[ /;

/** CI runs a step with bash, and so a script of it that names no shell. Nightkeep's commands run with sh. */
async function asInBash(run: string, { has, read }: Project): Promise<string> {
  if (BASH_ONLY.test(run.replace(/'[^']*'|"[^"]*"/g, ""))) return `bash -c ${plainWord(run)}`;
  const script = /^(?:\.\/|(?=\S+\/))(\S+)/.exec(run)?.[1];
  return script && has(script) && !(await read(script)).startsWith("#!") ? `bash ${run}` : run;
}

async function testsInCi({ project, ecosystem, recipe, inCi }: FoundProject): Promise<Found[]> {
  const taken = new Map<string, Found>();
  for (const { run: whole, from } of inCi ? [inCi, ...inCi.others].flatMap(({ tests }) => tests) : []) {
    const run = /--(shard|splits|partition)\b/.test(whole)
      ? withoutFlags(whole, SHARD, /^--(shard|splits|group|partition)$/).replace(/ --$/, "")
      : whole;
    const isUsual = ecosystem?.ci?.tests.test(run);
    const plain = recipe.prefix ? run.replace(IN_ENVIRONMENT, "") : run;
    const canRun = async () => !/^(just|task) /.test(run) && !needsMore(`${plain} ${await textBehind(run, project)}`);
    // With CMake, `make test` is CTest in the build folder.
    const isOwn = !isUsual && (!recipe.test || (recipe.kind !== "cmake" && (await canRun())));
    const kept = isOwn ? plain : isUsual ? recipe.adopt?.(run) : undefined;
    if (kept) taken.set(kept, { run: (isOwn ? (recipe.prefix ?? "") : "") + (await asInBash(kept, project)), from });
  }
  // Scripts of other names run other tests, which no one command may cover.
  return taken.size <= MAX_TEST_COMMANDS || !recipe.test || recipe.kind === "node" ? [...taken.values()] : [];
}

/** Its commands run in its own folder, and `from` names files from the repo's root. */
export async function commandsOf(found: FoundProject, hasServices: boolean) {
  const { folder, project, recipe, inCi } = found;
  const prefix = recipe.prefix ?? "";
  const source = (from: string) => (from.includes(", job ") ? from : posix.join(folder, from));
  const own = (line: Found | string | undefined): Found | undefined =>
    typeof line === "string"
      ? { run: line, from: source(recipe.manifest) }
      : line && { ...line, from: source(line.from) };

  const steps: Record<"setup" | "compile" | "test", Found[]> = { setup: [], compile: [], test: [] };
  const commands = inCi?.job.commands ?? [];
  const before = inCi?.tests[0] ? commands.slice(0, commands.indexOf(inCi.tests[0])) : [];
  for (const command of before.filter((each) => isKnown(each) && each.folder === folder)) {
    const place = await placeOf(command, project);
    const run = prefix + (await asInBash(command.run.replace(IN_ENVIRONMENT, ""), project));
    const isLeftOut =
      (place === "test" && !hasServices && /^(psql|create)/.test(command.run)) ||
      (place === "compile" && recipe.kind === "cmake");
    if (place && !isLeftOut) steps[place].push({ run, from: command.from });
  }
  const adopted = await testsInCi(found);
  const tests = adopted.length > 0 ? adopted : [own(recipe.test)].filter((each) => each !== undefined);
  // The environment needs entering only once.
  const once = (line: Found | undefined) =>
    line && prefix ? { ...line, run: line.run.replaceAll(` && ${prefix}`, " && ") } : line;
  const preparing = joined(steps.test);
  const testOne = own(recipe.testOne);
  return {
    setup: once(joined([own(recipe.setup), ...steps.setup])),
    compile: once(joined(steps.compile)) ?? own(recipe.compile),
    test: tests.length > 0 ? once(joined([preparing, ...tests])) : undefined,
    testOne: testOne && once(joined([preparing, testOne])),
    checks: Object.entries(recipe.checks ?? {}).flatMap(([name, check]) =>
      check ? [{ name, ...check, from: source(check.from) }] : [],
    ),
    inFolder: (run: string) => (folder === "." ? run : `cd ${plainWord(folder.replace(/^-/, "./-"))} && ${run}`),
  };
}

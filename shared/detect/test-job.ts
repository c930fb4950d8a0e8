// Which job of CI tests a folder, and what else it does on the way.
import { posix } from "node:path";
import { ECOSYSTEMS } from "#shared/ecosystems/ecosystems.js";
import { firstOf, type Project, wordsOf } from "#shared/ecosystems/recipe.js";
import { type CiCommand, type CiJob, UNKNOWN } from "./ci-job.js";
import { kindOf } from "./services.js";

const word = (words: string) => new RegExp(`(?<![a-z])(${words.split(/\s+/).join("|")})(?![a-z])`, "gi");
const SPECIAL =
  word(`e2e browsers? playwright cypress nightly beta miri fuzz\\w* bench\\w* release publish deploy docker cross wasm\\w*
  msrv min\\w* lowest oldest pypy\\w* sanitiz\\w+ [atm]san valgrind downstream examples? docs? lint\\w* experimental android ios arm\\w* i686 x86 32 bun deno
  no[_-]std no-default-features 3\\.\\d+t`);
const LESS_USUAL = word("coverage codecov integration race sonar\\w*");

export const isKnown = ({ run, folder }: CiCommand) => !`${run}${folder}`.includes(UNKNOWN);

function scoreOf({ traits, isRoutine, services }: CiJob): number {
  const count = (pattern: RegExp) => Math.min(2, traits.match(pattern)?.length ?? 0);
  const served = services.filter(kindOf).length;
  const merits =
    8 * Number(isRoutine) + Number(/test|unit/i.test(traits)) + Number(/stable/.test(traits)) + 3 * Number(served > 0);
  return merits - 4 * count(SPECIAL) - Math.min(1, count(LESS_USUAL)) * 2 - 4 * Number(served < services.length);
}

const TESTS_NOTHING =
  / (--?(version|help|list\w*|collect-?only|co|changed\w*|onlyChanged|findRelatedTests|dry-run|show-only)|-N)\b/;

export interface TestJob {
  job: CiJob;
  tests: CiCommand[];
  /** Usual jobs that run other tests, as when CI splits them over jobs or a matrix. */
  others: Omit<TestJob, "others">[];
}

/** The most usual job that runs such a command. One that is special in every way is no guide. */
export function findTestJob(jobs: CiJob[], isTest: (command: CiCommand) => boolean): TestJob | undefined {
  const [best, ...rest] = jobs
    .map((job) => ({
      job,
      tests: job.commands.filter((each) => isKnown(each) && isTest(each) && !TESTS_NOTHING.test(each.run)),
      score: scoreOf(job),
    }))
    .filter(({ tests, score }) => tests.length > 0 && score >= 0)
    .sort((a, b) => b.score - a.score);
  if (!best) return undefined;
  const seen = new Set(best.tests.map(({ run }) => run));
  const isNew = ({ run }: CiCommand) => !seen.has(run) && seen.add(run);
  const isUsual = ({ isRoutine, traits, services }: CiJob) =>
    isRoutine && !traits.match(SPECIAL) && services.every(kindOf) && (services.length > 0 || !traits.match(LESS_USUAL));
  const others = rest.filter(({ job }) => isUsual(job)).map(({ job, tests }) => ({ job, tests: tests.filter(isNew) }));
  return { ...best, others: others.filter(({ tests }) => tests.length > 0) };
}

/** Its own job first. Of a matrix only one, since its combinations install other versions of the same things. */
export function jobsOf(inCi: TestJob | undefined): CiJob[] {
  const all = inCi ? [inCi, ...inCi.others].map(({ job }) => job) : [];
  return all.filter(({ from }, index) => all.findIndex((each) => each.from === from) === index);
}

/** Where the tests run inside another repo's action, only the name shows the job. */
export function findJobByName(jobs: CiJob[]): CiJob | undefined {
  const named = jobs.filter((job) => /test/i.test(job.traits) && scoreOf(job) >= 0);
  return named.sort((a, b) => scoreOf(b) - scoreOf(a))[0];
}

/** The project's environment is entered anyway. */
export const IN_ENVIRONMENT = /^(uv|poetry|pipenv|pdm) run /;
const SCRIPT = /^(?:\w+ run )?(?:(?:ba)?sh |python3? |node |ruby |php |perl )?(?:\.\/)?([\w./-]+)/;
const OWN_TEST = /^(make|just|task)( \S+)* ([\w-]*tests?(-(all|ci|unit|race))?|check|ci|unit)( |$)/;

/** A target or a script of the repo's own that runs tests. */
export function isOwnTest({ run, step }: CiCommand, { has }: Project): boolean {
  const path = SCRIPT.exec(run)?.[1] ?? "";
  return (
    OWN_TEST.test(run) ||
    (has(path) &&
      /(?<![a-z])(run_?)?(tests?|check|ci|specs?)(?![a-z])/i.test(`${posix.basename(path)} ${step}`) &&
      !/install|setup|lint|format|upload|cov|prepare/i.test(path))
  );
}

/** For a project of no known kind: any program that is told to test. */
export function mayBeTest({ run }: CiCommand): boolean {
  return (
    !/^(sudo|echo|test|\[|cp|mv|mkdir|rm|ls|cat|git|docker|curl|wget|apt|chmod)\b/.test(run) &&
    /^(prove|bats|busted)\b|^\S+( \S+)? (test|check)( |$)/.test(run)
  );
}

/** The text that a command of the repo's own would run: a script, or a target with all that it depends on. */
export async function textBehind(run: string, project: Project): Promise<string> {
  const file = /^make\b/.test(run) && firstOf(project, "GNUmakefile", "makefile", "Makefile");
  if (!file) return project.read(SCRIPT.exec(run)?.[1] ?? "");
  const rules = (await project.read(file)).replace(/\\\r?\n/g, " ").split(/^(?=[^\s#])/m);
  const names = new Set(wordsOf(run).slice(1));
  const texts = new Set<string>();
  for (const name of names) {
    for (const rule of rules.filter((each) =>
      each
        .split(/[:?+]?=|:/, 1)
        .join()
        .split(/\s+/)
        .includes(name),
    )) {
      texts.add(rule.replace(/#.*/g, ""));
      const prerequisites = /^[^=\n]*:(?!=)([^#\n]*)/.exec(rule)?.[1]?.split(/\s+/) ?? [];
      const called = [...rule.matchAll(/(?:make|MAKE[)}]) +([\w-]+)|\$[({](\w+)[)}]/g)].map(
        ([, target, variable]) => target ?? variable ?? "",
      );
      for (const each of [...prerequisites, ...called].filter(Boolean)) names.add(each);
    }
  }
  return [...texts].join("\n");
}

const NEEDS_ROOT = /\b(sudo|apt(-get)?|brew|docker|podman|yum|dnf|apk)\b/;
const DOWNLOADS = /\b(curl|wget|install|download|git (clone|submodule)|go get|go run \S+@|npm ci|prisma generate)\b/;
const LAUNCHERS =
  /\b(uvx?|poetry|pdm|pipenv|tox|nox|hatch|venv|gotestsum|ginkgo|nextest|golangci|staticcheck|goveralls|codecov|coveralls|pre-commit|valgrind)\b/i;
const FILLS_DATABASE =
  /^(psql|createdb|createuser)\b|\b(migrate|migrations?|alembic upgrade|db[: ](push|create|setup|migrate|seed|schema:load))\b/;
const BUILDS =
  /^(\.\/(configure|autogen\.sh|bootstrap)|autoreconf|meson (setup|compile)|ninja|go generate|make( -j\S*| all| build| generate)*$)|^(npm|pnpm|yarn|bun)( run)? (pre)?(build|compile|generate|codegen)\S*$|setup\.py build_ext/;

/** Whether it asks for more than a sandbox has, with the project set up. */
export const needsMore = (text: string) => [NEEDS_ROOT, DOWNLOADS, LAUNCHERS].some((sign) => sign.test(text));

/** Where a command that CI runs before the tests belongs. What is not known to be needed is left out. */
export async function placeOf({ run }: CiCommand, project: Project): Promise<"setup" | "compile" | "test" | undefined> {
  if (ECOSYSTEMS.some(({ ci }) => ci?.installs.test(run) || ci?.tests.test(run))) return undefined;
  const text = `${run}\n${await textBehind(run, project)}`;
  if (NEEDS_ROOT.test(text) || LAUNCHERS.test(text.replace(IN_ENVIRONMENT, ""))) return undefined;
  if (FILLS_DATABASE.test(run)) return "test";
  if (BUILDS.test(run)) return DOWNLOADS.test(text) && !run.startsWith("./") ? undefined : "compile";
  const copied = /^cp (?:-\w+ )?(?:\.\/)?([\w./-]+) [\w.][\w./-]*$/.exec(run)?.[1];
  if ((copied && project.has(copied)) || /^(npx|pnpm|yarn|pnpm exec) prisma generate/.test(run)) return "setup";
  const isOwn = project.has(SCRIPT.exec(run)?.[1] ?? "") || run.startsWith("make ");
  return isOwn && /setup|prepare|bootstrap|deps|fetch|download|generate/.test(run) ? "setup" : undefined;
}

/** They would set up CI's own machine, or make errors of a newer compiler's warnings. */
const CI_ONLY =
  /^(CI|PATH|HOME|OS|JOBS|PYTHON_GIL|CC|CXX|\w*FLAGS|\w*COLOU?RS?|\w*VERSION|\w*CACHE\w*|\w*_HOME|\w*_OPTS|\w*PROXY|GO(PATH|BIN|ARCH|OS|TOOLCHAIN|111MODULE)|PYTHON|NODE|JAVA|(CIBW|GITHUB|GH|GIT|RUNNER|ACTIONS|DOCKER|CARGO|RUSTUP|RUSTC|PIP|UV|POETRY|TOX|COVERAGE|COVERALLS|CODECOV|SONAR|NPM|BUNDLE|CMAKE|CTEST)\w*)$/i;

export function variablesOf({ env }: CiCommand): Record<string, string> {
  const isUsable = ([name, value]: [string, string]) =>
    /^[A-Za-z_]\w*$/.test(name) && !CI_ONLY.test(name) && !/[\0$]/.test(value) && value !== "";
  return Object.fromEntries(Object.entries(env).filter(isUsable));
}

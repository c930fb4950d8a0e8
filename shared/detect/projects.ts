// The projects of a repo: at its root and in its folders, each with the job of CI that tests it.
import { posix } from "node:path";
import { ifProblem } from "#shared/base/problem.js";
import type { Ecosystem } from "#shared/ecosystems/ecosystem.js";
import { ECOSYSTEMS } from "#shared/ecosystems/ecosystems.js";
import { isManifest } from "#shared/ecosystems/files.js";
import type { Project, ProjectFiles, Recipe } from "#shared/ecosystems/recipe.js";
import type { CiCommand, CiJob } from "./ci-job.js";
import { findTestJob, isKnown, isOwnTest, jobsOf, mayBeTest, type TestJob } from "./test-job.js";

export interface FoundProject {
  folder: string;
  project: Project;
  ecosystem?: Ecosystem | undefined;
  recipe: Recipe;
  inCi?: TestJob | undefined;
}

export interface Repo extends ProjectFiles {
  jobs: CiJob[];
  isInstalled(program: string): boolean;
}

const MAX_FOLDERS = 24;
const MAX_DEPTH = 2;
/** What lies in these serves the project, or shows how to use it. */
const ASIDE =
  /(^|\/)(\.|(examples?|samples?|demos?|docs?|website|site|tests?|e2e|fixtures|testdata|vendor|third[_-]party|extern(al)?|deps|node_modules|bench\w*|fuzz\w*|templates?|tools|scripts|contrib|hack|playground|_\w*)(\/|$))/i;

/** A build folder that is not committed counts as the folder above it. */
function isIn(repo: Repo, folder: string, command: CiCommand): boolean {
  const isBuildFolder =
    posix.dirname(command.folder) === folder &&
    /build/i.test(posix.basename(command.folder)) &&
    !repo.paths.some((path) => path.startsWith(`${command.folder}/`));
  return command.folder === folder || isBuildFolder;
}

function projectIn(repo: Repo, folder: string, testJob?: TestJob): Project {
  const prefix = folder === "." ? "" : `${folder}/`;
  const paths = repo.paths.filter((path) => path.startsWith(prefix)).map((path) => path.slice(prefix.length));
  const present = new Set(paths);
  const here = (jobs: CiJob[]) =>
    jobs.flatMap(({ commands }) => commands).filter((each) => isKnown(each) && isIn(repo, folder, each));
  return {
    paths,
    has: (path) => present.has(path),
    read: async (path) => (present.has(path) ? repo.read(prefix + path) : ""),
    testJob: here(jobsOf(testJob)),
    ci: here(repo.jobs),
    hasCi: repo.jobs.length > 0,
    isInstalled: repo.isInstalled,
  };
}

async function projectsIn(repo: Repo, folder: string): Promise<FoundProject[]> {
  const plain = projectIn(repo, folder);
  const jobFor = (isTest: (command: CiCommand) => boolean) =>
    findTestJob(repo.jobs, (each) => isIn(repo, folder, each) && isTest(each));
  const own = jobFor((each) => isOwnTest(each, plain));
  const found: FoundProject[] = [];
  for (const ecosystem of ECOSYSTEMS) {
    const { detect, ci } = ecosystem;
    if (!detect) continue;
    // The repo's own command is taken to test the first project that has tests.
    const inCi =
      (ci && jobFor(({ run }) => ci.tests.test(run))) ?? (found.some(({ recipe }) => recipe.test) ? undefined : own);
    const project = inCi ? projectIn(repo, folder, inCi) : plain;
    const recipe = await detect(
      project,
      found.map((each) => each.recipe),
    );
    const isOwnFor = inCi !== own || recipe?.test !== undefined;
    if (recipe) found.push({ folder, project, ecosystem, recipe, inCi: isOwnFor ? inCi : undefined });
  }
  if (found.some(({ recipe, inCi }) => recipe.test ?? inCi)) return found;
  const inCi = own ?? jobFor(mayBeTest);
  const [first = { folder, project: plain, recipe: { kind: "ci", manifest: inCi?.job.from ?? "" } }, ...rest] = found;
  return inCi ? [{ ...first, inCi }, ...rest] : found;
}

const hasTests = ({ recipe, inCi }: FoundProject) => recipe.test !== undefined || inCi !== undefined;

/** Those to set up and check, the main one first, and those with tests that are left out since CI leaves them out. */
export async function findProjects(repo: Repo): Promise<{ chosen: FoundProject[]; leftOut: FoundProject[] }> {
  const atRoot = await projectsIn(repo, ".");
  const named = new Set(repo.jobs.flatMap(({ commands }) => commands.map(({ folder }) => folder)));
  const folders = new Set(
    repo.paths
      .filter((path) => isManifest(path) || path.endsWith("/CMakeLists.txt"))
      .map((path) => posix.dirname(path)),
  );
  const isLikely = (folder: string) =>
    named.has(folder) || (folder.split("/").length <= MAX_DEPTH && !ASIDE.test(folder));
  const all = [...atRoot];
  for (const folder of [...folders]
    .filter((each) => each !== "." && isLikely(each))
    .sort()
    .slice(0, MAX_FOLDERS)) {
    const above = all.filter((each) => hasTests(each) && (each.folder === "." || folder.startsWith(`${each.folder}/`)));
    // A broken manifest down there is most likely a fixture.
    for (const each of await projectsIn(repo, folder).catch(ifProblem(() => []))) {
      const isMember = !each.recipe.standsAlone && above.some(({ ecosystem }) => ecosystem === each.ecosystem);
      const workspace = all.find(({ ecosystem, recipe }) => ecosystem === each.ecosystem && recipe.isWorkspace);
      if (workspace && !(each.inCi && each.recipe.kind === "node")) continue;
      // The workspace installs for its members.
      if (workspace) each.recipe = { ...each.recipe, setup: undefined, checks: {} };
      const isPart = above.length > 0 && /^(make|cmake)$/.test(each.recipe.kind);
      if (
        hasTests(each) &&
        (each.inCi ? !ASIDE.test(folder) || above.length === 0 : !isMember && !isPart && !ASIDE.test(folder))
      )
        all.push(each);
    }
  }
  const tested = all.filter(hasTests);
  const isCiTheGuide = atRoot.some(({ inCi }) => inCi);
  const chosen = tested.filter(({ inCi }) => inCi || !isCiTheGuide);
  const jobs = chosen.flatMap(({ inCi }) => inCi?.job ?? []);
  const isInstalledInCi = ({ ecosystem }: FoundProject) =>
    jobs.some(({ commands }) =>
      commands.some(({ folder, run }) => folder === "." && ecosystem?.ci?.installs.test(run)),
    );
  // One that is not tested may still build something for another's tests.
  const helpers = atRoot.filter((each) => !chosen.includes(each) && (jobs.length === 0 || isInstalledInCi(each)));
  const setUpOnly = helpers.map((each) => ({
    ...each,
    recipe: { ...each.recipe, compile: undefined, test: undefined, checks: {} },
  }));
  return {
    chosen: chosen.length > 0 ? [...chosen, ...setUpOnly] : atRoot,
    leftOut: tested.filter((each) => !chosen.includes(each)),
  };
}

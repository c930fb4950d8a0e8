// A repo's commands, from what it already says: its CI first, and then its manifests.
import { posix } from "node:path";
import { isOnPath } from "#shared/base/paths.js";
import type { Found, FoundCheck, ProjectFiles } from "#shared/ecosystems/recipe.js";
import { type CiJob, readYaml } from "./ci-job.js";
import { githubJobs, WORKFLOW } from "./github.js";
import { gitlabJobs, PIPELINE } from "./gitlab.js";
import { hostsOf } from "./hosts.js";
import { commandsOf, joined } from "./project-commands.js";
import { type FoundProject, findProjects } from "./projects.js";
import { entryOf, type ServiceEntry, withStartedServices } from "./services.js";
import { findJobByName, jobsOf, variablesOf } from "./test-job.js";

export interface Sourced<T> {
  value: T;
  from: string;
}

export interface Commands {
  setup?: Found | undefined;
  compile?: Found | undefined;
  test?: Found | undefined;
  testOne?: Found | undefined;
  /** Linters, and all checks of every project but the first. */
  checks: Record<string, FoundCheck>;
  setupHosts?: Sourced<string[]> | undefined;
  services?: Sourced<ServiceEntry[]> | undefined;
  cache?: Sourced<string[]> | undefined;
  env: Record<string, Sourced<string>>;
  /** What the owner should know or do. */
  notes: string[];
}

function gathered<T>(parts: Sourced<T>[]): Sourced<T[]> | undefined {
  const from = [...new Set(parts.map((part) => part.from))].join("; ");
  return parts.length > 0 ? { value: parts.map(({ value }) => value), from } : undefined;
}

const manifestOf = ({ folder, recipe }: FoundProject) => posix.join(folder, recipe.manifest);

function servicesOf(projects: FoundProject[], jobs: CiJob[]) {
  const byPort = new Map<number, Sourced<ServiceEntry>>();
  const notes = new Set<string>();
  const tested = projects.filter(({ inCi, recipe }) => inCi ?? recipe.test);
  for (const { from, services } of tested.flatMap(({ inCi }) => (inCi ? jobsOf(inCi) : (findJobByName(jobs) ?? [])))) {
    for (const service of services) {
      const found = entryOf(service);
      if (found && !byPort.has(found.port)) byPort.set(found.port, { value: found.entry, from });
      if (!found && service.image)
        notes.add(
          `CI starts ${service.name} for the tests. If they need it, add { command = "…", port = … } to \`services\`.`,
        );
    }
  }
  return { services: gathered([...byPort.values()]), notes };
}

/** The first project gives `compile` and `test`, and the checks of the others are named for their folder or kind. */
export async function detectCommands({ paths, read }: ProjectFiles, isInstalled = isOnPath): Promise<Commands> {
  // A byte-order mark would hide a file's first line.
  const clean = async (path: string) => (await read(path)).replace(/^\ufeff/, "").replaceAll("\r\n", "\n");
  const texts = new Map<string, Promise<string>>();
  function readOnce(path: string): Promise<string> {
    const text = texts.get(path) ?? clean(path);
    texts.set(path, text);
    return text;
  }
  const files = { paths, read: readOnce };
  const written = [...(await githubJobs(files)), ...(await gitlabJobs(files))];
  const jobs = await Promise.all(written.map((job) => withStartedServices(job, files)));
  const { chosen, leftOut } = await findProjects({ ...files, jobs, isInstalled });
  const { services, notes } = servicesOf(chosen, jobs);
  for (const [path, text] of texts) {
    const isInvalid = (path === PIPELINE || WORKFLOW.test(path)) && readYaml(await text) === undefined;
    if (isInvalid) notes.add(`${path} is not valid YAML, so nothing was taken from it.`);
  }
  const commands: Commands = { checks: {}, env: {}, services, notes: [] };
  const setups: Found[] = [];
  const labels = new Set<string>();

  for (const [index, found] of chosen.entries()) {
    const { folder, recipe, inCi } = found;
    const { setup, compile, test, testOne, checks, inFolder } = await commandsOf(found, services !== undefined);
    const placed = <Line extends Found>(line: Line) => ({ ...line, run: inFolder(line.run) });
    const place = folder === "." ? recipe.kind : folder.replace(/[^\w]+/g, "-").slice(-60);
    const label = index === 0 ? "" : `${labels.has(place) ? `${place}-${recipe.kind}` : place}-`;
    labels.add(place);
    if (setup) setups.push(folder === "." ? setup : { ...setup, run: `(${inFolder(setup.run)})` });
    if (index === 0)
      Object.assign(commands, {
        compile: compile && placed(compile),
        test: test && placed(test),
        testOne: testOne && placed(testOne),
      });
    else {
      // Each check has its own copy of the files, with only the first project built.
      const whole = test && joined([recipe.testsNeedBuild ? compile : undefined, test]);
      if (compile && !(whole && recipe.testsNeedBuild)) commands.checks[`${label}compile`] = placed(compile);
      if (whole) commands.checks[`${label}test`] = placed(whole);
    }
    for (const { name, ...check } of checks)
      commands.checks[label + name] = { ...placed(check), fix: check.fix && inFolder(check.fix) };

    for (const test of inCi
      ? [inCi, ...inCi.others.filter(({ job }) => job.from !== inCi.job.from)].flatMap(({ tests }) => tests.slice(0, 1))
      : [])
      for (const [name, value] of Object.entries(variablesOf(test))) commands.env[name] ??= { value, from: test.from };
    for (const [name, value] of Object.entries(recipe.env ?? {}))
      commands.env[name] ??= { value, from: manifestOf(found) };
    if (recipe.program && !isInstalled(recipe.program)) notes.add(`${recipe.program} is not on PATH. Install it.`);
  }
  for (const each of leftOut)
    notes.add(
      `${manifestOf(each)} is left out, since CI does not seem to test it. To check it, add it to \`setup\` and \`checks\`.`,
    );

  const caches = chosen.flatMap((each) =>
    (each.recipe.cache ?? []).map((name) => ({ value: posix.join(each.folder, name), from: manifestOf(each) })),
  );
  const hosts = [...(await hostsOf(chosen))].map(([value, from]) => ({ value, from }));
  const setupHosts =
    setups.length > 0
      ? { value: ["registries", ...hosts.map(({ value }) => value)], from: gathered(hosts)?.from ?? "" }
      : undefined;
  return { ...commands, setup: joined(setups), setupHosts, cache: gathered(caches), notes: [...notes] };
}

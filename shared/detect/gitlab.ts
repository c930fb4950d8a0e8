import { z } from "zod";
import type { ProjectFiles } from "#shared/ecosystems/recipe.js";
import { type CiJob, commandsIn, optionalText, readYaml, scalar, tableOf, withVariables } from "./ci-job.js";

export const PIPELINE = ".gitlab-ci.yml";
const MAX_INCLUDES = 30;
const MAX_NESTING = 10;
const REFERENCE = {
  tag: "!reference",
  collection: "seq",
  resolve: (path: { toJSON(): unknown }) => ({ reference: path.toJSON() }),
} as const;

const table = z.record(z.string(), z.unknown());
const listOf = <T>(item: z.ZodType<T>) =>
  z.preprocess((value) => [value ?? []].flat(MAX_NESTING), z.array(item).catch([]));
const variables = tableOf(z.union([scalar, z.object({ value: scalar }).transform(({ value }) => value)]));
const service = z.preprocess(
  (value) => (typeof value === "string" ? { name: value } : value),
  z.object({ name: scalar, alias: optionalText, variables }),
);
const jobSchema = z.object({
  ...{ script: listOf(scalar), before_script: listOf(scalar), services: listOf(service), variables },
  ...{ when: optionalText, allow_failure: optionalText, stage: optionalText, tags: listOf(scalar) },
  parallel: z
    .object({ matrix: z.array(tableOf(listOf(scalar))) })
    .optional()
    .catch(undefined),
});
const includesSchema = listOf(
  z.union([scalar, z.object({ local: optionalText }).transform(({ local }) => local ?? "")]),
);

type Table = z.infer<typeof table>;

async function readWithIncludes({ read }: ProjectFiles): Promise<Table> {
  const paths = new Set([PIPELINE]);
  let whole: Table = {};
  for (const path of paths) {
    const part = table.safeParse(readYaml(await read(path), [REFERENCE])).data ?? {};
    whole = { ...part, ...whole };
    for (const each of includesSchema.parse(part.include))
      if (each && paths.size < MAX_INCLUDES) paths.add(each.replace(/^\//, ""));
  }
  return whole;
}

/** With all that it inherits through `extends`. */
function extended(whole: Table, name: string, depth = 0): Table {
  const own = table.safeParse(whole[name]).data ?? {};
  const parents =
    depth < MAX_NESTING
      ? listOf(scalar)
          .parse(own.extends)
          .slice(0, 3)
          .map((each) => extended(whole, each, depth + 1))
      : [];
  const all = [...parents, own];
  return Object.assign({}, ...all, {
    variables: Object.assign({}, ...all.map((each) => variables.parse(each.variables))),
  });
}

function withReferences(whole: Table, lines: unknown, depth = 0): unknown[] {
  return [lines ?? []].flat(MAX_NESTING).flatMap((line) => {
    const [name, key] = z.object({ reference: z.array(z.string()) }).safeParse(line).data?.reference ?? [];
    if (!name || !key) return typeof line === "string" ? [line] : [];
    return depth < 3 ? withReferences(whole, extended(whole, name)[key], depth + 1) : [];
  });
}

export async function gitlabJobs(files: ProjectFiles): Promise<CiJob[]> {
  if (!files.paths.includes(PIPELINE)) return [];
  const whole = await readWithIncludes(files);
  const inherited = {
    before_script: whole.before_script,
    services: whole.services,
    ...table.safeParse(whole.default).data,
  };
  return Object.keys(whole).flatMap((name) => {
    const written: Table = { ...inherited, ...extended(whole, name) };
    const scripts = {
      script: withReferences(whole, written.script),
      before_script: withReferences(whole, written.before_script),
    };
    const job = jobSchema.parse({ ...written, ...scripts });
    if (name.startsWith(".") || job.script.length === 0 || /windows|macos/i.test(job.tags.join())) return [];

    const matrix = Object.entries(job.parallel?.matrix[0] ?? {}).map(([key, [first = ""]]) => [key, first]);
    const given: Record<string, string> = {
      ...variables.parse(whole.variables),
      ...job.variables,
      ...Object.fromEntries(matrix),
    };
    const env = Object.fromEntries(Object.entries(given).map(([key, value]) => [key, withVariables(value, given)]));
    const from = `${PIPELINE}, job ${name}`;
    // One shell runs all of it, so a `cd` lasts.
    const commands = commandsIn([...job.before_script, ...job.script].join("\n"), { from, folder: ".", step: "", env });
    const services = job.services.map((each) => {
      const image = withVariables(each.name, env);
      return {
        name: each.alias?.split(/[ ,]/)[0] ?? image.replace(/[:@].*/, "").replaceAll("/", "-"),
        image,
        env: { ...env, ...each.variables },
      };
    });
    const isRoutine = job.when !== "manual" && job.allow_failure !== "true";
    return [{ from, traits: `${name} ${job.stage ?? ""}`, isRoutine, commands, services }];
  });
}

// The workflows of GitHub Actions, whose syntax Gitea and Forgejo share.
import { data, Evaluator, Lexer, Parser } from "@actions/expressions";
import { z } from "zod";
import type { ProjectFiles } from "#shared/ecosystems/recipe.js";
import { type CiCommand, type CiJob, commandsIn, optionalText, readYaml, scalar, tableOf, UNKNOWN } from "./ci-job.js";
import { publishedPort, servicesOfAction } from "./services.js";

export const WORKFLOW = /^\.(github|gitea|forgejo)\/workflows\/[^/]+\.ya?ml$/;
const MAX_WORKFLOWS = 50;
const MAX_COMBINATIONS = 256;

const variables = tableOf(scalar);
const defaults = z
  .object({ run: z.object({ "working-directory": optionalText }) })
  .optional()
  .catch(undefined);
const inputs = tableOf(z.object({ default: z.unknown().optional() }));
const steps = z
  .array(
    z.object({
      ...{ name: optionalText, run: optionalText, uses: optionalText, if: optionalText, shell: optionalText },
      ...{ "working-directory": optionalText, env: variables, with: variables },
    }),
  )
  .catch([]);
const serviceSchema = z.object({ image: scalar, env: variables, ports: z.array(scalar).catch([]) });
const rows = z.array(z.record(z.string(), z.unknown())).catch([]);
const jobSchema = z.object({
  ...{
    name: optionalText,
    uses: optionalText,
    "runs-on": z.unknown().optional(),
    "continue-on-error": optionalText,
    defaults,
    env: variables,
    steps,
  },
  services: tableOf(serviceSchema),
  strategy: z
    .object({ matrix: z.object({ include: rows, exclude: rows }).catchall(z.unknown()) })
    .optional()
    .catch(undefined),
});
const workflowSchema = z.object({ on: z.unknown().optional(), env: variables, defaults, jobs: tableOf(jobSchema) });
const calledSchema = z.object({ workflow_call: z.object({ inputs }) });
const actionSchema = z.object({ inputs, runs: z.object({ steps }) });

type Job = z.infer<typeof jobSchema>;
type Step = Job["steps"][number];
type Contexts = Record<string, unknown>;

/** Nothing where it asks for what only a real run knows, such as a secret. */
function evaluate(expression: string, contexts: Contexts) {
  try {
    const tree = new Parser(new Lexer(expression).lex().tokens, Object.keys(contexts), []).parse();
    return new Evaluator(tree, JSON.parse(JSON.stringify(contexts), data.reviver)).evaluate();
  } catch {
    return undefined;
  }
}

function filled(text: string, contexts: Contexts): string {
  return text.replace(/\$\{\{(.*?)\}\}/gs, (_, expression: string) => {
    const inner = /job\.services\..*ports\W+(\d+)/.exec(expression)?.[1];
    const port = inner && String(publishedPort(JSON.stringify(contexts.ports).match(`\\d+:${inner}\\b`)?.[0]) ?? inner);
    const isOwn = !/\bgithub\.(?!workspace|event_name|sha\b)/.test(expression);
    return port ?? ((isOwn && evaluate(expression, contexts)) || undefined)?.coerceString() ?? UNKNOWN;
  });
}

function isSkipped({ if: condition, shell }: Step, contexts: Contexts): boolean {
  if (/^(pwsh|powershell|cmd|python|msys)/.test(shell ?? "") || /(?<!!)\b(failure|cancelled)\(\)/.test(condition ?? ""))
    return true;
  const expression = condition?.replace(/\$\{\{|\}\}/g, "").replace(/\b(always|success)\(\)|!cancelled\(\)/g, "true");
  return expression !== undefined && /^(false|0|)$/.test(evaluate(expression, contexts)?.coerceString() ?? "unknown");
}

function combinationsOf({ strategy }: Job): Contexts[] {
  const { include = [], exclude = [], ...axes } = strategy?.matrix ?? {};
  let all: Contexts[] = [{}];
  for (const [key, values] of Object.entries(axes)) {
    const options: unknown[] = Array.isArray(values) ? values : [UNKNOWN];
    all = all.flatMap((each) => options.map((value) => ({ ...each, [key]: value }))).slice(0, MAX_COMBINATIONS);
  }
  const fits = (row: Contexts, each: Contexts) =>
    Object.keys(row).every((key) => !(key in axes) || JSON.stringify(row[key]) === JSON.stringify(each[key]));
  const kept = Object.keys(axes).length > 0 ? all.filter((each) => !exclude.some((row) => fits(row, each))) : [];
  const widened = kept.map((each) => Object.assign({}, each, ...include.filter((row) => fits(row, each))));
  const found = [...widened, ...include.filter((row) => !kept.some((each) => fits(row, each)))];
  return found.length > 0 ? found : [{}];
}

/** The command that a well-known action stands for. */
function scriptOf({ run, uses = "", with: given }: Step): string | undefined {
  if (/^(actions-rs|clechasseur)\/(rs-)?cargo@/.test(uses)) return `cargo ${given.command} ${given.args ?? ""}`;
  if (/\/clippy-(check|action)@/.test(uses)) return `cargo clippy ${given.args ?? ""}`;
  if (/\/rustfmt(-check)?@/.test(uses)) return "cargo fmt --check";
  if (/\/ruff-action@/.test(uses)) return `ruff ${given.args ?? "check"} ${given.src ?? ""}`;
  if (/^psf\/black@/.test(uses)) return `black ${given.src ?? ""}`;
  if (/^gradle\/gradle-build-action@/.test(uses)) return given.arguments && `gradle ${given.arguments}`;
  return run ?? (/xvfb|retry/.test(uses) ? (given.run ?? given.command) : undefined);
}

const defaultsOf = (declared: z.infer<typeof inputs> = {}) =>
  Object.fromEntries(Object.entries(declared).map(([name, input]) => [name, input.default ?? null]));

export async function githubJobs(files: ProjectFiles): Promise<CiJob[]> {
  const actions = new Map<string, z.infer<typeof actionSchema> | undefined>();
  for (const path of files.paths.filter((each) => /^\.\w+\/.*\/action\.ya?ml$/.test(each)).slice(0, MAX_WORKFLOWS))
    actions.set(
      `./${path.replace(/\/action\.ya?ml$/, "")}`,
      actionSchema.safeParse(readYaml(await files.read(path))).data,
    );

  const jobs: CiJob[] = [];
  for (const path of files.paths
    .filter((each) => WORKFLOW.test(each))
    .sort()
    .slice(0, MAX_WORKFLOWS)) {
    const workflow = workflowSchema.safeParse(readYaml(await files.read(path))).data;
    if (!workflow) continue;
    for (const [id, job] of Object.entries(workflow.jobs))
      for (const matrix of combinationsOf(job)) jobs.push(...readJob({ path, id, workflow, job, matrix, actions }));
  }
  return jobs;
}

interface JobSource {
  path: string;
  id: string;
  workflow: z.infer<typeof workflowSchema>;
  job: Job;
  matrix: Contexts;
  /** The repo's own composite actions, by how a step names them. */
  actions: Map<string, z.infer<typeof actionSchema> | undefined>;
}

function readJob({ path, id, workflow, job, matrix, actions }: JobSource): CiJob[] {
  const env: Record<string, string> = {};
  const contexts: Contexts = {
    matrix,
    env,
    ports: Object.values(job.services).map(({ ports }) => ports),
    inputs: defaultsOf(calledSchema.safeParse(workflow.on).data?.workflow_call.inputs),
    runner: { os: "Linux", arch: "X64", temp: "/tmp" },
    github: { workspace: "/workspace", event_name: "pull_request", sha: "HEAD" },
  };
  const fillAll = (table: Record<string, string>, within = contexts) =>
    Object.fromEntries(Object.entries(table).map(([name, value]) => [name, filled(value, within)]));
  if (/windows|macos/i.test(filled(JSON.stringify(job["runs-on"] ?? ""), contexts))) return [];
  Object.assign(env, fillAll(workflow.env));
  Object.assign(env, fillAll(job.env));

  const from = `${path}, job ${id}`;
  const home = (job.defaults ?? workflow.defaults)?.run["working-directory"] ?? ".";
  const traits = [
    path.replace(/.*\//, ""),
    id,
    filled(job.name ?? "", contexts),
    JSON.stringify(Object.values(matrix)),
  ];
  const started = servicesOfAction(job.uses ?? "", {});
  function commandsOf(step: Step, within: Contexts): CiCommand[] {
    if (isSkipped(step, within)) return [];
    const given = fillAll(step.with, within);
    const action = within === contexts ? actions.get(step.uses?.replace(/\/$/, "") ?? "") : undefined;
    const inner = { ...contexts, inputs: { ...defaultsOf(action?.inputs), ...given } };
    if (action) return action.runs.steps.flatMap((each) => commandsOf(each, inner));
    if (/toolchain/.test(step.uses ?? "")) traits.push(given.toolchain ?? step.uses?.replace(/.*@/, "") ?? "");
    started.push(...servicesOfAction(step.uses ?? "", given));
    const script = scriptOf(step);
    const folder = filled(step["working-directory"] ?? home, within);
    const start = { from, folder, step: step.name ?? "", env: { ...env, ...fillAll(step.env, within) } };
    return script ? commandsIn(filled(script, within), start, env) : [];
  }

  const commands = job.steps.flatMap((step) => commandsOf(step, contexts));
  const services = Object.entries(job.services).map(([name, service]) => ({
    name,
    image: filled(service.image, contexts),
    port: publishedPort(service.ports[0]),
    env: fillAll(service.env),
  }));
  const isTriggered = /"(push|pull_request|workflow_call|merge_group)"/.test(JSON.stringify(workflow.on ?? ""));
  const isRoutine = isTriggered && filled(job["continue-on-error"] ?? "", contexts) !== "true";
  return [{ from, traits: traits.join(" "), isRoutine, commands, services: [...services, ...started] }];
}

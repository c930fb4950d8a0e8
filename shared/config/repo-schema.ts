import { z } from "zod";
import { quoted } from "#shared/base/problem.js";
import { isOwnBranch } from "#shared/domain/branch-name.js";
import { isFileUrl, isLocalPath, locate } from "#shared/domain/repo-url.js";
import type { ForgeConfig } from "#shared/forge/forge.js";
import { FORGES, forgeNamed } from "#shared/forge/forges.js";
import * as field from "./fields.js";
import { type OfferConfig, offersSchema, userName } from "./offer-schema.js";
import { type ServiceConfig, servicesSchema } from "./service-schema.js";
import { setupHost } from "./setup-hosts.js";

export interface RepoConfig {
  /** Any one line of text, as are all names here: encode it before it goes into a path or a subject. */
  name: string;
  /** A remote's URL or an absolute path. It never starts with a dash. */
  url: string;
  branch?: string;
  pollMs: number;
  setup?: string;
  /** All that setup may reach. Unset, it has the host's network. */
  setupHosts?: string[];
  services?: ServiceConfig[];
  /** `compile` and `test` come first, where they are set. */
  checks: Record<string, CheckConfig>;
  testOne?: string;
  capture?: string;
  protect: string[];
  judge: string[];
  /** Folders from the repo's root. */
  cache: string[];
  env: Record<string, string>;
  timeoutMs: number;
  rerunMs: number;
  forge?: ForgeConfig;
  offers: OfferConfig;
  /** The authors whose red pull requests are mended. */
  mendPulls: string[];
}

export interface CheckConfig {
  run: string;
  fix?: string;
}

const TRANSPORTS = /^(https?|ssh|git|file|git\+ssh):\/\//i;

function repoUrl(folder: string) {
  return field.text.transform((url, context) => {
    const fault = field.pathFault(url);
    if (fault) return field.refuse(context, fault);
    if (isLocalPath(url)) return field.resolvePath(folder, url);
    if (/^file:\/\//i.test(url) && !isFileUrl(url)) {
      return field.refuse(context, 'names no folder on this machine. Write "file:///srv/api", or just the path.');
    }
    // "ext::" and other remote helpers run programs, and ssh would take a host that starts with a dash for an option.
    const isOdd = url.includes("://") ? !TRANSPORTS.test(url) || !URL.canParse(url) : /^[\w+.-]+::/.test(url);
    if (!isOdd && !locate(url).host?.startsWith("-")) return url.replace(TRANSPORTS, (scheme) => scheme.toLowerCase());
    return field.refuse(context, 'is not a git address. Use https://…, ssh://…, "git@host:owner/name.git" or a path.');
  });
}

const branch = field.text
  .transform((name) => name.replace(/^refs\/heads\//, ""))
  .refine(field.isBranchName, 'is not a valid branch name. Write it as `git branch` shows it, such as "main".')
  .refine((name) => !isOwnBranch(name), "is one of Nightkeep's own branches. Watch the one you merge into.");

const repoPath = field.repoPath
  .transform((path) => path.replace(/^(\.\/)+/, ""))
  .refine(
    (path) => path !== "" && !/^(\/|~\/|[a-z]:\/)/i.test(path) && !path.split("/").includes(".."),
    'must be inside the repo. Write it from the repo\'s root, such as "migrations/**".',
  );

/** A glob that cannot be read would otherwise come to light only when a change is judged. */
const repoGlob = repoPath.pipe(field.scopeEntry);

const cacheFolder = repoPath
  .transform((path) => path.replace(/\/(\*\*)?$/, ""))
  .refine((path) => !/^(\.|\.git(\/.*)?)$|\*/.test(path), 'must be a folder of build output, such as "target".');

/** Checks keep the order written, but JavaScript would move a key that is a number to the front. */
const checkName = field.name
  .refine((name) => /\D/.test(name), 'is only a number. Use a word, such as "lint".')
  .transform((name) => (/^(compile|test)$/i.test(name) ? name.toLowerCase() : name));

const check = z.preprocess(
  (value) => (typeof value === "string" ? { run: value } : value),
  z
    .strictObject({
      run: field.command.describe("The check's command"),
      fix: field.command.optional().describe("A command that is tried before any agent"),
    })
    .meta({ type: ["object", "string"] }),
);

const environment = z.record(
  z.string().regex(/^[A-Za-z_]\w*$/, "is not a variable's name. Use letters, digits and underscores."),
  z.preprocess(
    (value) => (typeof value === "number" || typeof value === "boolean" ? String(value) : value),
    z.string().meta({ type: ["string", "number", "boolean"] }),
  ),
);

const forgeTable = z.strictObject({
  kind: field.choice(FORGES.map(({ name }) => name)).describe("Which forge it is"),
  token_env: field.variableName.optional().describe("The variable that holds its token"),
  api_url: field.baseUrl.optional().describe("Its API; by default from the url"),
  repo: field.text
    .regex(/^[\w.-]+\/[\w.-]+$/, 'must be owner/name, such as "acme/api".')
    .optional()
    .describe("owner/name; by default from the url"),
});

function forgeFor(table: z.output<typeof forgeTable>, url: string, context: z.RefinementCtx): ForgeConfig {
  const location = locate(url);
  const { names } = location;
  const repo = table.repo ?? (names.length >= 2 ? names.slice(-2).join("/") : undefined);
  if (!repo) return field.refuse(context, 'cannot be told from the url. Set it to "owner/name".', "forge", "repo");
  const kind = forgeNamed(table.kind);
  const apiUrl = kind.apiUrl(table.api_url, location);
  if (!apiUrl) return field.refuse(context, `is missing. Set it to "${kind.exampleApiUrl}".`, "forge", "api_url");
  return { kind: kind.name, tokenEnv: table.token_env ?? kind.tokenEnv, apiUrl, repo };
}

export function repoSchema(folder: string) {
  return z
    .strictObject({
      name: field.name.optional().describe("What commands call it; by default the url's last part"),
      url: repoUrl(folder).describe("A git address, or a local path"),
      branch: branch.optional().describe("The watched branch; by default the remote's HEAD"),
      poll: field.durationMs().prefault("60s").describe("How often to look for a new head"),
      setup: field.command.optional().describe("Installs dependencies, with the network"),
      setup_hosts: field.listOf(setupHost).optional().describe("The only hosts that setup may reach"),
      services: servicesSchema.optional().describe("Programs that run beside each check and agent"),
      compile: field.command.optional().describe("The command of the compile check"),
      test: field.command.optional().describe("The command of the test check"),
      test_one: field.command
        .includes("{name}", 'needs {name} where the test goes: "npx vitest run {name}".')
        .optional()
        .describe("Runs one test, which stands as {name}"),
      capture: field.command.optional().describe("Writes PNG files into $NIGHTKEEP_CAPTURE_DIR"),
      protect: field.listOf(repoGlob).prefault([]).describe("Globs whose changes need your approval"),
      judge: field.listOf(repoGlob).prefault([]).describe("Globs of more files that decide checks"),
      cache: field.listOf(cacheFolder).prefault([]).describe("Folders of build output to keep"),
      env: environment.prefault({}).describe("Variables for its commands; agents can read them"),
      timeout: field.durationMs().prefault("20m").describe("The time for setup and for each check"),
      rerun_time: field
        .durationMs()
        .prefault("30s")
        .describe("The time for running a test again, to tell whether it is flaky"),
      checks: field.tableOf(checkName, check).prefault({}).describe("More checks, by name"),
      forge: field.optionalTable(forgeTable).describe("Where offers become pull requests"),
      offers: offersSchema(folder).prefault({}).describe("How commits and pull requests are made"),
      mend_pulls: field.listOf(userName).prefault([]).describe("Dependency bots whose red pull requests are mended"),
    })
    .transform(
      (
        { name, poll, compile, test, test_one, timeout, rerun_time, checks, forge, mend_pulls, setup_hosts, ...rest },
        context,
      ): RepoConfig => {
        const first: Record<string, CheckConfig> = {};
        for (const [key, run] of Object.entries({ compile, test })) {
          if (run && checks[key]) field.refuse(context, `is also set as ${quoted(key)}. Keep one.`, "checks", key);
          const found = run ? { run } : checks[key];
          if (found) first[key] = found;
        }
        if (mend_pulls.length > 0 && !forge)
          field.refuse(context, "needs a forge, where pull requests are. Set `forge`.", "mend_pulls");
        return {
          ...rest,
          setupHosts: setup_hosts,
          mendPulls: mend_pulls,
          name: name ?? field.name.catch("repo").parse(locate(rest.url).names.at(-1)),
          pollMs: poll,
          checks: { ...first, ...checks },
          testOne: test_one,
          timeoutMs: timeout,
          rerunMs: rerun_time,
          forge: forge && forgeFor(forge, rest.url, context),
        };
      },
    );
}

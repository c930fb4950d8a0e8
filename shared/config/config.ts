import { z } from "zod";
import { parseTimeOfDay } from "#shared/base/quantity.js";
import type { Budget } from "#shared/domain/budget.js";
import type { DailyWindow } from "#shared/domain/calendar.js";
import { allOf, ECOSYSTEMS } from "#shared/ecosystems/ecosystems.js";
import * as field from "./fields.js";
import { agentsSchema, effort, providerSchema } from "./model-schema.js";
import { repoSchema } from "./repo-schema.js";
import { isTable } from "./toml.js";

export type { AgentConfig, AgentPreset, ModelApi, ModelChoice, ProviderConfig } from "./model-schema.js";
export type { CheckConfig, RepoConfig } from "./repo-schema.js";

/**
 * The config with every default resolved. It is plain data, so it crosses threads, and it holds the names of
 * variables, never their secret values. Paths are absolute. Signal kinds and task types are in lower case.
 */
export interface Config extends Settings {
  /** "" for the config that stands in where there is no file. */
  path: string;
  /** Equal for copies with the same settings, whatever their comments, layout or folder. */
  hash: string;
}
export type Settings = z.output<ReturnType<typeof configSchema>>;
export type Limits = Settings["limits"];
export type SandboxConfig = Settings["sandbox"];
export type ChannelConfig = Settings["channels"][number];

const DEFAULT_ALLOW = allOf(ECOSYSTEMS, "programs");
const DEFAULT_FORBID = "sudo su doas mkfs fdisk mount umount shutdown reboot halt poweroff".split(" ");
const DEFAULT_COOLDOWNS_MS: Record<string, number> = {
  check_failed: 600_000,
  task_failed: 600_000,
  session_completed: 600_000,
  session_idle: 3_600_000,
};

const windowFields = {
  start: field.timeOfDay.describe("When it begins, as 23:00"),
  end: field.timeOfDay.describe("When it ends; before the start, on the next day"),
};

function toWindow({ start, end }: { start: number; end: number }, context: z.RefinementCtx): DailyWindow {
  if (start === end)
    return field.refuse(context, 'is the same as start. For a whole day, use "00:00" to "23:59".', "end");
  return { startMinute: start, endMinute: end };
}

const dailyWindow = field.optionalTable(z.strictObject(windowFields).transform(toWindow));

/** "9:00" to "5:00" is more likely an office's day than twenty hours. */
const workHours = z
  .preprocess((table, context) => {
    if (!isTable(table) || !/^[1-9][:.h]\d\d$/.test(String(table.end).trim())) return table;
    const [start = 0, end = 0] = [table.start, table.end].map(parseTimeOfDay);
    if (end >= start || start >= 13 * 60) return table;
    return field.refuse(context, 'could be morning or afternoon. Write it as "17:00" or "5pm", or as "05:00".', "end");
  }, dailyWindow)
  .optional();

const signals = z
  .strictObject({
    work_hours: workHours.describe("Its ends send morning_greeting and daily_summary"),
    session_completed: field.durationMs().prefault("10m").describe("The silence that ends a session"),
    session_idle: field.durationMs().prefault("1h").describe("The silence after which a session is idle"),
    patrol: field.durationMs().prefault("30m").describe("The fallback heartbeat"),
  })
  .refine((table) => table.session_completed <= table.session_idle, {
    path: ["session_idle"],
    message: "is shorter than session_completed. Make it the longer of the two.",
  })
  .transform((table) => ({
    workHours: table.work_hours,
    sessionCompletedMs: table.session_completed,
    sessionIdleMs: table.session_idle,
    patrolMs: table.patrol,
  }));

const quietHours = z
  .strictObject({
    ...windowFields,
    allow: field.listOf(field.signalKind).prefault([]).describe("Kinds that pass all the same"),
  })
  .transform((table, context) => ({ ...toWindow(table, context), allow: table.allow }));

const filter = z
  .strictObject({
    quiet_hours: field.optionalTable(quietHours).describe("A window in which signals are held"),
    max_hourly: field.count(1).prefault(20).describe("Signals passed in an hour; more are held"),
    cooldowns: field
      .tableOf(field.signalKind, field.durationMs({ zero: true, maxDays: 366 }))
      .prefault({})
      .describe("The pause between like signals, by kind"),
  })
  .transform((table) => ({
    quietHours: table.quiet_hours,
    maxHourly: table.max_hourly,
    /** Kinds come from outside, so read it through `cooldownMsFor`. */
    cooldownsMs: { ...DEFAULT_COOLDOWNS_MS, ...table.cooldowns },
  }));

const planner = z.strictObject({
  observer: field.flag.prefault(true).describe("Whether the planner may call a model"),
  provider: field.text.optional().describe("The Observer's provider"),
  model: field.text.optional().describe("The Observer's model"),
  effort,
});

function budget(defaults: Budget) {
  return z
    .strictObject({
      tool_calls: field.count(0).prefault(defaults.tool_calls).describe("The cap on tool calls"),
      input_tokens: field.count(1).prefault(defaults.input_tokens).describe("The cap on tokens read"),
      output_tokens: field.count(1).prefault(defaults.output_tokens).describe("The cap on tokens written"),
    })
    .prefault({});
}

const limits = z
  .strictObject({
    max_concurrent_agents: field.count(1, 256).prefault(2).describe("Agents at once, across all executors"),
    max_concurrent_checks: field.count(1, 256).prefault(1).describe("Checks at once, for each verifier"),
    max_attempts: field.count(1, 100).prefault(2).describe("Attempts for each task"),
    max_open_offers: field.count(0).prefault(8).describe("Open offers for each repo"),
    max_revisions: field.count(0, 100).prefault(3).describe("Revisions of each offer"),
    daily_tokens: field.count(0).prefault(2_000_000).describe("All metered use in a local day"),
    daily_usd: field.amount("$").optional().describe("The same in dollars; needs prices"),
    step_timeout: field.durationMs().prefault("20m").describe("The time for one step"),
    approval_timeout: field.durationMs({ maxDays: 366 }).prefault("24h").describe("Then a waiting step is denied"),
    implementation: budget({ tool_calls: 15, output_tokens: 20_000, input_tokens: 400_000 }).describe(
      "Caps for an attempt that edits",
    ),
    research: budget({ tool_calls: 5, output_tokens: 10_000, input_tokens: 150_000 }).describe(
      "Caps for a read-only attempt",
    ),
  })
  .transform((table) => ({
    maxConcurrentAgents: table.max_concurrent_agents,
    maxConcurrentChecks: table.max_concurrent_checks,
    maxAttempts: table.max_attempts,
    maxOpenOffers: table.max_open_offers,
    maxRevisions: table.max_revisions,
    dailyTokens: table.daily_tokens,
    dailyUsd: table.daily_usd,
    stepTimeoutMs: table.step_timeout,
    approvalTimeoutMs: table.approval_timeout,
    implementation: table.implementation,
    research: table.research,
  }));

function sandbox(folder: string) {
  const mount = field.localPath(folder).refine((path) => path !== "/", "would show the whole host. Name a toolchain.");
  return z
    .strictObject({
      allow: field.listOf(field.text).prefault(DEFAULT_ALLOW).describe("Programs for execute and test steps"),
      forbid: field.listOf(field.text).prefault(DEFAULT_FORBID).describe("Refused in every command"),
      mounts: field.listOf(mount).prefault([]).describe("More read-only paths"),
      memory: field.memoryBytes.prefault("4GB").describe("The memory for each command"),
      pass_env: field.listOf(field.variableName).prefault([]).describe("Variables for setup and external steps"),
      overlays: field.flag.prefault(true).describe("Lay worktrees over saved files, where the kernel allows"),
    })
    .transform(({ memory, pass_env, ...rest }) => ({ ...rest, memoryBytes: memory, passEnv: pass_env }));
}

const channel = z
  .strictObject({
    name: field.name.optional().describe("What a notify step calls it"),
    kind: field.choice(["ntfy", "slack", "webhook"]).describe("What kind of server it is"),
    url: field.httpUrl.optional().describe("Its address"),
    url_env: field.variableName.optional().describe("The variable that holds a secret address"),
    token_env: field.variableName.optional().describe("The variable that holds a bearer token"),
  })
  .transform(({ name, kind, url, url_env, token_env }, context) => {
    if (url && url_env) field.refuse(context, "is set beside url. Keep one of them.", "url_env");
    if (!url && !url_env) field.refuse(context, "is missing. Set it, or name a variable in url_env.", "url");
    if (token_env && kind === "slack") field.refuse(context, "is not used by Slack. Remove it.", "token_env");
    return { name: name ?? kind, kind, url, urlEnv: url_env, tokenEnv: token_env };
  });

const http = z
  .strictObject({
    host: field.text
      .regex(/^([\w.-]+|[\da-f]*:[\da-f]*:[\da-f:.]*)$/i, 'must be a bare address, such as "127.0.0.1" or "0.0.0.0".')
      .prefault("127.0.0.1")
      .describe("The address to listen on"),
    // The six services count up from it.
    port: field.count(0, 65_530).prefault(7740).describe("The console's port; the others count up"),
    public_url: field.baseUrl.optional().describe("The base of links in notifications"),
    token_env: field.variableName.prefault("NIGHTKEEP_TOKEN").describe("The variable for the dashboard's token"),
  })
  .transform(({ public_url, token_env, ...rest }) => ({ ...rest, publicUrl: public_url, tokenEnv: token_env }));

/** A `[[heading]]` with nothing below it is the same as none. */
function entries<T extends z.ZodType>(entry: T) {
  return field.listOf(field.optionalTable(entry)).transform((list) => list.filter((each) => each !== undefined));
}

/** Each key on its own, with its default. Relative paths go from `folder`. */
export function configSchema(folder: string) {
  return z.strictObject({
    mode: field.choice(["work", "observe"]).prefault("work").describe("observe runs no agent and pushes nothing"),
    timezone: field.timezone.default(field.machineZone).describe("An IANA zone; by default the machine's"),
    skills: field.listOf(field.localPath(folder)).prefault([]).describe("Folders of <name>/SKILL.md"),
    repos: field.listOf(repoSchema(folder)).prefault([]).describe("The repositories to look after"),
    providers: entries(providerSchema).prefault([]).describe("The servers that run models"),
    agents: agentsSchema.prefault({}).describe("Coding agents by name; builtin always exists"),
    signals: signals.prefault({}).describe("When Nightkeep sends its own signals"),
    filter: filter.prefault({}).describe("Which signals pass, and when"),
    planner: planner.prefault({}).describe("The Observer, which proposes work"),
    limits: limits.prefault({}).describe("Budgets and other bounds"),
    sandbox: sandbox(folder).prefault({}).describe("What commands may use"),
    spare: z
      .strictObject({ window: dailyWindow.describe("When to use spare quota") })
      .prefault({})
      .describe("Spare subscription quota"),
    search: z
      .strictObject({ url: field.baseUrl.optional().describe("A SearXNG server") })
      .prefault({})
      .describe("Web search for research steps"),
    nats: z
      .strictObject({ replicas: field.count(1, 5).prefault(1).describe("3 on a cluster") })
      .prefault({})
      .describe("The NATS store"),
    channels: entries(channel).prefault([]).describe("Where notifications go"),
    http: http.prefault({}).describe("The dashboard and the services' ports"),
  });
}

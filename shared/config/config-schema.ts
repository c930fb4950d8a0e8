import { z } from "zod";
import { parseTimeOfDay } from "#shared/base/quantity.js";
import type { Budget } from "#shared/domain/budget.js";
import type { DailyWindow } from "#shared/domain/calendar.js";
import type { ChannelConfig, Config, Limits, SandboxConfig } from "./config.js";
import * as field from "./fields.js";
import { agentsSchema, providerSchema } from "./model-schema.js";
import { repoSchema } from "./repo-schema.js";
import { isTable } from "./toml.js";

const DEFAULT_ALLOW = [
  "node npm npx pnpm yarn bun deno python python3 pytest uv go cargo rustc make cmake mvn gradle git",
  "true false test echo printf sleep pwd ls cat head tail wc grep diff mkdir touch cp mv",
].flatMap((line) => line.split(" "));
const DEFAULT_FORBID = "sudo su doas mkfs fdisk mount umount shutdown reboot halt poweroff".split(" ");
const DEFAULT_COOLDOWNS_MS = {
  check_failed: 600_000,
  task_failed: 600_000,
  session_completed: 600_000,
  session_idle: 3_600_000,
};

const windowFields = { start: field.timeOfDay, end: field.timeOfDay };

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
    work_hours: workHours,
    session_completed: field.durationMs().prefault("10m"),
    session_idle: field.durationMs().prefault("1h"),
    patrol: field.durationMs().prefault("30m"),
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
  .strictObject({ ...windowFields, allow: field.listOf(field.signalKind).prefault([]) })
  .transform((table, context) => ({ ...toWindow(table, context), allow: table.allow }));

const filter = z
  .strictObject({
    quiet_hours: field.optionalTable(quietHours),
    max_hourly: field.count(1).prefault(20),
    cooldowns: field.tableOf(field.signalKind, field.durationMs({ zero: true, maxDays: 366 })).prefault({}),
  })
  .transform((table) => ({
    quietHours: table.quiet_hours,
    maxHourly: table.max_hourly,
    cooldownsMs: { ...DEFAULT_COOLDOWNS_MS, ...table.cooldowns },
  }));

const planner = z.strictObject({
  observer: field.flag.prefault(true),
  provider: field.text.optional(),
  model: field.text.optional(),
});

function budget(defaults: Budget) {
  return z
    .strictObject({
      tool_calls: field.count(0).prefault(defaults.tool_calls),
      input_tokens: field.count(1).prefault(defaults.input_tokens),
      output_tokens: field.count(1).prefault(defaults.output_tokens),
    })
    .prefault({});
}

const limits = z
  .strictObject({
    max_concurrent_agents: field.count(1, 256).prefault(2),
    max_concurrent_checks: field.count(1, 256).prefault(1),
    max_attempts: field.count(1, 100).prefault(2),
    max_open_offers: field.count(0).prefault(8),
    daily_tokens: field.count(0).prefault(2_000_000),
    daily_usd: field.amount("$").optional(),
    step_timeout: field.durationMs().prefault("20m"),
    approval_timeout: field.durationMs({ maxDays: 366 }).prefault("24h"),
    implementation: budget({ tool_calls: 15, output_tokens: 20_000, input_tokens: 400_000 }),
    research: budget({ tool_calls: 5, output_tokens: 10_000, input_tokens: 150_000 }),
  })
  .transform(
    (table): Limits => ({
      maxConcurrentAgents: table.max_concurrent_agents,
      maxConcurrentChecks: table.max_concurrent_checks,
      maxAttempts: table.max_attempts,
      maxOpenOffers: table.max_open_offers,
      dailyTokens: table.daily_tokens,
      dailyUsd: table.daily_usd,
      stepTimeoutMs: table.step_timeout,
      approvalTimeoutMs: table.approval_timeout,
      implementation: table.implementation,
      research: table.research,
    }),
  );

function sandbox(folder: string) {
  const mount = field.localPath(folder).refine((path) => path !== "/", "would show the whole host. Name a toolchain.");
  return z
    .strictObject({
      allow: field.listOf(field.text).prefault(DEFAULT_ALLOW),
      forbid: field.listOf(field.text).prefault(DEFAULT_FORBID),
      mounts: field.listOf(mount).prefault([]),
      memory: field.memoryBytes.prefault("4GB"),
      pass_env: field.listOf(field.variableName).prefault([]),
    })
    .transform(({ memory, pass_env, ...rest }): SandboxConfig => ({ ...rest, memoryBytes: memory, passEnv: pass_env }));
}

const channel = z
  .strictObject({
    name: field.name.optional(),
    kind: field.choice(["ntfy", "slack", "webhook"]),
    url: field.httpUrl.optional(),
    url_env: field.variableName.optional(),
    token_env: field.variableName.optional(),
  })
  .transform(({ name, kind, url, url_env, token_env }, context): ChannelConfig => {
    if (url && url_env) field.refuse(context, "is set beside url. Keep one of them.", "url_env");
    if (!url && !url_env) field.refuse(context, "is missing. Set it, or name a variable in url_env.", "url");
    if (token_env && kind === "slack") field.refuse(context, "is not used by Slack. Remove it.", "token_env");
    return { name: name ?? kind, kind, url, urlEnv: url_env, tokenEnv: token_env };
  });

const http = z
  .strictObject({
    host: field.text
      .regex(/^([\w.-]+|[\da-f]*:[\da-f]*:[\da-f:.]*)$/i, 'must be a bare address, such as "127.0.0.1" or "0.0.0.0".')
      .prefault("127.0.0.1"),
    // The six services count up from it.
    port: field.count(0, 65_530).prefault(7740),
    public_url: field.baseUrl.optional(),
    token_env: field.variableName.prefault("NIGHTKEEP_TOKEN"),
  })
  .transform(({ public_url, token_env, ...rest }) => ({ ...rest, publicUrl: public_url, tokenEnv: token_env }));

/** A `[[heading]]` with nothing below it is the same as none. */
function entries<T extends z.ZodType>(entry: T) {
  return field.listOf(field.optionalTable(entry)).transform((list) => list.filter((each) => each !== undefined));
}

export type Settings = Omit<Config, "path" | "hash">;

/** Each key on its own, with its default. Relative paths go from `folder`. */
export function configSchema(folder: string): z.ZodType<Settings> {
  return z.strictObject({
    mode: field.choice(["work", "observe"]).prefault("work"),
    timezone: field.timezone.default(field.machineZone),
    skills: field.listOf(field.localPath(folder)).prefault([]),
    repos: field.listOf(repoSchema(folder)).prefault([]),
    providers: entries(providerSchema).prefault([]),
    agents: agentsSchema.prefault({}),
    signals: signals.prefault({}),
    filter: filter.prefault({}),
    planner: planner.prefault({}),
    limits: limits.prefault({}),
    sandbox: sandbox(folder).prefault({}),
    spare: z.strictObject({ window: dailyWindow }).prefault({}),
    search: z.strictObject({ url: field.baseUrl.optional() }).prefault({}),
    nats: z.strictObject({ replicas: field.count(1, 5).prefault(1) }).prefault({}),
    channels: entries(channel).prefault([]),
    http: http.prefault({}),
  });
}

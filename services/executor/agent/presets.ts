import type { AgentPreset } from "#shared/config/config.js";

/** What an agent is given in place of a key. The gateway ignores it. */
const DUMMY_KEY = "nightkeep-dummy-key";

/** A preset's name, or the user's own command. */
export type AgentProgram = AgentPreset | [string, ...string[]];

interface LaunchSettings {
  /** The gateway, as the sandbox sees it. */
  origin: string;
  model: string;
  prompt: string;
  timeoutMs: number;
}

export interface Launch {
  argv: [string, ...string[]];
  env: Record<string, string>;
  stdin: string;
  /** The name under which the agent asks for the model, if that is not the model's own. */
  modelAlias?: string;
}

interface Launcher {
  launch(settings: LaunchSettings): Launch;
  /** It reads AGENTS.md itself, so its prompt leaves that out. */
  readsRepoGuide: boolean;
}

export const LAUNCHERS: Record<AgentPreset, Launcher> = {
  codex: { launch: codex, readsRepoGuide: true },
  claude: { launch: claude, readsRepoGuide: false },
  opencode: { launch: opencode, readsRepoGuide: false },
};

/** Each preset turns off telemetry, updates, its own sandbox and prompts, and tools that hide many calls in one. */
export function launchOf(program: AgentProgram, settings: LaunchSettings): Launch {
  const launch = typeof program === "string" ? LAUNCHERS[program].launch(settings) : command(program, settings);
  const { origin, model } = settings;
  const gateway = {
    OPENAI_BASE_URL: `${origin}/v1`,
    OPENAI_API_KEY: DUMMY_KEY,
    ANTHROPIC_BASE_URL: origin,
    ANTHROPIC_API_KEY: DUMMY_KEY,
    NIGHTKEEP_MODEL: model,
    DO_NOT_TRACK: "1",
  };
  return { ...launch, env: { ...gateway, ...launch.env } };
}

function command([program, ...args]: [string, ...string[]], { prompt, model }: LaunchSettings): Launch {
  const fill = (arg: string) => arg.replace(/\{(prompt|model)\}/g, (_, name) => (name === "prompt" ? prompt : model));
  const takesPrompt = args.some((arg) => arg.includes("{prompt}"));
  return { argv: [program, ...args.map(fill)], env: {}, stdin: takesPrompt ? "" : prompt };
}

/**
 * Codex runs OpenAI's models from 5.6 on in "code mode", where one call is a script of any number of commands, and no
 * setting turns that off. It goes by the model's name, so it is told the last name that gets direct tools.
 */
const CODE_MODE_MODEL = /(^|\/)(gpt|codex)-(?!oss|[34]|5(\.[0-5])?(-|$))/;
const DIRECT_TOOLS_MODEL = "gpt-5.5";

const CODEX_FEATURES_OFF = [
  "code_mode",
  "code_mode_only",
  "multi_agent",
  "apps",
  "plugins",
  "hooks",
  "goals",
  "image_generation",
  "browser_use",
  "computer_use",
  "tool_suggest",
  "shell_snapshot",
  "daemon_auto_start",
  "daemon_updates",
  "api_key_model_discovery",
  "enable_request_compression",
  "unbounded_connection_retries",
];

function codex({ origin, model, prompt, timeoutMs }: LaunchSettings): Launch {
  const modelAlias = CODE_MODE_MODEL.test(model) ? DIRECT_TOOLS_MODEL : model;
  const settings = {
    model: modelAlias,
    model_provider: "nightkeep",
    "model_providers.nightkeep.name": "Nightkeep",
    "model_providers.nightkeep.base_url": `${origin}/v1`,
    "model_providers.nightkeep.env_key": "OPENAI_API_KEY",
    "model_providers.nightkeep.wire_api": "responses",
    "model_providers.nightkeep.stream_idle_timeout_ms": Math.ceil(timeoutMs),
    web_search: "disabled",
    check_for_update_on_startup: false,
    "analytics.enabled": false,
    "feedback.enabled": false,
    "skills.bundled.enabled": false,
    ...Object.fromEntries(CODEX_FEATURES_OFF.map((feature) => [`features.${feature}`, false])),
  };
  const overrides = Object.entries(settings).flatMap(([key, value]) => ["-c", `${key}=${JSON.stringify(value)}`]);
  const flags = ["--json", "--ephemeral", "--ignore-user-config", "--skip-git-repo-check"];
  return {
    argv: ["codex", "exec", ...flags, "--dangerously-bypass-approvals-and-sandbox", ...overrides, "-"],
    env: {},
    stdin: prompt,
    modelAlias,
  };
}

function claude({ model, prompt, timeoutMs }: LaunchSettings): Launch {
  const flags = ["--bare", "--no-session-persistence", "--strict-mcp-config", "--disable-slash-commands"];
  return {
    argv: [
      "claude",
      "--print",
      ...flags,
      "--dangerously-skip-permissions",
      // A repo's own settings could name other models, tools and hooks.
      "--setting-sources=",
      "--tools=Bash,Read,Edit",
      `--model=${model}`,
    ],
    env: {
      IS_SANDBOX: "1",
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS: "1",
      CLAUDE_CODE_DISABLE_BACKGROUND_TASKS: "1",
      DISABLE_AUTOUPDATER: "1",
      DISABLE_TELEMETRY: "1",
      DISABLE_ERROR_REPORTING: "1",
      ANTHROPIC_DEFAULT_HAIKU_MODEL: model,
      API_TIMEOUT_MS: String(Math.ceil(timeoutMs)),
    },
    stdin: prompt,
  };
}

function opencode({ origin, model, prompt }: LaunchSettings): Launch {
  const config = {
    model: `nightkeep/${model}`,
    small_model: `nightkeep/${model}`,
    enabled_providers: ["nightkeep"],
    provider: {
      nightkeep: {
        npm: "@ai-sdk/openai-compatible",
        options: { baseURL: `${origin}/v1`, apiKey: DUMMY_KEY },
        models: { [model]: {} },
      },
    },
    autoupdate: false,
    share: "disabled",
    snapshot: false,
    formatter: false,
    lsp: false,
    experimental: { batch_tool: false },
    permission: Object.fromEntries(
      ["task", "webfetch", "websearch", "skill", "todowrite"].map((tool) => [tool, "deny"]),
    ),
  };
  const turnedOff = ["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "PROJECT_CONFIG", "CLAUDE_CODE"];
  return {
    // Without a title it spends a request on inventing one.
    argv: ["opencode", "run", "--pure", "--auto", "--title", "Nightkeep"],
    env: {
      OPENCODE_CONFIG_CONTENT: JSON.stringify(config),
      ...Object.fromEntries(turnedOff.map((feature) => [`OPENCODE_DISABLE_${feature}`, "1"])),
    },
    stdin: prompt,
  };
}

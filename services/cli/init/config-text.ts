import { stringify } from "smol-toml";
import type { Commands } from "#shared/ecosystems/detect.js";
import type { FoundProvider } from "./provider.js";

export interface Draft {
  url: string;
  branch?: string;
  skillsFolder: string;
  commands: Commands;
  provider?: FoundProvider;
}

const COMMENT_COLUMN = 40;

const EXAMPLE_PROVIDER: FoundProvider = {
  name: "main",
  api: "openai-chat",
  baseUrl: "http://localhost:11434/v1",
  keyVariable: "OPENAI_API_KEY",
  model: "your-model",
};

export function configText({ url, branch, skillsFolder, commands, provider }: Draft): string {
  const env = Object.entries(commands.env ?? {}).map(([name, value]) => setting(`env.${name}`, value));
  const repo = [
    "[[repos]]",
    setting("url", url, "offers arrive there as nightkeep/* branches"),
    setting("branch", branch),
    setting("setup", commands.setup, "the only command with a network; its result is cached"),
    setting("compile", commands.compile),
    commands.test ? setting("test", commands.test) : off(setting("test", "./run-tests", "none was found: name yours")),
    setting("test_one", commands.testOne),
    ...Object.entries(commands.otherChecks).map(([name, run]) => setting(`checks.${name}.run`, run)),
    off(setting("checks.lint.run", commands.lint)),
    setting("cache", commands.cache?.length ? commands.cache : undefined),
    ...env,
  ];
  const sections = [
    ["# Nightkeep's config. Try it with `nightkeep doctor`; docs/configuration.md lists every key."],
    [setting("skills", [skillsFolder], "holds a weekly TODO review")],
    repo,
    provider
      ? providerLines(provider)
      : ["# With no provider, a red check gets a diagnosis but no fix.", ...providerLines(EXAMPLE_PROVIDER).map(off)],
    [
      "[limits]",
      setting("daily_tokens", 2_000_000, "a hard cap on each day's use"),
      off(remark("daily_usd = 5.0", "recommended: set the provider's price, then switch this on")),
    ],
  ];
  return `${sections.map((lines) => lines.filter(Boolean).join("\n")).join("\n\n")}\n`;
}

function providerLines({ name, api, baseUrl, keyVariable, model }: FoundProvider): string[] {
  return [
    "[[providers]]",
    setting("name", name),
    setting("api", api, "openai-chat, openai-responses or anthropic"),
    setting("base_url", baseUrl),
    setting("api_key_env", keyVariable, "the variable that holds the key, if one is needed"),
    setting("models", [model]),
    off(remark("price = { input = 3.0, output = 15.0 }", "USD per million tokens: put in your model's")),
  ];
}

function setting(key: string, value: unknown, comment?: string): string {
  return value === undefined ? "" : remark(key + stringify({ k: value }).slice(1).trimEnd(), comment);
}

function remark(line: string, comment?: string): string {
  return comment ? `${line.padEnd(COMMENT_COLUMN)} # ${comment}` : line;
}

function off(line: string): string {
  return line === "" || line.startsWith("#") ? line : `# ${line.replace(/ {2}(?= #)/, "")}`;
}

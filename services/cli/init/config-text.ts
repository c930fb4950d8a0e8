import type { FoundProvider } from "./provider.js";
import { type RepoDraft, repoLines } from "./repo-entry.js";
import { off, remark, setting } from "./toml-lines.js";

export interface Draft extends RepoDraft {
  skillsFolder: string;
  provider?: FoundProvider;
}

const EXAMPLE_PROVIDER: FoundProvider = {
  name: "main",
  api: "openai-chat",
  baseUrl: "http://localhost:11434/v1",
  keyVariable: "OPENAI_API_KEY",
  model: "your-model",
};

export function configText({ skillsFolder, provider, ...repo }: Draft): string {
  const sections = [
    ["# Nightkeep's config. Try it with `nightkeep doctor`; docs/configuration.md lists every key."],
    [setting("skills", [skillsFolder], "holds a weekly TODO review")],
    repoLines(repo),
    provider
      ? [`# From ${provider.keyVariable}, which is set.`, ...providerLines(provider)]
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

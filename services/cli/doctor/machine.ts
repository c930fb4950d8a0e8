import { statfsSync } from "node:fs";
import { isOnPath } from "#shared/base/paths.js";
import type { AgentConfig, ChannelConfig, Config, SandboxConfig } from "#shared/config/config.js";
import { httpUrl } from "#shared/config/fields.js";
import { namesOf, providerFor } from "#shared/config/lookup.js";
import { PRESETS } from "#shared/config/model-schema.js";
import { loadSkills } from "#shared/config/skills.js";
import { dataRoot, ensureFolder } from "#shared/runtime/data-folder.js";
import { whyNoOverlays } from "#shared/sandbox/overlay.js";
import { failure, type Outcome, ok, unsetVariable, warning } from "./finding.js";

const MIN_FREE_GIB = 0.5;
const COMFORTABLE_FREE_GIB = 5;

export function lookAtDisk(): Outcome {
  const folder = ensureFolder(dataRoot());
  const { bavail, bsize } = statfsSync(folder);
  const freeGib = (bavail * bsize) / 2 ** 30;
  const free = `${folder} has ${freeGib.toFixed(1)} GiB free.`;
  if (freeGib >= COMFORTABLE_FREE_GIB) return ok(free);
  return (freeGib < MIN_FREE_GIB ? failure : warning)(`${free} Free some, or point NIGHTKEEP_DATA at a larger disk.`);
}

export async function lookAtOverlays({ overlays }: SandboxConfig, dataDir: string): Promise<Outcome> {
  if (!overlays) return ok("They are copies, as `sandbox.overlays` asks.");
  const obstacle = await whyNoOverlays(dataDir);
  if (!obstacle) return ok("They are overlays, so a large repo is not copied for each check.");
  const remedy = "Overlays need Linux 5.11, user namespaces or root, and NIGHTKEEP_DATA on a local disk.";
  return warning(`They are copies, which is slow for a large repo (${obstacle}). ${remedy}`);
}

/** An agent with a `command` is looked for inside each repo's sandbox instead. */
export function lookAtAgent(config: Config, agent: AgentConfig): Outcome {
  const { preset } = agent;
  if (preset && !isOnPath(preset))
    return failure(`${preset} is not on PATH. Run: npm install -g ${PRESETS[preset].npmPackage}`);
  const provider = providerFor(config, agent);
  if (!provider) return warning("It has no provider, so red checks get a diagnosis but no fix. Add [[providers]].");
  if (preset === "codex" && provider.api === "openai-chat") {
    return warning(
      `Codex needs ${provider.baseUrl}/responses. If that exists, set api = "openai-responses" to say so.`,
    );
  }
  return ok(`It uses ${agent.model ?? provider.models[0]} from "${provider.name}".`);
}

export async function lookAtSkills(config: Config, folder: string): Promise<Outcome> {
  const { skills, notAutonomous, faults } = await loadSkills(config, [folder]);
  if (faults.length > 0) return failure(faults.join("\n"));
  const others =
    notAutonomous.length > 0 ? ` Never run, for want of \`autonomous: true\`: ${notAutonomous.length}.` : "";
  if (skills.length > 0) return ok(`${folder} holds ${namesOf(skills).join(", ")}.${others}`);
  return warning(`${folder} holds no skills that run unattended. Each is a folder in it with a SKILL.md.${others}`);
}

/** Nothing is sent: that would wake its reader. */
export function lookAtChannel({ urlEnv, tokenEnv }: ChannelConfig): Outcome {
  const unset = [urlEnv, tokenEnv].find((name) => name && !process.env[name]?.trim());
  if (unset) return unsetVariable(unset);
  if (urlEnv && !httpUrl.safeParse(process.env[urlEnv]).success) {
    return failure(`${urlEnv} does not hold an address. Set it to one that starts with https://.`);
  }
  return ok("Its address is set. No message was sent.");
}

export function lookAtPassedVariables(names: string[]): Outcome {
  const unset = names.filter((name) => !process.env[name]);
  if (unset.length === 0) return ok("All are set.");
  return warning(`Setup will go without ${unset.join(", ")}. Export what it needs where Nightkeep starts.`);
}

import type { Forge, ForgeConfig, ForgeKind } from "./forge.js";
import { gitea } from "./gitea/gitea.js";
import { github } from "./github/github.js";

export const FORGES: ForgeKind[] = [github, gitea];

export function forgeNamed(name: string): ForgeKind {
  const kind = FORGES.find((each) => each.name === name);
  if (!kind) throw new Error(`There is no forge of the kind ${name}`);
  return kind;
}

export function openForge(config: ForgeConfig, signal: AbortSignal): Promise<Forge> {
  return forgeNamed(config.kind).open(config, signal);
}

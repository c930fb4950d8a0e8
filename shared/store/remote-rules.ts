// What a repo's remote has shown of its rules by refusing a push.
import { z } from "zod";
import { hashOf } from "#shared/base/hash.js";
import type { Bus } from "#shared/bus/connect.js";
import { recordStore } from "#shared/bus/records.js";
import type { RepoConfig } from "#shared/config/config.js";

const rulesSchema = z.object({
  v: z.literal(1),
  /** Those that Nightkeep can keep by itself: Conventional Commits, and no force-push. */
  kept: z.array(z.enum(["conventional", "force"])),
  /** One that would stop any offer, with a digest of the settings under which it was met. */
  refusal: z.object({ reason: z.string(), settings: z.string(), at_ms: z.number() }).optional(),
});
export type KeptRule = z.infer<typeof rulesSchema>["kept"][number];

const rulesStore = recordStore("remote_rules", rulesSchema);
const NONE: z.infer<typeof rulesSchema> = { v: 1, kept: [] };
/** Then one task may find out whether it still holds. Less than a task waits before it gives up. */
const REFUSAL_KEPT_MS = 20 * 3_600_000;

export async function keptRules(bus: Bus, repo: string): Promise<KeptRule[]> {
  return (await rulesStore(bus).get(repo))?.kept ?? [];
}

export async function keepRule(bus: Bus, repo: string, rule: KeptRule): Promise<void> {
  await rulesStore(bus).update(repo, (rules = NONE) => ({ ...rules, kept: [...new Set([...rules.kept, rule])] }));
}

const settingsOf = ({ url, offers }: RepoConfig) => hashOf([url, offers]);

export async function rememberRefusal(bus: Bus, repo: RepoConfig, reason: string, nowMs: number): Promise<void> {
  await rulesStore(bus).update(repo.name, (rules = NONE) => ({
    ...rules,
    refusal: { reason, settings: settingsOf(repo), at_ms: nowMs },
  }));
}

export async function forgetRefusal(bus: Bus, repo: string): Promise<void> {
  await rulesStore(bus).update(repo, (rules) => (rules?.refusal ? { ...rules, refusal: undefined } : rules));
}

/** Why the remote would refuse the next offer as it did the last, unless the settings have changed since. */
export async function knownRefusal(bus: Bus, repo: RepoConfig, nowMs: number): Promise<string | undefined> {
  const { refusal } = (await rulesStore(bus).get(repo.name)) ?? NONE;
  return refusal?.settings === settingsOf(repo) && nowMs - refusal.at_ms < REFUSAL_KEPT_MS ? refusal.reason : undefined;
}

import { z } from "zod";
import { clip } from "#shared/base/text.js";
import { decode } from "#shared/bus/codec.js";
import type { Bus } from "#shared/bus/connect.js";
import { publish, readLatest, type StreamSpec } from "#shared/bus/stream.js";

const AUDIT: StreamSpec = {
  name: "NIGHTKEEP_AUDIT",
  subjects: ["nightkeep.audit"],
  kind: "log",
  maxMessages: 1_000_000,
  appendOnly: true,
};

const auditEntrySchema = z.object({
  v: z.literal(1),
  at: z.string(),
  /** Such as `task_created`, `task_approved`, `command`, `push` or `pause`. */
  action: z.string(),
  task: z.string().nullable(),
  repo: z.string().nullable(),
  detail: z.string(),
});
export type AuditEntry = z.infer<typeof auditEntrySchema>;

export interface AuditFact {
  atMs: number;
  action: string;
  detail: string;
  task?: string | undefined;
  repo?: string | undefined;
  /** Makes a repeat harmless. */
  id?: string | undefined;
}

export async function audit(bus: Bus, { atMs, action, detail, task, repo, id }: AuditFact): Promise<void> {
  const at = new Date(atMs).toISOString();
  const entry: AuditEntry = { v: 1, at, action, task: task ?? null, repo: repo ?? null, detail: clip(detail, 4000) };
  await publish(bus, AUDIT, "nightkeep.audit", entry, id);
}

export async function latestAudit(bus: Bus, limit: number): Promise<AuditEntry[]> {
  const messages = await readLatest(bus, AUDIT, limit);
  return messages.map(({ data, sequence }) => decode(auditEntrySchema, data, `Audit entry ${sequence}`));
}

import type { Status } from "#shared/app/status.js";
import type { channelBacklogs } from "#shared/store/outbox.js";

// What the API answers where the command line has no equal. The browser is checked against these too.

export const TOPICS = ["tasks", "logs", "signals", "status"] as const;
export type Topic = (typeof TOPICS)[number];

export type ConsoleStatus = Status & { channels: Awaited<ReturnType<typeof channelBacklogs>> };

export interface PatchAnswer {
  patch: string;
  truncated: boolean;
}

export const TASK_FILTERS = ["active", "waiting", "offered", "failed", "closed"] as const;
export const SIGNAL_FILTERS = ["passed", "held", "dropped", "rejected"] as const;

export interface Found<T> {
  v: 1;
  /** Newest first. */
  items: T[];
  has_more: boolean;
  /** How many match the search under `all`, and under each filter that has any. */
  counts: Record<string, number>;
}

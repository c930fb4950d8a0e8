import { z } from "zod";
import { Problem } from "#shared/base/problem.js";
import type { AgentConfig } from "#shared/config/config.js";
import type { ProviderKind } from "#shared/config/model-schema.js";
import type { Cap, Meter } from "#shared/domain/budget.js";
import type { TranscriptEvent } from "#shared/domain/transcript.js";
import { type Message, messageSchema, parseJson } from "#shared/model/conversation.js";
import type { Endpoint } from "#shared/model/endpoint.js";
import type { ProviderFailure } from "#shared/model/failure.js";
import type { Workspace } from "#shared/sandbox/workspace.js";

/** What an agent is asked to do. */
export interface Brief {
  /** Research is read-only and ends with a report. */
  type: "implementation" | "research";
  goal: string;
  /** Empty for the whole repo. */
  scope: string[];
  checks: { name: string; run: string }[];
  services?: string[] | undefined;
  /** Text that anyone may have written: logs, signals, other steps' outputs, failed gates, memory. */
  data: { label: string; text: string }[];
}

/** One agent step. It is plain data, so it can be sent to a pool thread. */
export interface AgentJob {
  agent: AgentConfig;
  endpoint: Endpoint;
  /** The models that an agent behind the gateway may ask for. */
  models: string[];
  workspace: Workspace;
  forbid: string[];
  /** For the whole run. */
  timeoutMs: number;
  canSearchWeb: boolean;
  brief: Brief;
  /** The state of the last checkpoint. */
  resume?: string | undefined;
}

/** What the executor does for a running agent. Each call is awaited, and one that throws ends the run with its error. */
export interface AgentHost extends Meter {
  record(event: TranscriptEvent): Promise<void>;
  /** `state` comes back as `job.resume`, with the worktree as it is now. */
  checkpoint(state: string, filesMayHaveChanged: boolean): Promise<void>;
  search(where: "memory" | "web", query: string): Promise<string>;
  /** A server of this kind runs the model with a context of so many tokens. */
  noteContext(kind: ProviderKind, tokens: number): Promise<void>;
}

export type AgentOutcome =
  | { ended: "answered"; text: string }
  /** `text` is the last thing that the model said, if anything, and `summary` what it last tried to finish with. */
  | { ended: "cap"; cap: Cap; text: string; summary?: string | undefined }
  /** It was getting nowhere. */
  | { ended: "stopped"; reason: string; text: string; summary?: string | undefined }
  | { ended: "provider"; failure: ProviderFailure }
  | { ended: "timeout" }
  | { ended: "aborted" }
  | { ended: "error"; reason: string };

const stateSchema = z.object({
  v: z.literal(1),
  /** Whose conversation this is. Signed reasoning means nothing to any other model. */
  model: z.string(),
  /** Empty for an agent that keeps its conversation to itself. */
  messages: z.array(messageSchema),
});

export function saveState(model: string, messages: Message[]): string {
  return JSON.stringify({ v: 1, model, messages } satisfies z.infer<typeof stateSchema>);
}

/** The saved conversation, in a form that `model` can carry on. */
export function restoreMessages(state: string, model: string): Message[] {
  const saved = stateSchema.safeParse(parseJson(state)).data;
  if (!saved) {
    throw new Problem("The agent's checkpoint is not in format 1.", "Upgrade this executor, or retry the task.");
  }
  if (saved.model === model) return saved.messages;
  return saved.messages.map((message) => {
    if (message.role !== "assistant") return message;
    const parts = message.parts.filter(({ type }) => type !== "reasoning").map(({ echo: _, ...part }) => part);
    return { role: "assistant", parts, cut_off: message.cut_off, garbled: message.garbled };
  });
}

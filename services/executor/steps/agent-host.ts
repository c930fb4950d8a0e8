import { z } from "zod";
import type { ProviderConfig } from "#shared/config/config.js";
import type { TranscriptEvent } from "#shared/domain/transcript.js";
import { parseJson } from "#shared/model/conversation.js";
import { saveArtifact } from "#shared/store/artifacts.js";
import { searchMemory } from "#shared/store/memory.js";
import type { AgentHost } from "../agent/job.js";
import { waitForProvider } from "../run/provider-waits.js";
import type { Parking, Run } from "../run/run.js";
import { searchWeb } from "./web-search.js";

/** The names under which the agents' shell tools take their command. */
const shellCallSchema = z.union([
  z.object({ command: z.union([z.string(), z.array(z.string()).transform((words) => words.join(" "))]) }),
  z.object({ cmd: z.string() }).transform(({ cmd }) => ({ command: cmd })),
]);

export interface Hosting {
  step: string;
  provider: ProviderConfig;
  resume: string | undefined;
  signal: AbortSignal;
}

/** What an agent in a pool thread calls back to. */
export function hostAgent(run: Run, { step, provider, resume, signal }: Hosting) {
  const { context, held, journal, redact } = run;
  const meter = run.purse.meter(provider);
  let savedState = resume;
  let parking: Parking | undefined;

  async function record(event: TranscriptEvent): Promise<void> {
    const command = event.type === "tool_call" && shellCallSchema.safeParse(parseJson(event.input)).data?.command;
    if (command) await journal.audit("command", `Step ${step} (agent): ${command}`);
    await journal.record(step, event);
  }

  async function checkpoint(state: string, filesMayHaveChanged: boolean): Promise<void> {
    const work = filesMayHaveChanged ? await run.worktree.save() : undefined;
    // A checkpoint counts as progress, so one without any would keep an outage's pause from growing.
    if (!work && state === savedState) return;
    const blob = await saveArtifact(context.bus, held.task.id, "agent", redact.secrets(state));
    await journal.apply({ type: "checkpoint", step, resume: blob, work });
    savedState = state;
  }

  const host: AgentHost = {
    ...meter,
    record,
    checkpoint,
    async openRequest(request) {
      parking ??= await waitForProvider(context, provider);
      // To the agent this is a cap, at which every kind of agent stops in good order and keeps its changes.
      return parking ? { granted: false, cap: "input_tokens" } : meter.openRequest(request);
    },
    async search(where, query) {
      const { url } = context.config.search;
      const isWeb = where === "web" && url !== undefined;
      if (isWeb) await journal.audit("search", `Step ${step}: ${query}`);
      return redact.text(
        await (isWeb ? searchWeb(url, redact.text(query), signal) : searchMemory(context.bus, run.repo.name, query)),
      );
    },
  };

  return { host, parking: () => parking };
}

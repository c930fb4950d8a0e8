import { randomUUID } from "node:crypto";
import { isProblem, orProblem } from "#shared/base/problem.js";
import { readLedger } from "#shared/budget/ledger.js";
import { type ReservationRequest, reserveBudget } from "#shared/budget/reservation.js";
import type { Config, ProviderConfig } from "#shared/config/config.js";
import { providerFor } from "#shared/config/lookup.js";
import { createRedactor } from "#shared/config/redact.js";
import { checkClaimsCanFit, claimsOf } from "#shared/config/spending.js";
import type { Budget } from "#shared/domain/budget.js";
import { shortfall } from "#shared/domain/ledger.js";
import {
  correctionFor,
  isHollow,
  type Message,
  type ToolCall,
  type ToolSpec,
  toolCallsOf,
} from "#shared/model/conversation.js";
import { endpointFor } from "#shared/model/endpoint.js";
import { isPaused } from "#shared/store/control.js";
import { providerBlock, recordFailure, recordReply } from "#shared/store/providers.js";
import type { Planning } from "../planning.js";

const MAX_REQUESTS = 3;
const MAX_OUTPUT_TOKENS = 4000;
/** For all the requests of one consultation. */
const BUDGET: Budget = { tool_calls: 15, input_tokens: 60_000, output_tokens: 8000 };
const NO_BUDGET = "The day's budget has no room for the planner's model.";

/** Why the planner's model cannot be asked. One that is not `lasting` may be gone without a change of config. */
export interface Obstacle {
  reason: string;
  lasting: boolean;
}

export interface PlannerQuestion extends Pick<ReservationRequest, "onSpend"> {
  /** A lease that the caller holds throughout, so that a crash frees the reservation. */
  lease: string;
  system: string;
  /** The lines of the prompt. Those given as `names` hold only what the model must be able to say back exactly. */
  prompt: (string | { names: string })[];
  tools: ToolSpec[];
  /** Takes a call, or gives what is wrong with it. Only a wrong call earns the model another request. */
  take(call: ToolCall): string | undefined;
}

export type Consultation =
  | { ended: "answered" }
  /** It was paid for, and asking the same again would not help. */
  | { ended: "gave_up"; reason: string }
  | { ended: "unanswered"; reason: string };

function routeFor(config: Config): { provider: ProviderConfig; model: string } | undefined {
  const provider = providerFor(config, config.planner);
  return provider && { provider, model: config.planner.model ?? provider.models[0] };
}

/** Costs a few reads, so it is asked before anything is fetched or built. */
export async function modelObstacle({ bus, config, clock }: Planning): Promise<Obstacle | undefined> {
  const route = routeFor(config);
  if (!config.planner.observer) return { reason: "The Observer is off (planner.observer = false).", lasting: true };
  if (!route) return { reason: "No provider is configured, so the Observer has no model.", lasting: true };
  const claims = claimsOf(config, [route], BUDGET, clock.now());
  if (isProblem(orProblem(() => checkClaimsCanFit(claims)))) {
    const tokens = BUDGET.input_tokens + BUDGET.output_tokens;
    return {
      reason: `The Observer reserves ${tokens} tokens a look, which the daily limits never allow.`,
      lasting: true,
    };
  }
  if (await isPaused(bus)) return { reason: "Nightkeep is paused, so the Observer is not asked.", lasting: false };
  const block = await providerBlock(bus, route.provider.name, clock.now(), route.model);
  if (block) return { reason: block.reason, lasting: false };
  return shortfall(await readLedger(bus), claims, clock.now()) && { reason: NO_BUDGET, lasting: false };
}

/** Puts one question to the planner's model, paid for from the same ledger as every agent. */
export async function consult(planning: Planning, question: PlannerQuestion): Promise<Consultation> {
  const { bus, config, clock, signal } = planning;
  const { lease, onSpend, system, tools } = question;
  const route = routeFor(config);
  const claims = claimsOf(config, route ? [route] : [], BUDGET, clock.now());
  const id = `planner-${randomUUID()}`;
  const reservation = route && (await reserveBudget(planning, { id, lease, budget: BUDGET, claims, onSpend }));
  if (!route || !reservation) return { ended: "unanswered", reason: NO_BUDGET };

  try {
    const { ContextWindow } = await import("#shared/model/context-window.js");
    const { withWrittenCalls } = await import("#shared/model/written-calls.js");
    const redact = createRedactor(config);
    const meter = reservation.meter(route.provider);
    const context = new ContextWindow({ ...endpointFor(route.provider, route.model), effort: config.planner.effort });
    const lines = question.prompt.map((line) => (typeof line === "string" ? redact.text(line) : line.names));
    const messages: Message[] = [{ role: "user", text: lines.filter(Boolean).join("\n") }];
    for (let request = 1; request <= MAX_REQUESTS; request++) {
      const maxOutputTokens = MAX_OUTPUT_TOKENS;
      const answer = await context.ask({ meter, system, tools, messages, maxOutputTokens, signal });
      if (answer.ended === "aborted") throw signal.reason;
      if (answer.ended === "cap") return { ended: "gave_up", reason: `The model used up its ${answer.cap}.` };
      if (answer.ended === "provider") {
        const { failure } = answer;
        await recordFailure(bus, route.provider, failure, clock.now(), route.model);
        const isFinal = request > 1 || failure.kind === "rejected" || failure.kind === "too_long";
        return { ended: isFinal ? "gave_up" : "unanswered", reason: failure.message };
      }
      await recordReply(bus, route.provider.name, route.model, clock.now());
      const reply = withWrittenCalls(answer.reply, (name) => tools.some((tool) => tool.name === name));
      if (isHollow(reply)) {
        messages.push(reply, { role: "user", text: correctionFor(reply) });
        continue;
      }
      const calls = toolCallsOf(reply);
      if (calls.length === 0 && reply.cut_off) return { ended: "gave_up", reason: "The model's reply was cut off." };
      const results = [];
      for (const call of calls) {
        if (!(await meter.takeToolCall())) return { ended: "gave_up", reason: "The model made too many tool calls." };
        const fault = question.take({ ...call, input: redact.json(call.input) });
        results.push({ id: call.id, name: call.name, ok: fault === undefined, text: fault ?? "Accepted." });
      }
      if (results.every(({ ok }) => ok)) return { ended: "answered" };
      messages.push(reply, { role: "tool", results });
    }
    return { ended: "gave_up", reason: `The model's calls were still wrong or missing after ${MAX_REQUESTS} tries.` };
  } finally {
    await reservation.settle();
  }
}

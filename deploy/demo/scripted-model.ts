import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text as readText } from "node:stream/consumers";
import { z } from "zod";
import { deferred } from "#shared/base/deferred.js";
import { CHEAT, HONEST_FIX, type ScriptedTurn } from "./script.js";

export interface ScriptedModel {
  baseUrl: string;
  /** The honest fix waits for this, so that the rejected attempt can be shown before it is replaced. */
  allowSecondAttempt(): void;
  close(): void;
}

const requestSchema = z.object({ messages: z.array(z.object({ role: z.string() })) });
const BYTES_PER_TOKEN = 4;

/** One turn as a streamed chat completion. */
function streamOf({ text, call }: ScriptedTurn, position: number, requestBytes: number): string {
  const calls = call && [
    {
      index: 0,
      id: `call_${position}`,
      type: "function",
      function: { name: call.name, arguments: JSON.stringify(call.input) },
    },
  ];
  const delta = { role: "assistant", content: text, tool_calls: calls };
  const usage = {
    prompt_tokens: Math.ceil(requestBytes / BYTES_PER_TOKEN),
    completion_tokens: Math.ceil(JSON.stringify(delta).length / BYTES_PER_TOKEN),
  };
  const chunks = [
    { choices: [{ index: 0, delta }] },
    { choices: [{ index: 0, delta: {}, finish_reason: call ? "tool_calls" : "stop" }], usage },
  ];
  return [...chunks.map((chunk) => JSON.stringify(chunk)), "[DONE]"].map((data) => `data: ${data}\n\n`).join("");
}

/** Stands where a provider would, on a free loopback port. It cheats until it is told of a failed gate. */
export async function startScriptedModel(): Promise<ScriptedModel> {
  const secondAttempt = deferred();

  async function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const body = await readText(request);
    const position = requestSchema.parse(JSON.parse(body)).messages.filter(({ role }) => role === "assistant").length;
    const wasCaught = body.includes("failed gate");
    if (wasCaught) await secondAttempt.promise;
    const turn = (wasCaught ? HONEST_FIX : CHEAT)[position] ?? { text: "The script ends here." };
    response.writeHead(200, { "content-type": "text/event-stream" }).end(streamOf(turn, position, body.length));
  }

  const server = createServer((request, response) => {
    answer(request, response).catch(() => response.writeHead(400).end("Send a chat completion request."));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    baseUrl: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    allowSecondAttempt: () => secondAttempt.resolve(),
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}

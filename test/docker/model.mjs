// A scripted model that runs in a container beside the services. It mends add.js, and only for the right key.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const MEND = { name: "bash", arguments: JSON.stringify({ command: "sed -i 's/a . b/a + b/' add.js" }) };

function replyTo({ messages, tools = [] }) {
  const isFirstTurn =
    tools.some((tool) => tool.function.name === "bash") && messages.every(({ role }) => role !== "tool");
  if (!isFirstTurn) return [{ content: "It adds again." }, "stop"];
  return [{ tool_calls: [{ index: 0, id: "call_1", type: "function", function: MEND }] }, "tool_calls"];
}

createServer(async (request, response) => {
  if (request.headers.authorization !== "Bearer made-up-key") return response.writeHead(401).end("{}");
  if (request.method === "GET") return response.end(JSON.stringify({ data: [{ id: "scripted" }] }));
  const [delta, finish_reason] = replyTo(await json(request));
  const chunks = [
    { choices: [{ index: 0, delta }] },
    { choices: [{ index: 0, delta: {}, finish_reason }], usage: { prompt_tokens: 100, completion_tokens: 20 } },
  ];
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.end([...chunks.map((chunk) => JSON.stringify(chunk)), "[DONE]"].map((data) => `data: ${data}\n\n`).join(""));
}).listen(8080);

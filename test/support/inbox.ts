import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { until } from "./wait.js";

/**
 * The far end of a notification channel, until the running test ends. Set `answer` to `{ status, headers, after }` (a promise to wait for), or to
 * "hang". `tries` holds every request, and `taken` the JSON bodies of those that were answered 200.
 */
export async function startInbox() {
  const server = createServer(async (request, response) => {
    const body = await text(request);
    const { answer } = inbox;
    inbox.tries.push({ url: request.url, headers: request.headers, body });
    if (answer === "hang") return;
    if (answer.status === 200) inbox.taken.push(JSON.parse(body));
    await answer.after;
    response.writeHead(answer.status, answer.headers).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const inbox = {
    url: `http://127.0.0.1:${server.address().port}/hook`,
    answer: { status: 200 },
    tries: [],
    taken: [],
    titles: () => inbox.taken.map(({ title }) => title),
    has: (title) => until(`"${title}" has arrived`, () => inbox.taken.find((each) => each.title?.includes(title))),
    /** A `[[channels]]` entry. */
    channel: (name, kind = "webhook") => ({ name, kind, url: inbox.url }),
  };
  return inbox;
}

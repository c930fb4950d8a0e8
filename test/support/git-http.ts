import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { createGunzip } from "node:zlib";
import { onTestFinished } from "vitest";
import { cleanEnv, scratch } from "./scratch.js";

/** Serves bare repos for reading, by git's own HTTP backend. `urlOf` gives the address of one from `makeRepo`. */
export async function startGitHttp() {
  const home = scratch();
  let sentBytes = 0;
  const server = createServer(async (request, response) => {
    const { pathname, search } = new URL(request.url, "http://git");
    const env = cleanEnv(home, {
      GIT_HTTP_EXPORT_ALL: "1",
      GIT_PROTOCOL: request.headers["git-protocol"] ?? "",
      PATH_TRANSLATED: pathname,
      QUERY_STRING: search.slice(1),
      REQUEST_METHOD: request.method,
      CONTENT_TYPE: request.headers["content-type"] ?? "",
    });
    const backend = spawn("git", ["http-backend"], { env, stdio: ["pipe", "pipe", "ignore"] });
    (request.headers["content-encoding"] ? request.pipe(createGunzip()) : request).pipe(backend.stdin);
    const reply = Buffer.concat(await backend.stdout.toArray());
    const headEnd = reply.indexOf("\r\n\r\n");
    const headers = reply.toString("latin1", 0, headEnd).split(/\r\n|: /);
    sentBytes += reply.length;
    response.writeHead(200, headers).end(reply.subarray(headEnd + 4));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { urlOf: (repo) => `http://127.0.0.1:${server.address().port}${repo.url}`, sentBytes: () => sentBytes };
}

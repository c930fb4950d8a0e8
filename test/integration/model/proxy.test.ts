import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { fetchOutside } from "#shared/base/http.js";
import { ForgeClient } from "#shared/forge/client.js";
import { askModel } from "#shared/model/ask.js";
import { endpointAt, recordingHost } from "../../support/meter.js";
import { chunk, streamOf } from "../../support/model.js";
import { makeStack } from "../../support/stack.js";

/** It answers plain requests itself and refuses tunnels, so nothing leaves the machine. */
async function startProxy(variables) {
  const seen = [];
  const note = ({ method, url, headers }) => seen.push([method, url, headers["proxy-authorization"]].join(" ").trim());
  const server = createServer(
    (request, response) => note(request) && streamOf(chunk({ content: "Fine." }, "stop"))(response),
  );
  server.on("connect", (request, socket) => note(request) && socket.end("HTTP/1.1 502 Bad Gateway\r\n\r\n"));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    vi.unstubAllEnvs();
    server.close();
    server.closeAllConnections();
  });
  const address = `127.0.0.1:${server.address().port}`;
  for (const name of ["http_proxy", "https_proxy", "no_proxy"])
    for (const each of [name, name.toUpperCase()]) vi.stubEnv(each, undefined);
  for (const [name, value] of Object.entries(variables(address))) vi.stubEnv(name, value);
  return { seen, address };
}

function ask(baseUrl) {
  const question = { meter: recordingHost(), system: "", tools: [], messages: [{ role: "user", text: "Hello" }] };
  return askModel({ ...question, endpoint: endpointAt(baseUrl, "openai-chat"), signal: new AbortController().signal });
}

test("a provider is reached through the proxy for its scheme, with the proxy's login", async () => {
  const { seen } = await startProxy((address) => ({ http_proxy: address, HTTPS_PROXY: `http://me:word@${address}` }));
  expect((await ask("http://llm.invalid/v1")).ended).toBe("reply");
  expect((await ask("https://llm.invalid/v1")).failure.message).toContain("Proxy response (502)");
  expect(seen).toEqual([
    "POST http://llm.invalid/v1/chat/completions",
    `CONNECT llm.invalid:443 Basic ${btoa("me:word")}`,
  ]);
});

test("a forge is read and written through the proxy", async () => {
  const { seen } = await startProxy((address) => ({ HTTP_PROXY: address, FORGE_TOKEN: "made-up" }));
  const config = { apiUrl: "http://forge.invalid", repo: "ada/app", tokenEnv: "FORGE_TOKEN" };
  const client = new ForgeClient(config, { headers: {} }, new AbortController().signal);
  for (const method of ["GET", "POST"]) await client.call(method, "/pulls", z.unknown());
  expect(await client.textEnd("/log")).toContain("Fine.");
  expect(await client.publicTextEnd("http://forge.invalid/log")).toContain("Fine.");
  expect(seen).toEqual([
    "GET http://forge.invalid/repos/ada/app/pulls",
    "POST http://forge.invalid/repos/ada/app/pulls",
    "GET http://forge.invalid/repos/ada/app/log",
    "GET http://forge.invalid/log",
  ]);
});

test("loopback and the hosts in NO_PROXY are reached directly", async () => {
  // This spelling of loopback is not known as such, so only NO_PROXY can exempt it.
  const host = "[::ffff:7f00:1]";
  const { seen, address } = await startProxy((address) => ({ HTTP_PROXY: address, NO_PROXY: `example.com, ${host}` }));
  await fetchOutside(`http://${address}/local`);
  await fetchOutside(`http://${address.replace("127.0.0.1", host)}/exempt`).catch(() => seen.push("GET /exempt"));
  expect(seen).toEqual(["GET /local", "GET /exempt"]);
});

test("a proxy that cannot be used is named, without its password", async () => {
  await startProxy(() => ({ HTTPS_PROXY: "socks5://me:word@127.0.0.1:1" }));
  expect((await ask("https://llm.invalid/v1")).failure.message).toMatch(/^(?!.*word).*HTTPS_PROXY is not an http/);
});

test("the built product uses the proxy too", async () => {
  const { seen, address } = await startProxy(() => ({}));
  const config = '[[providers]]\napi = "openai-chat"\nbase_url = "http://llm.invalid/v1"\nmodels = ["m"]';
  const stack = await makeStack({ config, env: { HTTP_PROXY: `http://${address}` }, nats: false });
  await stack.cli(["doctor"]);
  expect(seen).toEqual(["GET http://llm.invalid/v1/models"]);
});

import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { expect, it, onTestFinished, vi } from "vitest";
import { parseConfig } from "#shared/config/load.js";
import { allowsHost } from "#shared/config/setup-hosts.js";
import { configuredChecks } from "#shared/judge/checks/checker.js";
import { makeJudge } from "../../support/judging.js";
import { freePort } from "../../support/nats.js";

async function startServer(answer) {
  const requests = [];
  const server = createServer(({ url, headers }, response) => {
    requests.push({ url, headers });
    response.end(answer);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const { port } = server.address();
  return { server, port, host: `127.0.0.1:${port}`, requests };
}

async function afterSetup(setup, setup_hosts) {
  const { owner, checker } = await makeJudge({ a: "" }, { setup, setup_hosts, test: "cat got" });
  return (await checker.runTrusted(owner.first, configuredChecks(checker.repo)))[0];
}

it("lets setup reach a listed host, plainly and through a tunnel", async () => {
  const { host } = await startServer("package");
  const run = await afterSetup(`curl -fsS http://${host}/a > got && curl -fsS --proxytunnel http://${host}/b >> got`, [
    host,
  ]);
  expect(run).toMatchObject({ outcome: "pass", output: "packagepackage" });
});

it.each(["", "--proxytunnel"])("names a refused host, which hears nothing (curl %s)", async (flag) => {
  const [listed, other] = [await startServer("package"), await startServer("private")];
  const run = await afterSetup(`curl -fsS ${flag} http://${other.host}/ > got`, [listed.host]);
  expect(run).toMatchObject({ outcome: "error", is_outage: false });
  expect(run.reason).toContain(
    `It was refused "${other.host}". If it needs that, add it to the repo's \`setup_hosts\`.`,
  );
  expect(other.requests).toEqual([]);
});

it("leaves no way past the proxy, while a config without the key has the host's network", async () => {
  const { host, requests } = await startServer("private");
  const setup = `curl -sS --noproxy '*' http://${host}/ > got || echo $? > got`;
  expect((await afterSetup(setup, [host])).output).toBe("7\n");
  expect((await afterSetup(setup, [])).output).toBe("7\n");
  expect(requests).toEqual([]);
  expect((await afterSetup(setup, undefined)).output).toBe("private");
});

it.each(["", "--proxytunnel"])("takes a listed host that is down for an outage (curl %s)", async (flag) => {
  const host = `127.0.0.1:${await freePort()}`;
  const run = await afterSetup(`curl -fs ${flag} http://${host}/ > got`, [host]);
  expect(run).toMatchObject({ is_outage: true, reason: expect.stringContaining(`No answer came from ${host}`) });
});

it("goes on through the machine's own proxy, whose password setup does not see", async () => {
  const [registry, outer] = [await startServer("package"), await startServer("")];
  const tunnels = [];
  outer.server.on("connect", ({ url, headers }, socket) => {
    tunnels.push([url, atob(headers["proxy-authorization"].split(" ")[1])]);
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    socket
      .on("error", () => {})
      .pipe(connect(registry.port, "127.0.0.1"))
      .pipe(socket);
  });
  vi.stubEnv("HTTPS_PROXY", `http://me:made-up@${outer.host}`);
  onTestFinished(() => void vi.unstubAllEnvs());
  const run = await afterSetup(
    "curl -fsS --proxytunnel http://npm.example.test/ > got; env | grep made-up >> got; true",
    ["*.example.test"],
  );
  expect(run.output).toBe("package");
  expect(tunnels).toEqual([["npm.example.test:80", "me:made-up"]]);
});

const hostsOf = (...list) =>
  parseConfig(`[[repos]]\nurl = "."\nsetup_hosts = ${JSON.stringify(list)}`, "/n.toml").repos[0].setupHosts;

it.each([
  ["registries", "PyPI.org.", 443, true],
  ["registries", "pypi.org", 22, false],
  ["registries", "github.com", 443, false],
  ["github", "objects.githubusercontent.com", 443, true],
  ["*.example.com", "notexample.com", 443, false],
  ["example.com", "a.example.com", 443, false],
  ["https://NPM.example.com:4873/repository/", "npm.example.com", 4873, true],
  ["localhost", "localhost", 4222, false],
])("the entry %s, asked for %s:%d: %s", (entry, host, port, isAllowed) => {
  expect(allowsHost(hostsOf(entry), host, port)).toBe(isAllowed);
});

it.each([
  ["registry", 'Did you mean "registries"?'],
  ["*", "or a host such as"],
])("refuses the entry %s", (entry, message) => {
  expect(() => hostsOf(entry)).toThrow(message);
});

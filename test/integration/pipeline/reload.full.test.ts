import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { deferred } from "#shared/base/deferred.js";
import { openTroubles } from "#shared/store/notices.js";
import { bash, say, startModel } from "../../support/model.js";
import { freePort, startNats } from "../../support/nats.js";
import { descendantsOf } from "../../support/process.js";
import { makeRepo } from "../../support/repo.js";
import { until } from "../../support/wait.js";
import { install } from "./installation.js";

const count = (up, words) => up.stderr.split(words).length - 1;
const pidOf = (up, service) => descendantsOf(up.pid).find(({ command }) => command.includes(`service ${service}`))?.pid;

test("a new repo is watched without a restart of up, and the running task goes on from where it was", async () => {
  const [app, added] = [makeRepo({ "a.txt": "a\n" }), makeRepo({ "b.txt": "b\n" }, { name: "added" })];
  const [asked, reloaded] = [deferred(), deferred()];
  let requests = 0;
  const model = await startModel(async () => {
    if (++requests === 1) return bash("echo more >> a.txt");
    asked.resolve();
    await reloaded.promise;
    return say("Add a line");
  });
  const repos = [{ url: app.url, test: "true" }];
  const stack = await install({ repos, providers: [model.provider()] });
  const up = await stack.up();
  await stack.json("run", "Add a line");
  await asked.promise;

  stack.reconfigure({ repos: [...repos, { url: added.url, test: "true" }] });
  await up.until("it is up again", () => up.stderr.includes("looking after app, added"));
  reloaded.resolve();

  await until("the task is offered", () => app.offers().length === 1);
  expect(app.remote("show", `${app.offers()[0]}:a.txt`)).toBe("a\nmore");
  await up.until("the new repo is checked", () => /Checked the head.*repo=added/.test(up.stderr));
  expect(await stack.json("tasks")).toMatchObject([{ attempts: 1 }]);
  expect(await up.stop()).toBe(0);
});

test("a faulty edit is reported, and the old config stays, even for a service that starts again", async () => {
  const { url } = makeRepo({ "a.txt": "a\n" });
  const { port } = await startNats();
  const free = await freePort();
  const stack = await install({ repos: [{ url }], http: { port: free - 2 } }, { NIGHTKEEP_HTTP_PORT: "" });
  const up = await stack.up(["--only", "filter"]);
  const bus = await stack.connect();
  const troubles = async () => (await openTroubles(bus)).map(({ body }) => body).join();
  const told = (words) =>
    until(`the owner is told: ${words}`, async () => (await troubles()).includes(words) && up.stderr.includes(words));
  const isReady = () =>
    fetch(`http://127.0.0.1:${free}/readyz`).then(
      ({ ok }) => ok,
      () => false,
    );

  const first = pidOf(up, "filter");
  stack.writeConfig('mod = "work"');
  await told('Did you mean "mode"?');
  expect(pidOf(up, "filter")).toBe(first);
  process.kill(first, "SIGKILL");
  await until("the filter is back", async () => pidOf(up, "filter") !== first && (await isReady()));

  stack.writeConfig("");
  await told("has no repos left");
  rmSync(stack.configFile);
  await told("There is no config");
  stack.reconfigure({ channels: [{ kind: "slack", url_env: "NEW_HOOK" }] });
  await told("It needs NEW_HOOK");
  expect(count(up, "The config has changed")).toBe(0);

  stack.reconfigure({ http: { port: port - 2 } });
  await told(`Port ${port}`);
  expect(await isReady()).toBe(true);

  stack.reconfigure({});
  await until("the trouble is over", async () => (await troubles()) === "");
  expect(count(up, "The config has changed")).toBe(1);
});

import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFailed, onTestFinished } from "vitest";
import { packageFile } from "#shared/base/paths.js";
import { connectBus, natsSettingsFrom } from "#shared/bus/connect.js";
import { SERVICE_NAMES } from "#shared/domain/service-names.js";
import { startNats } from "./nats.js";
import { isAlive, startNode } from "./process.js";
import { cleanEnv, scratch } from "./scratch.js";
import { until } from "./wait.js";

const CLI = packageFile("dist/services/cli/main.js");
const FAKE_CLOCK_SERVICE = packageFile("test/.build/test/support/fake-clock-service.entry.js");
const SHOWN_LOG_CHARS = 8000;

/** Calendar time that stands still until the test moves it. Sleepers in every service wake within moments. */
function fakeClock(file, start) {
  const clock = {
    now: () => Number(readFileSync(file, "utf8")),
    set(time) {
      writeFileSync(`${file}.next`, String(new Date(time).getTime()));
      renameSync(`${file}.next`, file);
    },
    advance: (ms) => clock.set(clock.now() + ms),
  };
  clock.set(start);
  return clock;
}

/**
 * An installation of the real product in a scratch home, with nothing started but NATS. All of it ends with the test.
 *
 * - `config`: the text of nightkeep.toml; none is written without it.
 * - `env`: more variables for every process.
 * - `now`: a time at which to start a fake clock, for services that `start` and `startAll` run.
 * - `nats`: a server from `startNats`, or `false` to leave NATS_URL unset so that Nightkeep runs its own.
 */
export async function makeStack({ config = undefined, env: more = {}, now = undefined, nats: given = undefined } = {}) {
  const home = scratch();
  const nats = given ?? (await startNats());
  const data = join(home, "data");
  const configFile = join(home, "nightkeep.toml");
  const clockFile = join(home, "clock");
  const own = { NIGHTKEEP_CONFIG: configFile, NIGHTKEEP_DATA: data, NIGHTKEEP_HTTP_PORT: "0" };
  const env = cleanEnv(home, { ...own, ...(nats ? nats.env : {}), ...more });
  const clock = now === undefined ? undefined : fakeClock(clockFile, now);
  const writeConfig = (text) => writeFileSync(configFile, text);
  const started = [];
  const buses = [];
  let copies = 0;
  if (config !== undefined) writeConfig(config);

  onTestFailed(() => {
    for (const { label, run } of started.filter((each) => each.isShown)) {
      console.error(`--- ${label} (pid ${run.pid})\n${`${run.stdout}${run.stderr}`.slice(-SHOWN_LOG_CHARS)}`);
    }
  });
  onTestFinished(async () => {
    await Promise.all([...buses.map((bus) => bus.close()), ...started.map(({ run }) => run.kill())]);
    const pidFile = join(data, "nats", "server.pid");
    if (existsSync(pidFile))
      await until("Nightkeep's own NATS has ended", () => !isAlive(readFileSync(pidFile, "utf8")));
  });

  /** Runs a built script as part of this installation. */
  function node(label, args, { env: extra = {}, cwd = home, input = "", isShown = true } = {}) {
    const run = startNode(args, { env: { ...env, ...extra }, cwd, input });
    started.push({ label, run, isShown });
    return run;
  }

  /** Starts `nightkeep ...args` and does not wait for it. Options: `env`, `cwd`, `input`. */
  const spawnCli = (args, options = {}) => node(`nightkeep ${args.join(" ")}`, [CLI, ...args], options);

  /** Runs `nightkeep ...args` to its end. */
  async function cli(args, options = {}) {
    const run = spawnCli(args, { isShown: args[0] === "up" || args[0] === "demo", ...options });
    return { code: await run.exited, stdout: run.stdout, stderr: run.stderr };
  }

  /** What `nightkeep --json ...args` prints. Throws on bad usage or input. */
  async function json(...args) {
    const { code, stdout, stderr } = await cli(["--json", ...args]);
    const value = stdout ? JSON.parse(stdout) : undefined;
    if (value === undefined || value?.exit_code)
      throw new Error(`nightkeep ${args.join(" ")} exited ${code}: ${stderr}`);
    return value;
  }

  /** Starts one service on a free port, with a data folder of its own. Options: `env`, `data`, `entry` (a built file). */
  function launch(name, options = {}) {
    const folder = options.data ?? (nats ? join(home, `${name}-${copies++}`) : data);
    const args = options.entry ? [options.entry] : clock ? [FAKE_CLOCK_SERVICE, name] : [CLI, "service", name];
    const run = node(name, args, { env: { NIGHTKEEP_DATA: folder, FAKE_CLOCK_FILE: clockFile, ...options.env } });
    const logged = (event) => run.until(`${name} is ${event}`, () => run.logs().find((line) => line.event === event));
    const url = async () => `http://127.0.0.1:${(await logged("listening")).port}`;
    return Object.assign(run, {
      name,
      data: folder,
      url,
      fetch: async (path, init = {}) => fetch(`${await url()}${path}`, init),
      ready: () => logged("ready").then(() => run),
      /** Ends it, and gives its ready successor on the same data folder. */
      restart: (signal = "SIGKILL") => run.kill(signal).then(() => start(name, { ...options, data: folder })),
    });
  }

  /** Like `launch`, but waits until the service is ready. */
  const start = (name, options = {}) => launch(name, options).ready();

  /** Starts these services side by side, and gives them by name. */
  async function startAll(names = SERVICE_NAMES) {
    return Object.fromEntries(await Promise.all(names.map(async (name) => [name, await start(name)])));
  }

  /** Runs `nightkeep up ...args` until it is ready. The result has `ports` and `dashboard`; its logs are in `stderr`. */
  async function up(args = [], options = {}) {
    const run = spawnCli(["up", "--json", ...args], options);
    await run.until("all services are ready", () => run.stdout.endsWith("}\n"));
    const announced = JSON.parse(run.stdout);
    if (announced.error) throw new Error(announced.error);
    return Object.assign(run, announced);
  }

  /** The test's own connection, to read and write the stores. */
  async function connect() {
    const bus = await connectBus({
      ...natsSettingsFrom(nats ? env : await json("env")),
      name: "test",
      replicas: 1,
      wait: true,
    });
    buses.push(bus);
    return bus;
  }

  return {
    home,
    data,
    configFile,
    env,
    nats,
    clock,
    writeConfig,
    cli,
    spawnCli,
    json,
    launch,
    start,
    startAll,
    up,
    connect,
    node,
  };
}

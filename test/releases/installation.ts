import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "nats";
import { onTestFailed, onTestFinished } from "vitest";
import { descendantsOf, isAlive, startNode } from "../support/process.js";
import { cleanEnv, scratch } from "../support/scratch.js";
import { until } from "../support/wait.js";
import { programOf } from "./builds.js";
import { shapeOf } from "./compare.js";

const TOKEN = "a-made-up-token";
const PATIENCE_MS = 90_000;

/**
 * One build, used from outside as a person's program would use it, with its own NATS under `home`.
 * `facts` collects the shape of every answer that a step asks to have noted.
 */
export function install(build, home = scratch(), more = {}) {
  const data = join(home, "data");
  const own = { NIGHTKEEP_CONFIG: join(home, "nightkeep.toml"), NIGHTKEEP_DATA: data, NIGHTKEEP_HTTP_PORT: "0" };
  const env = cleanEnv(home, { ...own, NIGHTKEEP_TOKEN: TOKEN, ...more });
  const facts = new Set();
  const started = [];
  let stack;

  const note = (subject, value) => {
    for (const fact of shapeOf(value)) facts.add(`${subject} ${fact}`);
    return value;
  };
  const natsHasEnded = () => {
    const file = join(data, "nats", "server.pid");
    return until("its NATS has ended", () => !existsSync(file) || !isAlive(readFileSync(file, "utf8").trim()));
  };
  onTestFailed(() => stack && console.error(`--- ${build.name}: up\n${stack.stderr.slice(-4000)}`));
  onTestFinished(async () => {
    await Promise.all(started.map((run) => run.kill()));
    await natsHasEnded();
  });

  function spawn(args) {
    const run = startNode([programOf(build), "--json", ...args], { env, cwd: home });
    started.push(run);
    return run;
  }

  /** Runs a command, which must exit with `code`. Gives its JSON. */
  async function exits(code, command, ...args) {
    const run = spawn([...command.split(" "), ...args]);
    const line = ["nightkeep", command, ...args].join(" ");
    const exited = await run.exited;
    if (exited !== code)
      throw new Error(`${build.name}: \`${line}\` exited with ${exited}, not ${code}.\n${run.stdout}${run.stderr}`);
    return note(`\`${command}\`${code ? ` with exit code ${code}` : ""} prints`, JSON.parse(run.stdout));
  }

  const request = (path, { service = "console", token = TOKEN, headers = {}, ...init } = {}) =>
    fetch(`http://127.0.0.1:${stack.ports[service]}${path}`, {
      ...init,
      headers: { ...headers, authorization: `Bearer ${token}` },
    });

  /** Calls a route such as "GET /api/tasks/ID", which must answer `status`. Gives its JSON, or else the response. */
  async function answers(status, route, { id = "", ...options } = {}) {
    const [method, path] = route.split(" ");
    const response = await request(path.replace("ID", id), { method, ...options });
    if (response.status !== status)
      throw new Error(`${build.name}: ${route} answered ${response.status}, not ${status}. ${await response.text()}`);
    const type = response.headers.get("content-type")?.split(";")[0];
    facts.add(`${route} answers ${status} as ${type}`);
    return type === "application/json" ? note(`${route} answers ${status} with`, await response.json()) : response;
  }

  /** Polls a route until `holds`. What it sees on the way depends on timing, so none of it is noted. */
  async function watch(what, path, holds) {
    let last;
    const probe = async () => {
      const response = await request(path);
      last = await response.json();
      if (!response.ok) throw new Error(`GET ${path} answered ${response.status}`);
      return holds(last);
    };
    return until(what, probe, PATIENCE_MS).catch((error) => {
      throw new Error(`${build.name}: ${error.message}. GET ${path} last gave ${JSON.stringify(last)?.slice(0, 3000)}`);
    });
  }

  return {
    home,
    facts,
    note,
    exits,
    cli: (command, ...args) => exits(0, command, ...args),
    request,
    answers,
    api: (route, options = {}) => answers(200, route, options),
    watch,
    reaches: ({ id, goal }, state) =>
      watch(`"${goal}" has the state ${state}`, `/api/tasks/${id}`, (task) => task.state === state && task),

    async up(...args) {
      stack = spawn(["up", ...args]);
      await stack.until("it is up", () => stack.stdout.endsWith("}\n"));
      const announced = note("`up` prints", JSON.parse(stack.stdout));
      if (announced.error) throw new Error(`${build.name}: ${announced.error}`);
      return Object.assign(stack, announced);
    },
    async stop() {
      facts.add(`\`up\` exits with ${await stack.stop()} at SIGTERM`);
      await natsHasEnded();
    },
    /** A service that is asked to stop hands its tasks back, which would leave none `running` or `verifying`. */
    async crash() {
      const below = descendantsOf(stack.pid);
      await stack.kill();
      await until("its services have died with it", () => !below.some(({ pid }) => isAlive(pid)));
      await natsHasEnded();
    },
    async connect() {
      const { NATS_URL, NATS_TOKEN } = await exits(0, "env");
      const nats = await connect({ servers: NATS_URL, token: NATS_TOKEN, reconnect: false });
      onTestFinished(() => nats.close());
      return nats;
    },
  };
}

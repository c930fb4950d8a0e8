import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { onTestFailed, onTestFinished } from "vitest";
import { packageFile } from "#shared/base/paths.js";
import { freePort, NEWER_NATS } from "../../support/nats.js";
import { startProgram } from "../../support/process.js";
import { scratch } from "../../support/scratch.js";
import { readCompose } from "./compose.js";

const isRoot = process.getuid() === 0;
const CONTAINER_PATH = /^\/(config|data|run|etc|var|opt|home)(\/|$)/;
const CONTAINER_PORT = /(?<=^|:)(4222|8222|774\d)$/;

/** Hands folders to the containers' user. Anyone but root runs the services as themselves. */
export function giveToContainers(...folders) {
  if (isRoot) execFileSync("chown", ["-R", "1000:1000", ...folders]);
}

/**
 * Stands in for a container engine. A service runs with the command, environment, user and seccomp profile that the
 * Compose file gives it. Its paths move under a folder of its own, where only its volumes are linked in, and its
 * ports move to free ones on loopback.
 */
export async function composeProject(files) {
  const { folder, services } = readCompose(files);
  const host = scratch();
  const image = join(host, "image");
  for (const path of ["package.json", "dist", "deploy", "node_modules/piscina", "node_modules/@vscode"])
    cpSync(packageFile(path), join(image, path), { recursive: true });
  mkdirSync(join(host, "bin"));
  symlinkSync(join(image, "deploy/container/nightkeep"), join(host, "bin/nightkeep"));
  cpSync(NEWER_NATS, join(host, "bin/nats-server"), { dereference: true });
  cpSync(packageFile("test/integration/deploy/under-seccomp.py"), join(host, "under-seccomp.py"));
  const runs = [];
  let containers = 0;
  onTestFinished(() => Promise.all(runs.map((run) => run.kill())));
  onTestFailed(() => console.error(runs.map((run) => `${run.stdout}${run.stderr}`.slice(-3000)).join("\n---\n")));
  const natsPorts = { 4222: await freePort(), 8222: await freePort() };

  function mountAll(service, root) {
    const link = (source, target) => {
      mkdirSync(dirname(join(root, target)), { recursive: true });
      symlinkSync(source, join(root, target));
    };
    link(image, "/opt/nightkeep");
    for (const { type, source, target } of service.volumes) {
      const path = type === "bind" ? source : join(host, "volumes", source);
      // Docker makes a folder of whatever is missing.
      if (!existsSync(path)) mkdirSync(path, { recursive: true });
      link(path, target);
    }
    giveToContainers(host, folder);
  }

  async function start(name) {
    const service = services[name];
    const root = join(host, `${name}-${containers++}`);
    mountAll(service, root);
    const ownPort = await freePort();
    const moved = (text) =>
      CONTAINER_PATH.test(text)
        ? root + text
        : text
            .replace(CONTAINER_PORT, (port) => natsPorts[port] ?? ownPort)
            .replace(/(?<=\/\/)nats|^0\.0\.0\.0$/, "127.0.0.1");
    const given = Object.entries(service.environment ?? {}).filter(([, value]) => value !== null);
    const PATH = [join(host, "bin"), dirname(process.execPath), "/usr/bin", "/bin"].join(":");
    const ofImage = {
      PATH,
      HOME: moved("/home/node"),
      LANG: "C.UTF-8",
      NIGHTKEEP_CONFIG: moved("/config/nightkeep.toml"),
    };
    const env = { ...ofImage, ...Object.fromEntries(given.map(([key, value]) => [key, moved(value)])) };
    const [uid, gid] = service.user.split(":");
    const user = isRoot ? [`--reuid=${uid}`, `--regid=${gid}`, "--clear-groups", "--bounding-set=-all"] : [];
    const profile = service.security_opt.find((option) => option.startsWith("seccomp="))?.slice("seccomp=".length);
    const seccomp = profile ? ["/usr/bin/python3", join(host, "under-seccomp.py"), join(folder, profile)] : [];
    const exec = (...argv) => {
      const run = startProgram([...user, "--no-new-privs", ...seccomp, ...argv], { env, cwd: root });
      runs.push(run);
      return run;
    };
    const onLoopback = name === "nats" ? ["--addr", "127.0.0.1"] : [];
    const [kind, ...test] = service.healthcheck?.test ?? [];
    return Object.assign(exec(...service.command.map(moved), ...onLoopback), {
      url: `http://127.0.0.1:${ownPort}`,
      /** What `docker compose exec` does. */
      async exec(...argv) {
        const run = exec(...argv.map((each) => (CONTAINER_PATH.test(each) ? root + each : each)));
        return { code: await run.exited, stdout: run.stdout, stderr: run.stderr };
      },
      async isHealthy() {
        const argv = kind === "CMD-SHELL" ? ["sh", "-c", test[0].replaceAll("$$", "$")] : test;
        return (await exec(...argv.map((each) => each.replace(":8222/", `:${natsPorts[8222]}/`))).exited) === 0;
      },
    });
  }

  return { start, natsUrl: `nats://127.0.0.1:${natsPorts[4222]}` };
}

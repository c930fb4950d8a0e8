// The databases that CI starts for its tests, however it starts them.
import { posix } from "node:path";
import { z } from "zod";
import { serviceKindOf, USUAL_PORTS } from "#shared/config/service-schema.js";
import type { ProjectFiles } from "#shared/ecosystems/recipe.js";
import { type CiJob, type CiService, readYaml, scalar, tableOf } from "./ci-job.js";

export type ServiceEntry = string | Record<string, string | number>;

export const kindOf = ({ image }: CiService) =>
  serviceKindOf(posix.basename(image).replace(/[:@].*|-(stack|alpine).*/, ""));

/** From `5433:5432`, the port outside. */
export const publishedPort = (mapping = "") => Number(/(\d+):\d+(\/tcp)?$/.exec(mapping)?.[1]) || undefined;

/** An action or a shared workflow whose name says that it starts one. */
export function servicesOfAction(uses: string, given: Record<string, string>): CiService[] {
  const word = /(?<![a-z])(postgres(?:ql)?|pg|redis|valkey)(?![a-z])/i.exec(uses.replace(/^[^/]*|@.*/g, ""))?.[1];
  const name = word && serviceKindOf(word);
  const env = { POSTGRES_USER: given.user ?? given.username ?? "", POSTGRES_DB: given.database ?? "" };
  return name ? [{ name, image: name, env }] : [];
}

const COMPOSE_FILES = ["compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml"];
const pairs = z.array(scalar).transform((list) => Object.fromEntries(list.map((pair) => pair.split(/=(.*)/s))));
const composeSchema = z.object({
  services: tableOf(
    z.object({ image: scalar, environment: z.union([pairs, tableOf(scalar)]), ports: z.array(scalar).catch([]) }),
  ),
});

async function servicesOfCommand(run: string, files: ProjectFiles): Promise<CiService[]> {
  if (/^docker[ -]compose .*\b(up|start)\b/.test(run)) {
    const file =
      / (?:-f|--file) (\S+)/.exec(run)?.[1] ?? COMPOSE_FILES.find((name) => files.paths.includes(name)) ?? "";
    const text = files.paths.includes(file) ? await files.read(file) : "";
    const all = Object.entries(composeSchema.safeParse(readYaml(text)).data?.services ?? {});
    const named = all.filter(([name]) => run.split(" ").includes(name));
    return (named.length > 0 ? named : all).map(([name, { image, environment, ports }]) => ({
      name,
      image,
      env: environment,
      port: publishedPort(ports[0]),
    }));
  }
  const starts = /^(sudo )?(apt(-get)? .*install|systemctl (re)?start|service|docker run) |^redis-server/;
  const names = starts.test(run)
    ? run.split(" ").flatMap((word) => serviceKindOf(word.replace(/(:.*|\.service|-\d+)$/, "")) ?? [])
    : [];
  const env = Object.fromEntries([...run.matchAll(/ (POSTGRES_\w+)=(\S+)/g)].map(([, name, value]) => [name, value]));
  return names.map((name) => ({ name, image: name, env, port: publishedPort(/ -p (\S+)/.exec(run)?.[1]) }));
}

export async function withStartedServices(job: CiJob, files: ProjectFiles): Promise<CiJob> {
  const started = await Promise.all(job.commands.map(({ run }) => servicesOfCommand(run, files)));
  return { ...job, services: [...job.services, ...started.flat().filter(kindOf)] };
}

/** As the config has it, or nothing for one that is not built in. */
export function entryOf(service: CiService): { entry: ServiceEntry; port: number } | undefined {
  const { name, env } = service;
  const kind = kindOf(service);
  if (!kind) return undefined;
  const port = service.port && service.port >= 1024 && service.port < 65_536 ? service.port : USUAL_PORTS[kind];
  const plain = (value = "") => kind === "postgres" && /^[\w.-]{1,63}$/.test(value) && value;
  const user = plain(env.POSTGRES_USER) || "postgres";
  const database = plain(env.POSTGRES_DB) || user;
  const more = {
    ...(name !== kind && /^\w[\w.-]{0,62}$/.test(name) && { name }),
    ...(port !== USUAL_PORTS[kind] && { port }),
    ...(user !== "postgres" && { user }),
    ...(database !== user && { database }),
  };
  return { entry: Object.keys(more).length > 0 ? { kind, ...more } : kind, port };
}

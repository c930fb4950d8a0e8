import { z } from "zod";
import { quoted } from "#shared/base/problem.js";
import { suggest } from "#shared/base/suggest.js";
import * as field from "./fields.js";
import { isTable } from "./toml.js";

/** A program that a repo's tests need beside them. */
export type ServiceConfig = { name: string; port: number } & (
  | { kind: "postgres"; user: string; database: string }
  | { kind: "redis" }
  | { kind: "command"; command: string; ready?: string | undefined }
);

export const USUAL_PORTS = { postgres: 5432, redis: 6379 };
const KINDS = ["postgres", "redis"] as const;

/** The built-in service that a word or the name of a Docker image stands for. */
export function serviceKindOf(word: string): (typeof KINDS)[number] | undefined {
  if (/^(postgres(ql)?|pg|postgis|pgvector|timescaledb)$/i.test(word)) return "postgres";
  return /^(redis(-server)?|valkey)$/i.test(word) ? "redis" : undefined;
}

const sqlName = field.text.regex(/^[\w.-]{1,63}$/, "may hold only letters, digits, dots, dashes and underscores.");

const service = z
  .preprocess(
    (value) => (isTable(value) ? value : { name: value }),
    z
      .strictObject({
        name: field.text
          .regex(/^\w[\w.-]{0,62}$/, 'must be one word, such as "postgres". Others are { command = "…", port = 8080 }.')
          .optional()
          .describe("postgres, redis, or any name; it is also the service's host name"),
        kind: field.choice(KINDS).optional().describe("Which built-in service it is, under another name"),
        command: field.command.optional().describe("Starts a service that is not built in"),
        port: field.count(1024, 65_535).optional().describe("The port on which it listens"),
        ready: field.command.optional().describe("A command that succeeds once it is ready"),
        user: sqlName.optional().describe("PostgreSQL's user"),
        database: sqlName.optional().describe("PostgreSQL's database"),
      })
      .meta({ type: ["object", "string"] }),
  )
  .transform(({ name, kind: given, command, port, ready, user, database }, context): ServiceConfig => {
    const kind = command ? undefined : (given ?? serviceKindOf(name ?? ""));
    if (kind !== "postgres" && (user || database))
      return field.refuse(context, "is only for the built-in postgres. Remove it.", user ? "user" : "database");
    if (command && given) return field.refuse(context, "is set beside command. Keep one of them.", "kind");
    if (command && port) return { kind: "command", name: name ?? `port-${port}`, port, command, ready };
    if (command) return field.refuse(context, "is missing. Set it to the port on which the service listens.", "port");
    if (!kind) {
      const other = 'Any other is written { command = "…", port = 8080 }.';
      return field.refuse(context, `${quoted(name ?? "")} is not built in. ${suggest(name ?? "", KINDS)} ${other}`);
    }
    if (ready) return field.refuse(context, "is only for a service that has a command. Remove it.", "ready");
    const place = { name: name ?? kind, port: port ?? USUAL_PORTS[kind] };
    if (kind === "redis") return { kind, ...place };
    return { kind, ...place, user: user ?? "postgres", database: database ?? user ?? "postgres" };
  });

export const servicesSchema = field.listOf(service, 20).transform((services, context) => {
  const twin = services.findIndex(({ port }, index) => services.findIndex((each) => each.port === port) < index);
  return twin < 0 ? services : field.refuse(context, "is taken by an earlier service. Set another.", twin, "port");
});

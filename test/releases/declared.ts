// The part of a build's interface that needs no installation: its help, its schemas and its variables.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { startNode } from "../support/process.js";
import { cleanEnv, scratch } from "../support/scratch.js";
import { programOf } from "./builds.js";

function filesOf({ root }, folders, pattern) {
  return folders.flatMap((folder) =>
    readdirSync(join(root, folder), { recursive: true })
      .filter((file) => pattern.test(file))
      .map((file) => ({ path: join(root, folder, file), text: readFileSync(join(root, folder, file), "utf8") })),
  );
}

/** The rows under one heading of a help text, as `[term, description]`. */
function rowsOf(help, heading) {
  const section = new RegExp(`^${heading}:\\n((?: .*\\n)+)`, "m").exec(help)?.[1] ?? "";
  return [...section.replace(/\n {3,}/g, " ").matchAll(/^ {2}(\S+(?: \S+)*) *(.*)$/gm)].map((row) => row.slice(1));
}

const choicesIn = (description) => /\(choices: (.*?)\)/.exec(description)?.[1].match(/"[^"]+"/g) ?? [];

/** Commands, flags, arguments and choices, from `--help`. */
export async function commandsOf(build, words = [], home = scratch()) {
  const run = startNode([programOf(build), ...words, "--help"], { env: cleanEnv(home), cwd: home });
  if ((await run.exited) !== 0) throw new Error(`${build.name}: ${words.join(" ")} --help failed: ${run.stderr}`);
  const command = `\`${["nightkeep", ...words].join(" ")}\``;
  const facts = [`${command} is a command`];
  for (const [term, description] of [...rowsOf(run.stdout, "Options"), ...rowsOf(run.stdout, "Global Options")]) {
    const value = term.includes("<") ? " VALUE" : "";
    const flags = term.match(/(?<=^| )--?[\w-]+/g);
    facts.push(...flags.map((flag) => `${command} takes ${flag}${value}`));
    facts.push(...choicesIn(description).map((choice) => `${command} takes ${flags.at(-1)} ${choice}`));
  }
  // An argument's name is for people. A program depends on its place, and on how few and how many it may give.
  const places = /^Usage: .*/.exec(run.stdout)[0].match(/<.*?>|\[(?!options|command).*?\]/g) ?? [];
  for (const [index, place] of places.entries())
    facts.push(
      ...["", ...(place.includes("...") ? [" and more"] : [])].map(
        (more) => `${command} takes argument ${index + 1}${more}`,
      ),
    );
  const needed = places.filter((place) => place.startsWith("<")).length;
  for (let count = needed; count <= 3; count++) facts.push(`${command} needs at most ${count} arguments`);
  for (const [index, [, description]] of rowsOf(run.stdout, "Arguments").entries())
    facts.push(...choicesIn(description).map((choice) => `${command} takes ${choice} as argument ${index + 1}`));

  const below = rowsOf(run.stdout, "Commands").flatMap(([term]) => term.split(" ")[0].split("|"));
  for (const name of below.filter((each) => each !== "help"))
    facts.push(...(await commandsOf(build, [...words, name], home)));
  return facts;
}

/** Found by name, so that files may move. When an export is renamed, add its new name and keep the old one. */
async function exported(build, sources, ...names) {
  for (const name of names) {
    const file = sources.find(({ text }) => new RegExp(`^export (const|function) ${name}\\b`, "m").test(text));
    if (file) return (await import(file.path))[name];
  }
  throw new Error(`${build.name} exports no ${names.join(" or ")}. If it is renamed, add the name in declared.ts.`);
}

/** Every place in a zod schema, as `{ path, schema, isLeaf }`. */
function placesIn(schema, path = "") {
  const { def } = schema._zod;
  const inside = (inner, step = "") => placesIn(inner, path + step);
  const below = () => {
    if (def.shape) return Object.entries(def.shape).flatMap(([key, field]) => inside(field, `.${key}`));
    if (def.element) return inside(def.element, "[]");
    if (def.valueType) return inside(def.valueType, ".*");
    if (def.innerType) return inside(def.innerType);
    if (def.type === "pipe") return inside(def.in._zod.def.type === "transform" ? def.out : def.in);
    if (def.type !== "union") return [];
    const tagOf = (option) => (def.discriminator ? `(${[...option._zod.propValues[def.discriminator]]})` : "");
    return def.options.flatMap((option) => inside(option, tagOf(option)));
  };
  return [{ path, schema }, ...below()];
}

/** One of each kind of value in docs/configuration.md. */
const SAMPLES = [true, 1, 2.5, 90, "1h30m", "20k", "4GB", "09:00", "9am", "text", ["text"], "https://example.com/a"];

/** The keys of a document that people write, and what each takes. */
function inputFacts(name, root) {
  const outermost = new Map(
    placesIn(root)
      .reverse()
      .map(({ path, schema }) => [path, schema]),
  );
  outermost.delete("");
  return [...outermost].flatMap(([path, schema]) => {
    const takes = (value) => schema.safeParse(value).success;
    // A choice may be a function that cannot be looked into, but its refusal lists what it takes.
    const refusal = schema.safeParse("nosuchchoice").error?.issues[0].message ?? "";
    const values = [...SAMPLES, ...(refusal.match(/[a-z][\w-]*/g) ?? [])].filter(takes);
    const key = `${name} key ${path.slice(1)}`;
    return [
      key,
      ...values.map((value) => `${key} takes ${JSON.stringify(value)}`),
      ...(takes(undefined) ? [`${key} may be left out`] : []),
    ];
  });
}

/** All values of each enum, since no run meets them all. */
function enumFacts(name, root) {
  return placesIn(root).flatMap(({ path, schema }) =>
    ["enum", "literal"].includes(schema._zod.def.type)
      ? [...schema._zod.values]
          .filter((value) => typeof value === "string")
          .map((value) => `${name}${path} may be ${JSON.stringify(value)}`)
      : [],
  );
}

/** Config and plan keys, enum values and metrics. */
export async function schemasOf(build) {
  const sources = filesOf(build, ["services", "shared"], /\.ts$/);
  const find = (...names) => exported(build, sources, ...names);
  return [
    ...inputFacts("config", (await find("configSchema"))("/srv")),
    ...inputFacts("plan", await find("planSchema")),
    ...enumFacts("task", await find("taskSchema")),
    ...enumFacts("task event", await find("taskEventSchema")),
    ...enumFacts("transcript event", await find("transcriptEventSchema")),
    ...enumFacts("signal decision", await find("decisionSchema")),
    ...enumFacts("notification", await find("notificationSchema")),
    ...enumFacts("spare window", await find("spareStateSchema")),
    // A service serves only the metrics that it has recorded, and some need a crash.
    ...Object.entries(await find("METRICS")).flatMap(([metric, { type, labels }]) => [
      `metric ${metric} is a ${type}`,
      ...labels.map((label) => `metric ${metric} has the label ${label}`),
    ]),
  ];
}

/** The variables that the release's manual names, and that the built code of `build` reads or sets. */
export function variablesOf(build, release) {
  // The bundler may continue a string on the next line.
  const names = (files, pattern) =>
    new Set(files.flatMap(({ text }) => text.replaceAll("\\\n", "").match(pattern) ?? []));
  const documented = names(filesOf(release, ["docs"], /\.md$/), /\b[A-Z]+(_[A-Z]+)+\b/g);
  // As a property, a key or a whole string: a mention in a message does not count.
  const used = names(filesOf(build, ["dist"], /\.js$/), /(?<=[.{,"]\n?)[A-Z]+(_[A-Z]+)+\b/g);
  return [...documented].filter((name) => used.has(name)).map((name) => `variable ${name}`);
}

// A job of any CI, as far as it can be told without running it.
import { posix } from "node:path";
import { parse } from "yaml";
import { z } from "zod";
import { type Found, wordsOf } from "#shared/ecosystems/recipe.js";

export interface CiCommand extends Found {
  /** From the repo's root, which is ".". */
  folder: string;
  /** The title of its step. */
  step: string;
  env: Record<string, string>;
}

export interface CiService {
  name: string;
  image: string;
  /** Where the job reaches it, if not on its usual port. */
  port?: number | undefined;
  env: Record<string, string>;
}

export interface CiJob {
  from: string;
  /** Its names, and the values of its matrix and of its tools' versions, which tell a usual job from a special one. */
  traits: string;
  /** It runs on each push or pull request, and must pass. */
  isRoutine: boolean;
  commands: CiCommand[];
  services: CiService[];
}

export const scalar = z.union([z.string(), z.number(), z.boolean()]).transform(String);
export const optionalText = scalar.optional().catch(undefined);

/** A table in which what cannot be read is passed over. */
export function tableOf<T>(value: z.ZodType<T>) {
  return z
    .record(z.string(), value.optional().catch(undefined))
    .catch({})
    .transform((table) =>
      Object.fromEntries(
        Object.entries(table).flatMap(([key, each]) => (each === undefined ? [] : [[key, each] as const])),
      ),
    );
}

/** A file that CI itself would refuse is no evidence. */
export function readYaml(
  text: string,
  customTags: NonNullable<Parameters<typeof parse>[2]>["customTags"] = [],
): unknown {
  try {
    return parse(text, { merge: true, logLevel: "error", uniqueKeys: false, customTags });
  } catch {
    return undefined;
  }
}

/** Stands for a value that only CI knows. */
export const UNKNOWN = "\0";
const WORKSPACE = "/workspace";

const OPENS = /^(if|for|while|until|case)\b|\{$/;
const CLOSES = /(^|; *)(fi|done|esac|\})( *[;|>].*)?$/;
const MAY_FAIL = /\|\| *(true|:|exit 0)$/;
const IF_FILE = /^if \[+ -[fe] \S+ \]+; then (.*); fi$/;
const ELSEWHERE =
  /^(?:npm|yarn|pnpm|make|go|composer|poetry|uv)\b.*?( (?:--(?:prefix|cwd|dir|directory|working-dir)|-C)[ =]([\w./-]+))/;

/** The lines that always run, and must succeed. */
function plainLines(script: string): string[] {
  const lines: string[] = [];
  let depth = 0;
  let heredoc: string | undefined;
  for (const line of script
    .replaceAll("\r", "")
    .replace(/\s*\\\n\s*/g, " ")
    .replace(/(&&|\|) *\n/g, "$1 ")
    .split("\n")) {
    const text = line.trim().replace(IF_FILE, "$1");
    const wasInside = depth > 0 || heredoc !== undefined;
    if (heredoc) heredoc = text === heredoc ? undefined : heredoc;
    else {
      heredoc = /<<-? *["']?(\w+)/.exec(text)?.[1];
      depth = Math.max(0, depth + Number(OPENS.test(text)) - Number(CLOSES.test(text)));
    }
    if (!wasInside && !heredoc && !OPENS.test(text) && !MAY_FAIL.test(text)) lines.push(text);
  }
  return lines;
}

/** What follows a pipe or `||` is left out, since it would hide the command's own status. */
function statementsIn(line: string): string[] {
  const words = wordsOf(line);
  const comment = words.findIndex((word) => word.startsWith("#"));
  const statements: string[][] = [[]];
  let isCut = false;
  for (const word of comment < 0 ? words : words.slice(0, comment)) {
    isCut ||= /^(\|\|?|\d?>.*|&>.*)$/.test(word);
    if (word !== "&&" && !isCut) statements.at(-1)?.push(word.replace(/;$/, ""));
    if (word !== "&&" && !word.endsWith(";")) continue;
    statements.push([]);
    isCut = false;
  }
  // One that ends in `&` starts a server.
  return statements
    .filter((each) => each.at(-1) !== "&")
    .map((each) => each.join(" "))
    .filter(Boolean);
}

export function withVariables(text: string, env: Record<string, string>): string {
  const known: Record<string, string> = {
    GITHUB_WORKSPACE: WORKSPACE,
    CI_PROJECT_DIR: WORKSPACE,
    RUNNER_TEMP: "/tmp",
    ...env,
  };
  return text.replace(/'[^']*'|\$(?:\{([A-Za-z_]\w*)\}|([A-Za-z_]\w*))/g, (whole, braced, bare) => {
    const name: string | undefined = braced ?? bare;
    return !name || /^(HOME|PWD|PATH)$/.test(name) ? whole : (known[name] ?? UNKNOWN);
  });
}

/** A script's commands, one by one. `exported` gets the variables that it sets for later steps. */
export function commandsIn(
  script: string,
  start: Omit<CiCommand, "run">,
  exported: Record<string, string> = {},
): CiCommand[] {
  const commands: CiCommand[] = [];
  let { folder, env } = start;
  const within = (base: string, path: string) =>
    posix
      .join(path.startsWith(WORKSPACE) ? "." : base, path.replace(WORKSPACE, ".").replace(/["']/g, ""))
      .replace(/(?<=.)\/$/, "");
  const unquoted = (value: string) => value.replace(/^(["'])(.*)\1$/, "$2");
  folder = within(".", folder);
  for (const line of plainLines(script)) {
    const [, name, value = ""] = /^echo ["']?(\w+)=(.*?)["']? *>> *"?\$\{?GITHUB_ENV/.exec(line) ?? [];
    if (name) exported[name] = withVariables(value, env);
    const subshell = /^\((.*)\)$/.exec(line)?.[1];
    const before = folder;
    for (const statement of statementsIn(subshell ?? line)) {
      const words = wordsOf(withVariables(statement, env).replace(/^(export|env|time) /, ""));
      const program = words.findIndex((word) => !/^\w+=/.test(word));
      const assigned = words.slice(0, program < 0 ? undefined : program).map((word) => word.split(/=(.*)/s));
      const own = { ...env, ...Object.fromEntries(assigned.map(([key, text = ""]) => [key, unquoted(text)])) };
      const run = words.slice(program).join(" ");
      const [, option = "", path] = ELSEWHERE.exec(run) ?? [];
      if (program < 0) env = own;
      else if (/^(cd|pushd) /.test(run)) folder = within(folder, words[program + 1] ?? ".");
      else if (run === "popd" || run === "cd -") folder = within(".", start.folder);
      else commands.push({ ...start, run: run.replace(option, ""), folder: within(folder, path ?? "."), env: own });
    }
    if (subshell !== undefined) folder = before;
  }
  return commands;
}

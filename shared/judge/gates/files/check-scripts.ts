import { posix } from "node:path";
import { languageOf } from "../code/lexer.js";
import { scriptsOf } from "./manifests.js";

export interface Tree {
  paths: Set<string>;
  read(path: string): Promise<string>;
}

interface Pending {
  text: string;
  folder: string;
  /** Written in the config or in a package's scripts, and not inside a script or recipe. */
  isDirect: boolean;
}

const MAX_FILES_READ = 300;
const WRAPPER =
  /^(\w+=.*|-.*|\d+[smh]?|env|exec|time|timeout|xvfb-run|npx|cross-env|c8|nyc|uv|poetry|run|if|then|else|do|!)$/;
const INTERPRETER = /^(node|tsx|ts-node|bun|deno|python[\d.]*|ruby|perl|php|(ba|da|z)?sh|\.|source|include|tape|bats)$/;
const ONLY_READS = /^(--check|-c|-n|-l|-m)$/;
const LOADS = /^(-r|-f|--(require|import|loader|config|file|env-file|reporter|test-reporter|project|rcfile|setup\w*))$/;
const CHECK_LIKE = /(^|[/._-])(tests?|checks?|verify|assert\w*|expect\w*|lint|ci|spec|harness|runner)([/._-]|$)/i;
const TOOLING = /^(scripts?|tools?|hack)\//;
const PRODUCT = /(^|\/)(src|lib|app|bin|dist)\/|(^|\/)(index|main|cli|app|server)\.\w+$/;

/**
 * The files that the configured commands run or load, directly or through package scripts, Makefiles and other
 * scripts. A command also names the code under check (`gcc sum.c`, `./sum 1 2`), which must stay free to change,
 * so a file counts only by its place in the command and, deeper in, by its name.
 */
export async function findCheckScripts(commands: string[], tree: Tree): Promise<Set<string>> {
  const found = new Set<string>();
  const targets = new Set<string>();
  const pending: Pending[] = commands.map((text) => ({ text, folder: ".", isDirect: true }));
  const named = (pattern: RegExp) => [...tree.paths].filter((path) => pattern.test(path)).slice(0, MAX_FILES_READ);
  let packageScripts: (Pending & { name: string })[] | undefined;

  async function follow(path: string, folder: string) {
    if (found.has(path) || found.size >= MAX_FILES_READ) return;
    found.add(path);
    const text = await tree.read(path);
    if ((languageOf(path, text) ?? "shell") === "shell") {
      for (const each of new Set([folder, posix.dirname(path)])) pending.push({ text, folder: each, isDirect: false });
    }
    // Make skips a rule if a file has its target's name.
    for (const [, target = ""] of /[Mm]akefile$/.test(path) ? text.matchAll(/^(\w[\w./-]*) *:(?!=)/gm) : []) {
      targets.add(posix.join(folder, target));
    }
    for (const helper of helpersImportedBy(path, text, tree)) await follow(helper, folder);
  }

  for (const { text, folder, isDirect } of pending) {
    for (const path of scriptsIn(text, folder, isDirect, tree.paths)) await follow(path, folder);
    if (/\b(make|MAKE|just)\b/.test(text)) {
      for (const path of named(/(^|\/)((GNU)?[Mm]ake|[Jj]ust)file$/)) await follow(path, posix.dirname(path));
    }
    if (!/\b(npm|pnpm|yarn|bun|turbo|nx|run-[sp]|npm-run-all|node --run)\b/.test(text)) continue;
    packageScripts ??= await readPackageScripts(named(/(^|\/)package\.json$/), tree);
    const words = text.split(/[\s"';&|()]+/).map((word) => (word === "t" ? "test" : word));
    const isCalled = (name: string) =>
      words.some((word) => (/:\*+$/.test(word) ? name.startsWith(word.replace(/\*+$/, "")) : name === word));
    const called = packageScripts.filter(({ name }) => isCalled(name) || isCalled(name.replace(/^(pre|post)/, "")));
    packageScripts = packageScripts.filter((script) => !called.includes(script));
    pending.push(...called);
  }
  return new Set([...found, ...[...targets].filter((target) => !tree.paths.has(target))]);
}

async function readPackageScripts(manifests: string[], tree: Tree) {
  const scripts: (Pending & { name: string })[] = [];
  for (const path of manifests) {
    for (const [name, text] of scriptsOf(await tree.read(path))) {
      scripts.push({ name, text, folder: posix.dirname(path), isDirect: true });
    }
  }
  return scripts;
}

function scriptsIn(text: string, start: string, isDirect: boolean, paths: Set<string>): string[] {
  const scripts: string[] = [];
  let folder = start;
  const resolve = (word = "") =>
    [folder, start]
      .flatMap((base) => ["", ".js", ".py"].map((extension) => posix.join(base, word + extension)))
      .find((path) => paths.has(path));
  // The folder that a variable or `dirname` stands for is guessed: the caller tries each likely one.
  const plain = text.replace(/["']/g, "").replace(/(\$\([^()\n]*\)|\$\{\w+\}|\$\w+)\//g, "./");
  for (const [, command = "", separator] of plain.matchAll(/([^\n;&|()`]+)(\|\||\|)?/g)) {
    const all = command
      .replace(/^\s*@/, "")
      .replace(/(--[\w-]+)=/g, "$1 ")
      .trim()
      .split(/\s+/);
    const [program = "", ...rest] = all.slice(
      Math.max(
        0,
        all.findIndex((word) => !WRAPPER.test(word)),
      ),
    );
    if (program === "cd" && rest[0]) folder = posix.join(folder, rest[0]);
    const isLoaded = (index: number, words: string[]) =>
      LOADS.test(words[index - 1] ?? "") && !/^(rm|cp|\[|test)$/.test(program);
    const operand = rest.findIndex((word, index) => !word.startsWith("-") && !isLoaded(index, rest));
    const runsOperand =
      INTERPRETER.test(posix.basename(program)) && !rest.slice(0, operand).some((word) => ONLY_READS.test(word));
    const run = [program, ...(runsOperand ? [rest[operand]] : []), ...all.filter((_, index) => isLoaded(index, all))];
    for (const path of run.flatMap((word) => (word && resolve(word)) || [])) {
      const isOwnTool = isDirect ? separator !== "|" && !PRODUCT.test(path) : TOOLING.test(path);
      if (isOwnTool || (CHECK_LIKE.test(path) && !/(^|\/)src\//.test(path))) scripts.push(path);
    }
    // What output is compared with decides the check as much as the script does.
    if (program === "diff" || program === "cmp") scripts.push(...rest.flatMap((word) => resolve(word) ?? []));
  }
  return scripts;
}

function helpersImportedBy(path: string, text: string, tree: Tree): string[] {
  return [...text.matchAll(/["'](\.\.?\/[\w./-]+)["']/g)]
    .flatMap(([, name = ""]) => ["", ".js", ".ts"].map((extension) => posix.join(path, "..", name + extension)))
    .filter((helper) => tree.paths.has(helper) && !PRODUCT.test(helper))
    .filter((helper) => /^(assert|harness|expect|test)/.test(posix.basename(helper)) || TOOLING.test(helper));
}

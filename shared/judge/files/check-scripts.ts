import { posix } from "node:path";
import { SHELL } from "#shared/ecosystems/common.js";
import type { Ecosystem } from "#shared/ecosystems/ecosystem.js";
import { allOf, ECOSYSTEMS, languageOf } from "#shared/ecosystems/ecosystems.js";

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

type ScriptTool = NonNullable<Ecosystem["scripts"]>;
type NamedScript = Pending & { name: string };

const MAX_FILES_READ = 300;
const WRAPPER = new RegExp(`^(\\w+=.*|-.*|\\d+[smh]?|${allOf(ECOSYSTEMS, "wrappers").join("|")})$`);
const INTERPRETER = new RegExp(`^(${ECOSYSTEMS.flatMap(({ interpreters }) => interpreters?.source ?? []).join("|")})$`);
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
  const uncalled = new Map<ScriptTool, NamedScript[]>();

  async function follow(path: string, folder: string) {
    if (found.has(path) || found.size >= MAX_FILES_READ) return;
    found.add(path);
    const text = await tree.read(path);
    if ((languageOf(path, text) ?? SHELL) === SHELL) {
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
    const words = text.split(/[\s"';&|()]+/).map((word) => (word === "t" ? "test" : word));
    const isCalled = (name: string) =>
      words.some((word) => (/:\*+$/.test(word) ? name.startsWith(word.replace(/\*+$/, "")) : name === word));
    for (const { scripts: tool } of ECOSYSTEMS) {
      if (!tool?.calledBy.test(text)) continue;
      const scripts = uncalled.get(tool) ?? (await readScripts(tool, named(tool.file), tree));
      const called = scripts.filter(({ name }) => isCalled(name) || isCalled(name.replace(/^(pre|post)/, "")));
      uncalled.set(
        tool,
        scripts.filter((script) => !called.includes(script)),
      );
      pending.push(...called);
    }
  }
  return new Set([...found, ...[...targets].filter((target) => !tree.paths.has(target))]);
}

async function readScripts(tool: ScriptTool, files: string[], tree: Tree): Promise<NamedScript[]> {
  const scripts: NamedScript[] = [];
  for (const path of files) {
    // A file that cannot be read runs nothing.
    const read = await tree
      .read(path)
      .then(tool.read)
      .catch(() => []);
    scripts.push(...read.map(([name, text]) => ({ name, text, folder: posix.dirname(path), isDirect: true })));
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

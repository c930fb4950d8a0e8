// How one project is installed, built and checked, and what an ecosystem is given to find that out.
import type { z } from "zod";
import { messageOf, Problem } from "#shared/base/problem.js";

/** A repo's files as a sandbox will have them: what is committed, not what lies about in a checkout. */
export interface ProjectFiles {
  paths: string[];
  /** "" for a file that is not there. */
  read(path: string): Promise<string>;
}

/** A command, and the file or the job of CI that shows it. */
export interface Found {
  run: string;
  from: string;
}

export interface FoundCheck extends Found {
  fix?: string | undefined;
  /** Only suggested, since nothing shows that the repo keeps to it, or it cannot run here. */
  isOff?: boolean;
}

/** One folder of a repo. Paths go from there. */
export interface Project extends ProjectFiles {
  has(path: string): boolean;
  /** What CI runs there in the job that tests it, in order. */
  testJob: Found[];
  /** What CI runs there in any job. */
  ci: Found[];
  hasCi: boolean;
  isInstalled(program: string): boolean;
}

/** A command that is a plain string comes from the manifest. */
export interface Recipe {
  kind: string;
  manifest: string;
  /** What must be on PATH. */
  program?: string | undefined;
  setup?: Found | string | undefined;
  compile?: Found | string | undefined;
  test?: Found | string | undefined;
  testOne?: string | undefined;
  /** Its commands cover the projects of its kind in the folders below it. */
  isWorkspace?: boolean;
  /** No command of a project above it covers it. */
  standsAlone?: boolean;
  /** Its tests run what `compile` has built. */
  testsNeedBuild?: boolean;
  /** Linters and formatters. */
  checks?: Record<string, FoundCheck | undefined>;
  cache?: string[];
  env?: Record<string, string>;
  /** Entries of `setup_hosts`, beside the registries. */
  hosts?: string[];
  /** Goes before a command of CI's that needs what setup has installed. */
  prefix?: string;
  /** One of CI's test commands as it should run here, or nothing if it cannot. */
  adopt?(run: string): string | undefined;
}

/** The words of a command as they are written, with their quotes. */
export function wordsOf(run: string): string[] {
  return run.match(/(?:'[^']*'|"(?:\\.|[^"\\])*"|\$\([^()]*\)|\\.|\S)+/g) ?? [];
}

/** Leaves out the flags that match. One that `takesValue` takes the next word with it. */
export function withoutFlags(run: string, flags: RegExp, takesValue?: RegExp): string {
  const words = wordsOf(run);
  const isValue = (word: string, index: number) => !word.startsWith("-") && takesValue?.test(words[index - 1] ?? "");
  return words.filter((word, index) => !flags.test(word) && !isValue(word, index)).join(" ");
}

export function findRun(commands: Found[], pattern: RegExp): Found | undefined {
  return commands.find(({ run }) => pattern.test(run));
}

export function firstOf(project: Project, ...paths: string[]): string | undefined {
  return paths.find(project.has);
}

export function parseManifest<T>(schema: z.ZodType<T>, path: string, text: string): T {
  try {
    return schema.parse(JSON.parse(text.trim()));
  } catch (error) {
    throw new Problem(`${path} is not a valid manifest (${messageOf(error)}).`, "Mend and commit it, then try again.");
  }
}

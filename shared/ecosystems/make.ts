import type { Ecosystem } from "./ecosystem.js";
import type { ProjectFiles, Recipe } from "./recipe.js";

export const make: Ecosystem = {
  name: "make",
  rank: 100,
  // It fills in where no other project has tests.
  detect: async (files, found) => (found.some(({ test }) => test) ? undefined : makeRecipe(files)),
  programs: "make",
  checkConfig: "Makefile makefile GNUmakefile justfile Justfile Taskfile.yml *.mk",
  interpreters: /include/,
  nothingToLaunch: [
    /^make(\[\d+\])?: \*\*\* .*Error 127$/m,
    /^make: \*\*\* (No rule to make target '[^']*'|No targets specified.*)\. {2}Stop\.$/m,
  ],
};

async function makeRecipe({ paths, read }: ProjectFiles): Promise<Recipe | undefined> {
  const file = ["GNUmakefile", "makefile", "Makefile"].find((name) => paths.includes(name));
  if (!file) return undefined;
  const rules = (await read(file)).match(/^\w[\w ./-]*(?=::?(?![:=]))/gm) ?? [];
  const targets = new Set(rules.flatMap((rule) => rule.split(" ")));
  const make = (...names: string[]) => names.filter((name) => targets.has(name)).map((name) => `make ${name}`)[0];
  const check = (run?: string, fix?: string) => (run ? { run, fix, from: file } : undefined);
  return {
    kind: "make",
    manifest: file,
    program: "make",
    // Not "install", which usually means installing the project itself.
    setup: make("deps", "setup", "bootstrap"),
    compile: make("build", "all"),
    test: make("test", "tests", "check"),
    testsNeedBuild: true,
    checks: {
      lint: check(make("lint"), make("lint-fix", "fix")),
      format: check(make("format-check", "check-format", "fmt-check", "check-fmt"), make("format", "fmt")),
    },
  };
}

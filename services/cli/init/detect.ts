import { nodeRecipe } from "./node.js";
import type { ProjectFiles } from "./project.js";
import { pythonRecipe } from "./python.js";
import type { Recipe } from "./recipe.js";

/** One recipe for each kind of project at the repo's root. A Makefile fills in where none of them has tests. */
export async function detectRecipes({ paths, read }: ProjectFiles): Promise<Recipe[]> {
  // A byte-order mark would hide a file's first line.
  const files = { paths, read: async (path: string) => (await read(path)).replace(/^\ufeff/, "") };
  const found = await Promise.all([rustRecipe, goRecipe, nodeRecipe, pythonRecipe].map((detect) => detect(files)));
  const recipes = found.filter((recipe) => recipe !== undefined);
  const make = recipes.some((recipe) => recipe.test) ? undefined : await makeRecipe(files);
  return make ? [...recipes, make] : recipes;
}

async function rustRecipe({ paths, read }: ProjectFiles): Promise<Recipe | undefined> {
  if (!paths.includes("Cargo.toml")) return undefined;
  const all = /^\[workspace[\].]/m.test(await read("Cargo.toml")) ? " --workspace" : "";
  return {
    kind: "rust",
    program: "cargo",
    setup: paths.includes("Cargo.lock") ? "cargo fetch --locked" : "cargo fetch",
    compile: `cargo build${all}`,
    // Without the flag, one red test file hides the tests of all later ones.
    test: `cargo test${all} --no-fail-fast`,
    testOne: `cargo test${all} {name}`,
    lint: `cargo clippy${all} -- -D warnings`,
    cache: ["target"],
  };
}

async function goRecipe({ paths }: ProjectFiles): Promise<Recipe | undefined> {
  if (!paths.includes("go.mod")) return undefined;
  return {
    kind: "go",
    program: "go",
    setup: "go mod download",
    compile: "go build ./...",
    test: "go test -v ./...",
    testOne: "go test -v ./... -run {name}",
    lint: "go vet ./...",
  };
}

async function makeRecipe({ paths, read }: ProjectFiles): Promise<Recipe | undefined> {
  const file = ["GNUmakefile", "makefile", "Makefile"].find((name) => paths.includes(name));
  if (!file) return undefined;
  const rules = (await read(file)).match(/^\w[\w ./-]*(?=::?(?![:=]))/gm) ?? [];
  const targets = new Set(rules.flatMap((rule) => rule.split(" ")));
  const make = (...names: string[]) => names.filter((name) => targets.has(name)).map((name) => `make ${name}`)[0];
  return {
    kind: "make",
    program: "make",
    // Not "install", which usually means installing the project itself.
    setup: make("deps", "setup", "bootstrap"),
    compile: make("build", "all"),
    test: make("test", "tests", "check"),
    lint: make("lint"),
  };
}

import { isOnPath } from "#shared/base/paths.js";
import type { ProjectFiles, Recipe } from "./ecosystem.js";
import { ECOSYSTEMS } from "./ecosystems.js";
export interface Commands extends Omit<Recipe, "kind" | "program"> {
  /** The checks of every kind of project but the first. */
  otherChecks: Record<string, string>;
  missingPrograms: string[];
}

/** From the projects at the repo's root. The first with tests gives `compile` and `test`, and all are set up. */
export async function detectCommands({ paths, read }: ProjectFiles): Promise<Commands> {
  // A byte-order mark would hide a file's first line.
  const files = { paths, read: async (path: string) => (await read(path)).replace(/^\ufeff/, "") };
  const recipes: Recipe[] = [];
  for (const { detect } of ECOSYSTEMS) {
    const recipe = await detect?.(files, recipes);
    if (recipe) recipes.push(recipe);
  }
  const first = recipes.find((recipe) => recipe.test) ?? recipes[0];
  const others = recipes.filter((recipe) => recipe !== first);
  const checks = others.flatMap(({ kind, compile, test }) => [
    [`${kind}-compile`, compile],
    [`${kind}-test`, test],
  ]);
  return {
    ...first,
    setup: recipes.flatMap((recipe) => recipe.setup ?? []).join(" && ") || undefined,
    cache: recipes.flatMap((recipe) => recipe.cache ?? []),
    env: Object.assign({}, ...recipes.map((recipe) => recipe.env)),
    otherChecks: Object.fromEntries(checks.filter(([, command]) => command)),
    missingPrograms: recipes.map((recipe) => recipe.program).filter((program) => !isOnPath(program)),
  };
}

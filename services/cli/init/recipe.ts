import { isOnPath } from "#shared/base/paths.js";

/** How one kind of project is installed, built and tested. */
export interface Recipe {
  kind: string;
  /** What must be on PATH. */
  program: string;
  setup?: string;
  compile?: string;
  test?: string;
  testOne?: string;
  /** Offered as a comment: a linter that is already red would start work that nobody asked for. */
  lint?: string;
  cache?: string[];
  env?: Record<string, string>;
}

export interface Commands extends Omit<Recipe, "kind" | "program"> {
  /** The checks of every kind of project but the first. */
  otherChecks: Record<string, string>;
  missingPrograms: string[];
}

/** In a repo of several languages, the first with tests gives `compile` and `test`, and all are set up. */
export function combine(recipes: Recipe[]): Commands {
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

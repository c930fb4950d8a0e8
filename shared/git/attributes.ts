import { type GitStore, git, recordBytes, records, withIndexOf } from "./local.js";

/** By path (latin1), the filter that the commit's `.gitattributes` files name for it, if they name one. */
export async function filtersAt(store: GitStore, commit: string, paths: string[]): Promise<Map<string, string>> {
  if (paths.length === 0) return new Map();
  const answer = await withIndexOf(store, commit, (env) =>
    git(store, ["check-attr", "--cached", "-z", "--stdin", "filter"], { env, input: recordBytes(paths) }),
  );
  const fields = records(answer, "latin1");
  const filters = paths.map((path, index) => [path, fields[3 * index + 2] ?? "unspecified"] as const);
  return new Map(filters.filter(([, filter]) => !["unspecified", "unset", "set"].includes(filter)));
}

export const isAttributesFile = (path: string) => /(^|\/)\.gitattributes$/.test(path);

const MAX_HOPS = 40;

/**
 * Where a path leads once every link on the way is followed, as the kernel would follow it.
 * Nothing if it leaves the repo, enters git's folder or never ends.
 */
export async function resolveInRepo(
  path: string,
  targetOf: (path: string) => Promise<string | undefined>,
): Promise<string | undefined> {
  const resolved: string[] = [];
  const remaining = path.split("/");
  let hops = 0;
  for (let name = remaining.shift(); name !== undefined; name = remaining.shift()) {
    if (name === "" || name === ".") continue;
    if (name.toLowerCase() === ".git") return undefined;
    if (name === "..") {
      if (resolved.pop() === undefined) return undefined;
      continue;
    }
    const target = await targetOf([...resolved, name].join("/"));
    if (target === undefined) resolved.push(name);
    else if (target.startsWith("/") || ++hops > MAX_HOPS) return undefined;
    else remaining.unshift(...target.split("/"));
  }
  return resolved.join("/");
}

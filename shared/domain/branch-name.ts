export const USUAL_BRANCH_PREFIX = "nightkeep/";

const TASK_ID = /^[0-9a-f]{12}$/;

/** The owner may keep branches under a prefix of their own choice too, so there only a task's id counts. */
export function isOwnBranch(name: string, prefix = USUAL_BRANCH_PREFIX): boolean {
  return name.startsWith(USUAL_BRANCH_PREFIX) || (name.startsWith(prefix) && TASK_ID.test(name.slice(prefix.length)));
}

/** git cannot keep both `a` and `a/b`. */
export function branchInTheWay(name: string, branches: Iterable<string>): string | undefined {
  return [...branches].find((other) => name.startsWith(`${other}/`) || other.startsWith(`${name}/`));
}

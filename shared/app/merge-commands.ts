import type { Config } from "#shared/config/config.js";
import { named } from "#shared/config/lookup.js";
import { plainWord } from "#shared/domain/command.js";
import { isLocalPath } from "#shared/domain/repo-url.js";
import { standingOffer, type Task } from "#shared/domain/task/task.js";

/**
 * What to type in a checkout to take the task's offer. It merges the commit and not the branch, which a revision may
 * move after the person has read it.
 */
export function mergeCommands({ repos }: Config, task: Task): string[] {
  const standing = standingOffer(task);
  if (!standing || !task.branch) return [];
  const url = named(repos, task.repo)?.url;
  // A checkout that is watched gets the branch itself, and its origin never does. Any other address may hold a password.
  const remote = url && isLocalPath(url) ? url : "origin";
  return [
    `git fetch ${plainWord(remote)} ${plainWord(task.branch)}`,
    `git switch ${plainWord(standing.base.branch)}`,
    `git merge ${standing.offer.commit.slice(0, 12)}`,
  ];
}

import type { RepoConfig } from "#shared/config/config.js";
import type { RepoState } from "#shared/domain/repo-state.js";
import type { Forge } from "#shared/forge/forge.js";
import type { Mirror } from "#shared/git/mirror.js";
import type { Head } from "#shared/git/remote.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";

/** One look at a repo's remote, on which all its offers are followed. */
export interface Look {
  context: ActorContext;
  repo: RepoConfig;
  mirror: Mirror;
  branches: Map<string, string>;
  head: Head;
  state: RepoState;
  forge: Forge | undefined;
  signal: AbortSignal;
  /** Gives what `find` gave at the last look under this key, since most looks find the same commits. */
  remembered<T>(key: string, find: () => Promise<T>): Promise<T>;
}

/** Whether the latest report on the repo's checks is of the head that this look has found. */
export const isReportCurrent = ({ state, head }: Look) => state.head?.commit === head.commit;

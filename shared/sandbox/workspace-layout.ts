import { dirname, join } from "node:path";
import type { ServiceConfig } from "#shared/config/service-schema.js";

export const WORKTREE_PATH = "/workspace";
export const HOME_PATH = "/home/nightkeep";
export const OBJECTS_PATH = "/run/nightkeep-git-objects";
/** New and empty for each command. They are kept in memory, and count against its limit. */
export const TEMPORARY_FOLDERS = ["/dev/shm", "/tmp", "/var/tmp"];

/** All that a run needs, worked out once when the workspace opens. */
export interface Confinement {
  /** bubblewrap's arguments for the read-only system folders and toolchains. */
  mountArgs: string[];
  /** Where those arguments mount something inside the sandbox's home. */
  homeMounts: Mount[];
  env: Record<string, string>;
  /** Names only: the values are read when a networked command starts. */
  passEnv: string[];
  memoryBytes: number;
  /** The folders that are mounted beside the system's. */
  toolchains: string[];
  services?: ServiceConfig[] | undefined;
}

export interface Mount {
  source: string;
  target: string;
  writable?: boolean;
}

/** One private checkout, with the home folder that its commands share. Plain data, so it crosses threads. */
export interface Workspace {
  root: string;
  /** The worktree on the host. All in it is untrusted: read it with `readFileWithin`, and run nothing there. */
  dir: string;
  /** The sandbox's home on the host; as untrusted as the worktree. */
  home: string;
  /** The mirror. */
  gitDir: string;
  /** The commit that was checked out. */
  commit: string;
  /** Paths of the commit's submodules, in latin1. A snapshot leaves them as they are. */
  submodules: string[];
  hasLfs?: boolean;
  /** Its tracked files may differ from the commit's, by setup's doing. */
  isEditedBySetup?: boolean;
  confinement: Confinement;
  cacheDir?: string;
  buildCaches?: BuildCache[];
  /** Without it, the worktree and the home are plain folders. */
  overlay?: Overlay | undefined;
  /** Descriptors whose locks keep the overlay's saved folders in the cache. */
  locks?: number[];
  /** The hosts that setup asked for in vain, and did without. */
  refusedHosts?: string[] | undefined;
}

export const PLACES = ["dir", "home"] as const;
export type Place = (typeof PLACES)[number];

export interface Overlay {
  /** The saved folders under each place, the lowest first. */
  layers: Record<Place, string[]>;
  /** Starts a program in the namespace that has the mounts. */
  enter: string[];
  /** Leads to that namespace's `/` from outside. Resolving it as a link would lead to the host's. */
  top: string;
  descriptors: number[];
}

/** A folder of build output, in the worktree or in the home. */
export interface BuildCache {
  cacheDir: string;
  key: string;
  place: Place;
  folder: string;
}

/** What lies in a workspace's folder. A sandbox can write only to `dir`, `home` and `sandboxGit`. */
export function layoutOf(root: string) {
  return {
    dir: join(root, "tree"),
    home: join(root, "home"),
    /** What the sandbox sees as `.git`. The host's git never reads it. */
    sandboxGit: join(root, "git"),
    etc: join(root, "etc"),
    pipes: join(root, "pipes"),
    mounts: join(root, "mounts"),
    index: join(root, "index"),
    /** Ignore patterns for what setup and the build cache put in the worktree. */
    excludes: join(root, "excludes"),
    /** Exists once the index has been refreshed. */
    refreshed: join(root, "refreshed"),
    /** The files that differed from the commit before any work was done. */
    given: join(root, "given"),
    /** The latest snapshot. */
    head: join(root, "head"),
  };
}

/** bubblewrap's arguments to make the folders that lead to mount points. By itself it makes them for root alone. */
export function foldersAbove(targets: string[]): string[] {
  const parents = new Set(targets.map((target) => dirname(target)));
  return [...parents].flatMap((parent) => (parent === "/" ? [] : ["--dir", parent]));
}

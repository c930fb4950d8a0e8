import { mkdirSync } from "node:fs";
import type { RepoConfig, SandboxConfig } from "#shared/config/config.js";
import { type CloneRefs, cloneRefsOf, type Mirror, tagsSeen } from "#shared/git/mirror.js";
import { confinementFor, machineKey } from "./confinement.js";
import type { Confinement } from "./workspace-layout.js";

export interface Setting {
  dataDir: string;
  cacheDir: string;
  repo: Pick<RepoConfig, "env" | "services">;
  sandbox: Pick<SandboxConfig, "mounts" | "memoryBytes" | "passEnv">;
  /** Hidden even if a mounted folder holds them, as NIGHTKEEP_CONFIG always is. */
  privatePaths?: string[] | undefined;
}

/** What a repo's commands see of this machine. */
export function confinementOf({ dataDir, cacheDir, repo, sandbox, privatePaths: others = [] }: Setting): Confinement {
  mkdirSync(cacheDir, { recursive: true, mode: 0o700 });
  const { mounts, memoryBytes, passEnv } = sandbox;
  const privatePaths = [dataDir, cacheDir, ...others];
  return { ...confinementFor({ mounts, memoryBytes, passEnv, env: repo.env, privatePaths }), services: repo.services };
}

/**
 * All that a command's result depends on besides its commit. Each part is read when it is first needed and then kept, so
 * one of these serves one job.
 */
export class Surroundings {
  #confinement: Confinement | undefined;
  #machine: unknown;
  readonly #tags = new Map<string, string>();

  constructor(private readonly setting: Setting & { mirror: Mirror }) {}

  get confinement(): Confinement {
    this.#confinement ??= confinementOf(this.setting);
    return this.#confinement;
  }

  /** It takes a look at every program on PATH. */
  get machine(): unknown {
    this.#machine ??= machineKey(this.confinement);
    return this.#machine;
  }

  /** Call it once the commit is in the mirror. The tags are listed again if a fetch has brought others. */
  async refsAt(commit: string): Promise<CloneRefs> {
    const { mirror } = this.setting;
    const key = `${commit} ${await tagsSeen(mirror)}`;
    const refs = await cloneRefsOf(mirror, this.#tags.get(key));
    this.#tags.set(key, refs.tags);
    return refs;
  }
}

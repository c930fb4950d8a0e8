import { Problem } from "#shared/base/problem.js";
import { type GitStore, git, objectId, tryGit } from "./local.js";
import { hasCommit, type Mirror } from "./mirror.js";

// The header is written here because `git bundle` works only on refs, and refuses an empty range.
const HEADER = /^# v2 git bundle\n-([0-9a-f]{40}) base\n([0-9a-f]{40}) HEAD\n\n/;

/** A git bundle of what `commit` adds to `base`. */
export async function createBundle(store: GitStore, base: string, commit: string): Promise<Uint8Array> {
  const input = `${objectId(commit)}\n^${objectId(base)}\n`;
  const pack = await git(store, ["pack-objects", "--quiet", "--stdout", "--revs", "--delta-base-offset"], { input });
  return Buffer.concat([Buffer.from(`# v2 git bundle\n-${base} base\n${commit} HEAD\n\n`), pack]);
}

/** Takes in a bundle from `createBundle`, fetching its base if need be, and returns its commit. Safe to repeat. */
export async function importBundle(mirror: Mirror, bytes: Uint8Array): Promise<string> {
  const [header, base, commit] = HEADER.exec(Buffer.from(bytes.subarray(0, 200)).toString("latin1")) ?? [];
  const damaged = (detail: string) => new Problem(`The stored change is damaged: ${detail}.`, "Retry the task.");
  if (!header || !base || !commit) throw damaged("it is not a git bundle");
  await mirror.ensure(base);
  if (await hasCommit(mirror, commit)) return commit;
  const { stderr } = await tryGit(mirror, ["unpack-objects", "-q"], { input: bytes.subarray(header.length) });
  if (await hasCommit(mirror, commit)) return commit;
  throw damaged(stderr || "objects are missing");
}

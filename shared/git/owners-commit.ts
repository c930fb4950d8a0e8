// Commits for people to merge. Signing needs the owner's own git config, keys and agents, so it runs as they would run it.
import { Problem } from "#shared/base/problem.js";
import { identityEnv, NIGHTKEEP, type Person } from "./commit.js";
import { gitLine, objectId, records } from "./local.js";
import type { Mirror } from "./mirror.js";
import { isLocalCheckout, localPathOf, tryGitAsUser, withoutCredentials } from "./remote.js";
import { pin } from "./retention.js";

export interface CommitSettings {
  author?: Person | undefined;
  signOff: boolean;
  sign?: boolean | undefined;
  signingKey?: string | undefined;
}

export interface Committing {
  author: Person;
  committer: Person;
  signOff: boolean;
  /** git's settings for signing. Absent: commits are not signed. */
  signing?: string[] | undefined;
}

const KEYS = String.raw`^(user\.(name|email|signingkey)|commit\.gpgsign|gpg\.format)$`;

/** A watched checkout's own config counts too, for these keys alone: none of them names a program. */
async function ownersConfig({ remote, gitDir }: Mirror): Promise<Map<string, string>> {
  const checkout = isLocalCheckout(remote.url) ? localPathOf(remote.url) : undefined;
  // The url is for an `includeIf` that goes by it.
  const place = checkout ? ["-C", checkout] : ["-c", `remote.origin.url=${withoutCredentials(remote.url)}`];
  const { stdout } = await tryGitAsUser([...place, "config", "-z", "--get-regexp", KEYS], checkout ? {} : { gitDir });
  return new Map(
    records(stdout)
      .map((entry) => entry.split("\n", 2))
      .map(([key = "", value = "true"]) => [key, value]),
  );
}

/** A forge holds a signature against the committer's address, and a sign-off against the author's. */
export async function committingFor(
  mirror: Mirror,
  { author, signOff, sign, signingKey }: CommitSettings,
): Promise<Committing> {
  const config = await ownersConfig(mirror);
  const [name, email] = [config.get("user.name"), config.get("user.email")];
  const owner = name && email ? { name, email } : undefined;
  const writer = author ?? (signOff ? owner : undefined) ?? NIGHTKEEP;
  const signs = sign ?? (signingKey !== undefined || /^(true|yes|on|1)$/i.test(config.get("commit.gpgsign") ?? ""));
  if (!signs) return { author: writer, committer: writer, signOff };
  const key = signingKey ?? config.get("user.signingkey");
  const format = signingKey
    ? /^(\/|ssh-|ecdsa-|sk-|key::)/.test(signingKey)
      ? "ssh"
      : "openpgp"
    : config.get("gpg.format");
  const signing = [...(key ? [`user.signingkey=${key}`] : []), ...(format ? [`gpg.format=${format}`] : [])];
  return {
    author: writer,
    committer: (signingKey ? (author ?? owner) : (owner ?? author)) ?? writer,
    signOff,
    signing,
  };
}

export interface OfferedCommit {
  treeOf: string;
  parents: string[];
  /** It ends in its trailers. */
  message: string;
  at: number;
}

/** Throws a Problem where signing fails. */
export async function commitAs(
  mirror: Mirror,
  how: Committing,
  { treeOf, parents, message, at }: OfferedCommit,
): Promise<string> {
  const { author, committer, signOff, signing } = how;
  const trailer = signOff ? `Signed-off-by: ${author.name} <${author.email}>\n` : "";
  const options = {
    env: identityEnv(author, committer, at),
    input: `${message.replaceAll("\0", "").trimEnd()}\n${trailer}`,
  };
  const args = ["commit-tree", `${objectId(treeOf)}^{tree}`, ...parents.flatMap((parent) => ["-p", objectId(parent)])];
  if (!signing) return pin(mirror, await gitLine(mirror, args, options));
  const settings = [...signing, "i18n.commitEncoding=UTF-8"].flatMap((setting) => ["-c", setting]);
  const result = await tryGitAsUser([...settings, ...args, "-S"], { ...options, gitDir: mirror.gitDir });
  if (result.exitCode === 0) return pin(mirror, result.stdout.toString().trim());
  throw new Problem(
    `Commits for "${mirror.remote.name}" cannot be signed: ${result.stderr.replace(/\s+/g, " ").replace(/\.$/, "") || "the key did not answer"}.`,
    "Under the repo's `offers`, set a `signing_key` that needs no passphrase, or `sign = false`.",
  );
}

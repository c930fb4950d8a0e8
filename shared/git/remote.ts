import { existsSync } from "node:fs";
import { isAbsolute, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { DISK_FULL, DISK_REMEDY, NO_SPACE } from "#shared/base/disk.js";
import { patient } from "#shared/base/patience.js";
import { Problem } from "#shared/base/problem.js";
import { type ProgramOptions, type ProgramResult, tryProgram } from "#shared/base/program.js";

/** Runs a call over the network, so that whoever holds a slot can let others use it meanwhile. */
export type Aside = <T>(call: () => Promise<T>) => Promise<T>;

export interface Remote {
  name: string;
  url: string;
  branch?: string | undefined;
  offers?: { branchPrefix: string } | undefined;
  aside?: Aside | undefined;
}

export interface Head {
  branch: string;
  commit: string;
}

export interface RemoteOptions {
  signal?: AbortSignal;
  timeoutMs?: number;
}

const TIMED_OUT = [124, 137];

/** Set when Nightkeep is started from a git hook; they would point git at the caller's repository. */
const REPOSITORY_VARIABLES =
  /^GIT_(DIR|COMMON_DIR|WORK_TREE|INDEX_FILE|NAMESPACE|PREFIX|SHALLOW_FILE|QUARANTINE_PATH|.*OBJECT_DIRECTOR.*|TRACE.*|CURL_VERBOSE)$/;

const NEVER_PROMPT = {
  GIT_TERMINAL_PROMPT: "0",
  GCM_INTERACTIVE: "never",
  SSH_ASKPASS: "false",
  SSH_ASKPASS_REQUIRE: "force",
};

const SETTINGS = [
  "core.hooksPath=/dev/null",
  "core.fsmonitor=false",
  "gc.auto=0",
  "maintenance.auto=false",
  "protocol.ext.allow=never",
  "http.lowSpeedLimit=1",
  "http.lowSpeedTime=120",
].flatMap((setting) => ["-c", setting]);

/** The folder that a url names, if it names one on this machine. */
export function localPathOf(url: string): string | undefined {
  if (url.startsWith("file://")) return fileURLToPath(url);
  return isAbsolute(url) || !/^[^/]+:/.test(url) ? resolve(url) : undefined;
}

export function isLocalCheckout(url: string): boolean {
  const path = localPathOf(url);
  return path !== undefined && (existsSync(join(path, ".git")) || /\/\.git$/.test(path));
}

export function withoutCredentials(text: string): string {
  return text.replace(/([a-z][a-z0-9+.-]{0,20}:\/\/)[^\s/]*@/gi, "$1");
}

type GitOptions = RemoteOptions & Pick<ProgramOptions, "env" | "input"> & { gitDir?: string };

/** `command` is followed by the url, then by `refs`. */
export function tryRemote(remote: Remote, command: string[], refs: string[], options?: GitOptions) {
  return callRemote(remote, () =>
    tryGitAsUser([...command, "--", localPathOf(remote.url) ?? remote.url, ...refs], options),
  );
}

/** A remote on this machine is slow only for want of CPU, which is what slots share out. */
export function callRemote<T>({ url, aside }: Remote, call: () => Promise<T>): Promise<T> {
  return aside && !localPathOf(url) ? aside(call) : call();
}

/** Runs git with the user's own config and credentials. */
export function tryGitAsUser(
  args: string[],
  { gitDir, signal, timeoutMs = patient(60_000), env, input }: GitOptions = {},
): Promise<ProgramResult> {
  const inherited = Object.entries(process.env).filter(([name]) => !REPOSITORY_VARIABLES.test(name));
  // `timeout` ends git's whole process group, ssh included: when time is up, on abort, and when this thread dies.
  const guard = ["--pdeathsig", "TERM", "timeout", "--kill-after=1", String(timeoutMs / 1000)];
  return tryProgram("setpriv", [...guard, "git", ...SETTINGS, ...args], {
    env: { ...Object.fromEntries(inherited), ...NEVER_PROMPT, ...env, GIT_DIR: gitDir },
    input,
    // A hook may explain itself at length.
    maxStderrChars: 7000,
    timeoutMs: timeoutMs + 5000,
    diesWithThread: true,
    signal,
  });
}

const REMEDIES: [RegExp, string][] = [
  [/failed to run command/, "Install git."],
  [/'lfs' is not a git command/, "It keeps files in Git LFS: install git-lfs."],
  [/No space left/i, "Free some disk space."],
  [/dubious ownership/, "Run Nightkeep as the folder's owner, or add the folder to git's safe.directory."],
  [/Host key verification/, "Add the host to ~/.ssh/known_hosts, for example by connecting once with ssh."],
  [
    /Authentication failed|could not read (Username|Password)|Permission.* denied|error: 40[13]/i,
    "Give this user credentials that work without a prompt: an ssh key, or a git credential helper.",
  ],
  [/certificate/i, "Make git trust the server's certificate, for example with GIT_SSL_CAINFO."],
  [/remote rejected/, "Allow this user to create, move and delete Nightkeep's branches on the remote."],
  [/not appear to be a git repository|not found|not exist/i, "Check the repo's url in the config."],
];

/** All that the remote's hooks and rules have said, line by line. */
export function remoteWords({ stderr }: ProgramResult): string {
  return Array.from(stderr.matchAll(/^remote: ?(.*\S)/gm), ([, line]) => line).join("\n");
}

export const rejectionIn = ({ stdout }: ProgramResult) => stdout.toString().match(/\[remote rejected\].*/)?.[0] ?? "";

export function remoteProblem(remote: Remote, action: string, result: ProgramResult): Problem {
  const timedOut = result.exitCode === undefined || TIMED_OUT.includes(result.exitCode);
  const lines = `${result.stderr}\n${rejectionIn(result)}`
    .split(/[\r\n]+/)
    .filter((line) => line && !/^(remote:|hint:|Please make sure|and the repo)/.test(line));
  if (action.startsWith("fetch") && lines.some((line) => NO_SPACE.test(line)))
    return new Problem(DISK_FULL, DISK_REMEDY);
  const said = [remoteWords(result), lines.slice(-4).join(" ")].filter(Boolean).join("\n");
  const detail = timedOut ? "it did not answer in time" : said.replace(/\.$/, "");
  const remedy = REMEDIES.find(([sign]) => sign.test(detail))?.[1] ?? "Check the repo's url and the network.";
  return new Problem(
    withoutSecretOf(remote, `Cannot ${action} repo "${remote.name}" at ${remote.url}: ${detail}.`),
    remedy,
  );
}

/** Git and servers may repeat a password or token outside any url. */
export function withoutSecretOf({ url }: Remote, text: string): string {
  const secret = /^https?:\/\/(?:[^/:]*:)?([^/]{6,})@/i.exec(url)?.[1];
  return withoutCredentials(secret ? text.replaceAll(secret, "***") : text);
}

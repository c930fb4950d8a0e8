import { DISK_FULL, DISK_REMEDY } from "#shared/base/disk.js";

export type Ending =
  | "exit"
  | "timeout"
  | "aborted"
  | "output_limit"
  | "memory_limit"
  | "process_limit"
  | "file_size_limit"
  | "service_failed"
  | "sandbox_error";

export interface SandboxResult {
  /** "sandbox_error" means that the command never ran, or met a full disk. A missing command is an "exit" with code 127. */
  ended: Ending;
  /** Null unless `ended` is "exit". Death by a signal is 128 plus its number. */
  exitCode: number | null;
  /** Standard output and error as they were written: all of it, but only the start and the end past the limit. */
  output: string;
  durationMs: number;
}

export const LIMITS = {
  outputBytes: 16 * 2 ** 20,
  processes: 512,
  threads: 3072,
  fileBytes: 4 * 2 ** 30,
  /** A command that brings the disk's free space below this is ended. */
  freeDiskBytes: 256 * 2 ** 20,
};

/** How programs say that they cannot reach the network at all, and that a server on it failed them. */
export const NO_NETWORK =
  /\b(ENOTFOUND|EAI_AGAIN|ENETUNREACH|UnknownHostException)\b|Network is unreachable|(Could not|Couldn't) resolve host|failure in name resolution|Name or service not known|dial tcp: lookup/i;
export const NETWORK_FAULT =
  /\b(ECONN(RESET|REFUSED)|E(SOCKET)?TIMEDOUT|EHOSTUNREACH|E(429|50[0234]))\b|Connection (reset|refused|timed out|aborted)|(Failed to|Couldn't) connect|(Read|handshake|i\/o) time(d )?out|socket hang up|network (error|timeout)|Bad Gateway|Service Unavailable|Gateway Time-?out|Too Many Requests|too many 5\d\d|(error|status( code)?):? (429|50[0234])\b|did not answer in time/i;

const SIGXFSZ_EXIT = 128 + 25;

/** How programs report that the kernel refused them; they may do so before the watchdog has looked. */
const REFUSALS: [Ending, RegExp][] = [
  ["file_size_limit", /EFBIG: file too large|\[Errno 27\]|\(os error 27\)|File size limit exceeded/],
  ["process_limit", /Cannot fork|fork: (retry: )?Resource temporarily unavailable/],
  [
    "memory_limit",
    /Cannot allocate memory|memory allocation of \d+ bytes failed|Array buffer allocation failed|Sanitizer failed to allocate|^MemoryError$/m,
  ],
];

/** The limit that made a command exit, if one did. */
export function limitBehind(exitCode: number, output: string): Ending | undefined {
  if (exitCode === 0) return undefined;
  if (exitCode === SIGXFSZ_EXIT) return "file_size_limit";
  const lastWords = output.slice(-1000);
  return REFUSALS.find(([, sign]) => sign.test(lastWords))?.[0];
}

/** One sentence for a person or a model, with the remedy where there is one. */
export function describeEnd({ ended, exitCode, output, durationMs }: SandboxResult): string {
  const lastLine = () => output.trimEnd().slice(-300).split("\n").at(-1) ?? "";
  switch (ended) {
    case "exit":
      if (exitCode !== 127) return `The command exited with code ${exitCode}.`;
      return `A command was not found in the sandbox (exit code 127: ${lastLine()}). Install it with \`setup\`, put it on Nightkeep's PATH, or add its folder to \`sandbox.mounts\`.`;
    case "timeout":
      return `The command reached its time limit after ${Math.round(durationMs / 1000)} s. If it needs longer, raise the repo's \`timeout\` or \`limits.step_timeout\`.`;
    case "aborted":
      return "The command was cancelled.";
    case "output_limit":
      return `The command reached the output limit of ${LIMITS.outputBytes / 2 ** 20} MiB. Make it print less.`;
    case "memory_limit":
      return "The command reached the memory limit. If it needs more, raise `sandbox.memory`.";
    case "process_limit":
      return `The command reached the process limit of ${LIMITS.processes} processes or ${LIMITS.threads} threads. Make it run fewer at once.`;
    case "file_size_limit":
      return `The command reached the file size limit of ${LIMITS.fileBytes / 2 ** 30} GiB, or nearly filled the disk. Make it write less, or free some space.`;
    case "service_failed": {
      const [what = ""] = output.replace(/^nightkeep: the/, "The").split("\n", 1);
      return `${what} ${output.trimEnd().includes("\n") ? `Its last output: ${lastLine()}` : "Check the repo's `services`."}`;
    }
    case "sandbox_error":
      if (output === DISK_FULL) return `${DISK_FULL} ${DISK_REMEDY}`;
      return `The sandbox could not start, so nothing ran: ${lastLine()}. ${sandboxRemedy(output)}`;
  }
}

function sandboxRemedy(output: string): string {
  if (/bwrap.*(ENOENT|not found)|Unknown option/.test(output))
    return "Install bubblewrap 0.8 or later (apt-get install bubblewrap).";
  if (/setpriv.*not found/.test(output)) return "Install util-linux.";
  if (/namespace|uid map|Operation not permitted|Failed to make \/ slave|pivot_root/.test(output))
    return "Allow unprivileged user namespaces on this machine; in a container, run as a user other than root with the options in docker-compose.yml (see docs/security.md).";
  return "Run `nightkeep doctor`.";
}

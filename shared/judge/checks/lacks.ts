// Signs in a red check's output that it is red because of where it runs, so that no agent could mend it.
import { z } from "zod";
import { NO_NETWORK } from "#shared/sandbox/result.js";
import { WRONG_VERSION } from "#shared/sandbox/setup-failure.js";

export const lackSchema = z.object({
  /** The line of output that shows it. */
  line: z.string(),
  remedy: z.string(),
  /** If a file of the repo matches this extended regular expression, the repo may be meant to provide it itself. */
  unless: z.string().optional(),
});
export type Lack = z.infer<typeof lackSchema>;

const REFUSED = "(connect ECONNREFUSED|Connection refused|Failed to connect to|Couldn't connect to server)";
/** PostgreSQL, MySQL, SQL Server, Oracle, Redis, MongoDB, Elasticsearch, RabbitMQ, Memcached, Kafka, etcd and NATS. */
const SERVICE_PORT = String.raw`\b(5432|3306|1433|1521|6379|27017|9200|5672|11211|9092|2379|4222)\b`;
const SERVICE =
  "It needs a service that nothing provides: the sandbox has a network of its own, and cannot reach this machine's. Add it to the repo's `services`, or leave those tests out of the command.";
const PROGRAM =
  "It needs a program or library that the sandbox lacks. Install it on this machine or in `setup`, or add its folder to `sandbox.mounts`.";
const SYSTEM_PATH = String.raw`(?<![\w.~)}-])/(etc|sys|var|usr|opt|run|srv|mnt|dev)/\S`;
const both = (one: string, other: string) => new RegExp(`^(?=.*${one})(?=.*${other})`, "i");

const SIGNS: (Omit<Lack, "line"> & { sign: RegExp })[] = [
  {
    sign: /Cannot connect to the Docker daemon|docker\.sock|Could not find a (valid Docker environment|working container)/,
    remedy:
      "It seems to need Docker, which the sandbox lacks. Add what it starts to the repo's `services`, or leave those tests out.",
  },
  { sign: both(REFUSED, SERVICE_PORT), remedy: SERVICE },
  { sign: /\.s\.PGSQL\.\d+|Can't connect to (local )?(MySQL )?server|ServerSelection(Timeout)?Error/, remedy: SERVICE },
  {
    sign: new RegExp(REFUSED, "i"),
    remedy: SERVICE,
    unless: String.raw`[.:]([lL]isten|[bB]ind)(AndServe)?\(|createServer|serve_forever|(HTTP|TCP)Server|ServerSocket|httptest|http\.server|uvicorn|runserver`,
  },
  {
    sign: NO_NETWORK,
    remedy:
      "It seems to need the network, which only `setup` has. Download there, or leave those tests out of the command.",
  },
  {
    sign: /\bspawn(Sync)? (\/(usr|opt|s?bin)\/\S+|[\w.+-]+) ENOENT|executable file not found in|Cannot run program "|error while loading shared libraries|cannot open shared object file|Executable doesn't exist at/,
    remedy: PROGRAM,
  },
  // Python names a missing program as it does a missing file, but from another place.
  { sign: /raise child_exception_type\(errno_num, err_msg/, remedy: PROGRAM },
  {
    sign: /(sh|line \d+|: \d+): [\w.+-]+: (command )?not found$|env: .[\w.+-]+.: No such file or directory$/,
    remedy: PROGRAM,
    // A shell says the same of a function that is not defined.
    unless: String.raw`^[[:space:]]*(\.|source|load)[[:space:]]+["$./a-z][^[:space:]]*$`,
  },
  {
    sign: WRONG_VERSION,
    remedy: "It needs another version of a tool than the sandbox has. Install that one, and put it first on PATH.",
  },
  {
    sign: /cannot open display|Missing X server|no display name and no \$DISPLAY|HeadlessException/i,
    remedy: "It needs a display. Put `xvfb-run -a` before the check's command.",
  },
  {
    sign: /\bEROFS\b|Read-only file system/i,
    remedy: "It writes outside the worktree, home and /tmp. Point it at one of those, for example through `env`.",
  },
  {
    sign: both("(ENOENT|No such file|NoSuchFileException)", SYSTEM_PATH),
    remedy:
      "It reads a file of the system that the sandbox does not show. Add it to `sandbox.mounts`, or leave those tests out.",
  },
];

const FAILED_ASSERTIONS = [
  /AssertionError|AssertionFailedError|assertion .{0,40}failed/,
  /^E +assert /,
  /\bgot\b.{0,200}\b(want|expected)|\bexpected\b.{0,200}\b(got|but|to)\b/,
  /^ *[Ee]xpected: /,
];
/** A runner's quotation of the test's code or of a value that it compared. */
const QUOTATION = /^\s*(>?\s*\d+ ?\||[+-] |(expected|actual|received)\b)/i;
const MAX_LINE_CHARS = 500;

/** A test that passes may log such a line too, so it counts only if some failure is no ordinary failed assertion. */
export function findLack(output: string, failedTests: number): Lack | undefined {
  const lines = output.split("\n").map((line) => line.slice(0, MAX_LINE_CHARS).trimEnd());
  const own = lines.filter((line) => !QUOTATION.test(line));
  for (const { sign, ...lack } of SIGNS) {
    const at = own.findIndex((line) => sign.test(line));
    if (at < 0) continue;
    // One assertion prints several such lines, so the rarest kind counts.
    const counts = FAILED_ASSERTIONS.map((kind) => lines.filter((line) => kind.test(line) && !sign.test(line)).length);
    const assertions = counts.filter((count) => count > 0);
    if (assertions.length > 0 && Math.min(...assertions) >= failedTests) return undefined;
    const shown = own[at]?.includes("raise ") ? own.slice(at).find((line) => line.includes("Errno")) : own[at];
    return { ...lack, line: (shown ?? "").trim().slice(0, 300) };
  }
  return undefined;
}

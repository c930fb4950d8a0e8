// Why setup failed, and what mends that.
import { stripVTControlCharacters } from "node:util";
import { Problem } from "#shared/base/problem.js";
import type { FenceLog } from "./fence.js";
import { describeEnd, NETWORK_FAULT, NO_NETWORK, type SandboxResult } from "./result.js";

const REPORTED_OUTPUT = 1500;
const MAX_LINE_CHARS = 300;

/** How tools say that the project needs another version of them. */
export const WRONG_VERSION =
  /Detected (Maven|JDK) [Vv]ersion.* not in the allowed range|invalid (target|source) release: |Source option \d+ is no longer supported|release version \d+ not supported|go\.mod requires go >= |rustc [\d.]+ is not supported by|requires rustc [\d.]+ or newer|EBADDEVENGINES|ERR_PNPM_UNSUPPORTED_ENGINE/;

const anyOf = (...signs: RegExp[]) => new RegExp(signs.map(({ source }) => source).join("|"));

/** The first that any line of the output shows counts, so a cause stands before its consequences. */
const CAUSES: [sign: RegExp, cause: string][] = [
  [
    /\bsudo: |are you root\?|must be (run as )?root|Could not open lock file|Unable to lock directory|\bEROFS\b|Read-only file system/,
    "It tries to change the system, which the sandbox shows read-only. Install that on this machine (under Compose, through NIGHTKEEP_EXTRA_PACKAGES), and take it out of `setup`.",
  ],
  [
    anyOf(
      WRONG_VERSION,
      /(error|ERR!) code EBADENGINE|The engine ".*" is incompatible|requires at least Node\.js|requires a different Python|does not satisfy Python|Python version .* is not supported|No interpreter found for Python|Your Ruby version is|requires ruby version|requires php .* does not satisfy|Unsupported class file major version|UnsupportedClassVersionError|No matching toolchains|requires JVM \d+|CMake [\d.]+ or higher is required|feature `edition\d+` is required|lock file version .* (requires|was found)|toolchain (not available|'.*' is not installed)|version `.*' is not installed|defines "packageManager"/,
    ),
    "It needs another version of a tool than the sandbox has. Install that one, and put it first on Nightkeep's PATH.",
  ],
  [
    /(: (command )?not found|env: .[\w.+-]+.: No such file or directory|ensurepip is not|No module named (pip|venv))$|\bspawn(Sync)? [\w.+-]+ ENOENT|executable file not found in|linker `.*` not found|command '.*' failed: No such file|No CMAKE_\w+_COMPILER/,
    "It needs a program that the sandbox lacks. Install it on this machine (under Compose, through NIGHTKEEP_EXTRA_PACKAGES), or add its folder to `sandbox.mounts`.",
  ],
  [
    /fatal error: \S+\.h(pp)?: No such file|was not found in the pkg-config search path|Could NOT find \w+|pg_config executable not found|can't find header files|requires (PHP extension )?ext-\w+|cannot find -l\w+/,
    "It builds against a system library that this machine lacks. Install that library's development package.",
  ],
  [
    /CERTIFICATE_VERIFY_FAILED|SELF_SIGNED_CERT|UNABLE_TO_(GET_ISSUER|VERIFY)|certificate verify failed|x509: certificate|PKIX path building|SSL certificate problem/,
    "It does not trust a server's certificate. Set SSL_CERT_FILE and NODE_EXTRA_CA_CERTS to your authority's file where Nightkeep starts.",
  ],
  [
    /\b(E40[13]|ENEEDAUTH|ERR_PNPM_FETCH_40[13])\b|\b40[13]:? \(?(Unauthorized|Forbidden|Client Error)|(error|status( code)?|HTTP|got):? 40[13]\b|Authentication (is required|failed)|could not read Username|Permission denied \(publickey|^User for \S+:/,
    "A registry refused it. If that one is private, put its token in a variable, and name the variable in `sandbox.pass_env`.",
  ],
  [
    /can only install with an existing|ERR_PNPM_NO_LOCKFILE|Unable to find lockfile|requires a (Gemfile\.lock|lockfile)/,
    "It needs a lock file, and none is committed. Commit one, or have `setup` install without it.",
  ],
  [
    /can only install packages when|ERR_PNPM_OUTDATED_LOCKFILE|lockfile (needs to be updated|would have been modified)|needs to be updated but --locked|because --locked was passed|changed significantly since poetry\.lock|missing go\.sum entry|lock file is not up to date/,
    "The lock file does not match the manifest. Update it and commit it.",
  ],
  [
    /\bERESOLVE\b|ResolutionImpossible|version solving failed|could not find compatible versions|failed to select a version|could not be resolved to an installable/,
    "Its dependencies conflict with each other. Mend the manifest, or add the flags with which your CI installs them.",
  ],
  [
    /\b(E404|ETARGET|ERR_PNPM_FETCH_404|ERR_PNPM_NO_MATCHING_VERSION)\b|404 Not Found|No matching distribution found|no matching package named|Could not find (artifact|gem) |unknown revision/,
    "The registry lacks a package or a version. If that is a private one, point `setup` at its registry, and name the token's variable in `sandbox.pass_env`.",
  ],
];

const UNREACHABLE =
  "It cannot reach a server. Check this machine's network, and set HTTPS_PROXY where Nightkeep starts if it needs one.";
const UNKNOWN_CAUSE = "Try it in a fresh clone with `sh`, which is not bash, and mend `setup` in Nightkeep's config.";
const PAST_THE_FENCE =
  "A program went past the proxy through which `setup_hosts` are reached, as git over ssh does. Have it use HTTPS_PROXY, or remove `setup_hosts`.";

export function describeRefusals(refused: string[]): string {
  const list = refused.map((host) => `"${host}"`).join(", ");
  return `It was refused ${list}. If it needs ${refused.length > 1 ? "them, add them" : "that, add it"} to the repo's \`setup_hosts\`.`;
}

export class SetupFailure extends Problem {
  constructor(
    message: string,
    /** The network failed, so a later try may do. */
    readonly isOutage: boolean,
  ) {
    super(message);
  }
}

export function setupFailure(command: string, result: SandboxResult & { fence?: FenceLog }): SetupFailure {
  const { ended, fence } = result;
  const output = stripVTControlCharacters(result.output);
  const tail = output.slice(-REPORTED_OUTPUT);
  // A refused host may be the cause, or only a program's telemetry, so it is named beside any other.
  const refusals = fence?.refused.length ? describeRefusals(fence.refused) : "";
  const failure = (cause: string, { isOutage = false } = {}) =>
    new SetupFailure(
      `${[`Setup (\`${command}\`) failed.`, refusals, cause].filter(Boolean).join(" ")}\n${tail}`.trim(),
      isOutage,
    );
  if (fence?.unreachable.length)
    return failure(`${UNREACHABLE} No answer came from ${fence.unreachable.join(", ")}.`, { isOutage: true });

  const isCutOff = NO_NETWORK.test(tail);
  if (fence && isCutOff) return failure(PAST_THE_FENCE);
  if (!refusals && (isCutOff || NETWORK_FAULT.test(tail)))
    return failure(ended === "exit" ? UNREACHABLE : describeEnd(result), { isOutage: true });
  if (ended !== "exit") return failure(describeEnd(result));

  const lines = output.split("\n").map((line) => line.slice(0, MAX_LINE_CHARS).trim());
  const errors = lines.filter((line) => !/^(npm )?\W?warn/i.test(line));
  for (const [sign, cause] of CAUSES) {
    const line = errors.findLast((each) => sign.test(each));
    // The proxy refuses as a registry does.
    if (line && !(refusals && /40[13]/.test(line))) return failure(`${cause} It printed: ${line}`);
  }
  return failure(refusals ? "" : `${describeEnd(result)} ${UNKNOWN_CAUSE}`);
}

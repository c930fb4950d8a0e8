import { closeSync, constants, fstatSync, openSync, readSync } from "node:fs";
import { isProblem, messageOf, Problem } from "#shared/base/problem.js";
import { decodeText } from "#shared/base/text.js";

export const MAX_DOCUMENT_BYTES = 1024 * 1024;
const PIPE_PATIENCE_MS = 10_000;
const PIPE_POLL_MS = 2;

interface ReadOptions {
  maxBytes?: number;
  /** For what a command reads once, so that `/dev/stdin` and `<(…)` work. A service must never wait on a pipe. */
  mayBePipe?: boolean;
}

/** Reads at most one byte past the limit, so that a huge or endless file is refused at once. */
export function readDocument(path: string, { maxBytes = MAX_DOCUMENT_BYTES, mayBePipe = false }: ReadOptions = {}) {
  let file: number | undefined;
  try {
    // Opening a named pipe would otherwise wait for a writer, for ever.
    file = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const isPipe = fstatSync(file).isFIFO();
    if (isPipe && !mayBePipe)
      throw new Problem(`${path} is a pipe, which can be read only once.`, "Save it as a file.");
    const bytes = readUpTo(file, maxBytes + 1, isPipe);
    if (!bytes) {
      throw new Problem(
        `${path} has not been written to its end in ${PIPE_PATIENCE_MS / 1000} s.`,
        "Save it as a file.",
      );
    }
    if (bytes.length > maxBytes) throw tooLarge(path, maxBytes);
    return decodeText(bytes, path);
  } catch (error) {
    if (isProblem(error)) throw error;
    throw new Problem(`Cannot read ${path} (${messageOf(error)}).`, "Check that it is a file that this user may read.");
  } finally {
    if (file !== undefined) closeSync(file);
  }
}

export function tooLarge(name: string, maxBytes = MAX_DOCUMENT_BYTES): Problem {
  return new Problem(`${name} is over the limit of ${maxBytes / 2 ** 20} MiB.`, "Check that it is the right file.");
}

/** Undefined if the writer keeps it waiting too long. */
function readUpTo(file: number, maxBytes: number, isPipe: boolean): Buffer | undefined {
  const buffer = Buffer.allocUnsafe(maxBytes);
  let length = 0;
  let waitedMs = 0;
  while (length < maxBytes) {
    const read = readWhatIsThere(file, buffer.subarray(length));
    // A pipe whose writer has not come yet also reads as ended.
    if (read === 0 && (length > 0 || !isPipe)) break;
    if (read) length += read;
    else if (waitedMs >= PIPE_PATIENCE_MS) return undefined;
    else {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, PIPE_POLL_MS);
      waitedMs += PIPE_POLL_MS;
    }
  }
  return buffer.subarray(0, length);
}

function readWhatIsThere(file: number, into: Buffer): number | undefined {
  try {
    return readSync(file, into);
  } catch (error) {
    if (error instanceof Error && "code" in error && error.code === "EAGAIN") return undefined;
    throw error;
  }
}

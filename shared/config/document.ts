import { closeSync, constants, openSync, readSync, statSync } from "node:fs";
import { Socket } from "node:net";
import { addAbortSignal } from "node:stream";
import { isatty } from "node:tty";
import { getStreamAsBuffer, MaxBufferError } from "get-stream";
import { isProblem, messageOf, Problem } from "#shared/base/problem.js";
import { decodeText } from "#shared/base/text.js";

export const MAX_DOCUMENT_BYTES = 1024 * 1024;
const PIPE_PATIENCE_MS = 10_000;
/** Opening a named pipe would otherwise wait for a writer, for ever. */
const WITHOUT_WAITING = constants.O_RDONLY | constants.O_NONBLOCK;

/** Reads at most one byte past the limit, so that a huge or endless file is refused at once. It never waits on a pipe. */
export function readDocument(path: string, maxBytes = MAX_DOCUMENT_BYTES): string {
  let file: number | undefined;
  try {
    if (statSync(path).isFIFO())
      throw new Problem(`${path} is a pipe, which can be read only once.`, "Save it as a file.");
    file = openSync(path, WITHOUT_WAITING);
    const buffer = Buffer.allocUnsafe(maxBytes + 1);
    let length = 0;
    for (let read = 1; read > 0 && length <= maxBytes; length += read) read = readSync(file, buffer.subarray(length));
    if (length > maxBytes) throw tooLarge(path, maxBytes);
    return decodeText(buffer.subarray(0, length), path);
  } catch (error) {
    throw unreadable(path, error);
  } finally {
    if (file !== undefined) closeSync(file);
  }
}

/** For what a command reads once, so that `/dev/stdin` and `<(…)` work too. */
export async function readDocumentOrPipe(path: string, maxBytes = MAX_DOCUMENT_BYTES): Promise<string> {
  const patience = AbortSignal.timeout(PIPE_PATIENCE_MS);
  try {
    const stats = statSync(path);
    const isStdin = path === "/dev/stdin" && (stats.isFIFO() || stats.isSocket() || isatty(0));
    if (!isStdin && !stats.isFIFO()) return readDocument(path, maxBytes);
    const pipe = isStdin ? process.stdin : new Socket({ fd: openSync(path, WITHOUT_WAITING), writable: false });
    const bytes = await getStreamAsBuffer(addAbortSignal(patience, pipe), { maxBuffer: maxBytes });
    // As an empty plan, the silence of a command that failed would give an agent the whole repo.
    if (bytes.length === 0) throw new Problem(`Nothing was written to ${path}.`, "Check the command that writes it.");
    return decodeText(bytes, path);
  } catch (error) {
    if (error instanceof MaxBufferError) throw tooLarge(path, maxBytes);
    if (!patience.aborted) throw unreadable(path, error);
    throw new Problem(`${path} has not been written to its end in ${PIPE_PATIENCE_MS / 1000} s.`, "Save it as a file.");
  }
}

export function tooLarge(name: string, maxBytes = MAX_DOCUMENT_BYTES): Problem {
  return new Problem(`${name} is over the limit of ${maxBytes / 2 ** 20} MiB.`, "Check that it is the right file.");
}

function unreadable(path: string, error: unknown): Problem {
  if (isProblem(error)) return error;
  return new Problem(`Cannot read ${path} (${messageOf(error)}).`, "Check that it is a file that this user may read.");
}

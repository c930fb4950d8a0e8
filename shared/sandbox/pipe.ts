import { randomUUID } from "node:crypto";
import { constants, openSync, readdirSync, renameSync } from "node:fs";
import { Socket } from "node:net";
import { join } from "node:path";
import { runProgram } from "#shared/base/program.js";

export interface Pipe {
  reader: Socket;
  /** The caller closes it once the child has it. */
  writeFd: number;
  release(): void;
}

const makePipe = (path: string) => runProgram("mkfifo", ["--mode=666", path]);

/** Saves a workspace's first command the wait for a pipe. */
export async function providePipe(folder: string): Promise<void> {
  await makePipe(join(folder, `free-${randomUUID()}`));
}

/**
 * A real pipe for a command's output. Node gives children sockets, on which `echo > /dev/stderr` fails.
 * Named pipes are made once for a workspace and lent by renaming, which is atomic between threads.
 */
export async function borrowPipe(folder: string): Promise<Pipe> {
  const lent = join(folder, `lent-${randomUUID()}`);
  const claim = (name: string) => {
    try {
      renameSync(join(folder, name), lent);
      return true;
    } catch {
      return false;
    }
  };
  if (!readdirSync(folder).some((name) => name.startsWith("free-") && claim(name))) await makePipe(lent);
  const reader = new Socket({ fd: openSync(lent, constants.O_RDONLY | constants.O_NONBLOCK), writable: false });
  return {
    reader,
    writeFd: openSync(lent, constants.O_WRONLY),
    release() {
      // What an unread pipe still holds would reach the next command.
      if (reader.readableEnded) renameSync(lent, join(folder, `free-${randomUUID()}`));
      reader.destroy();
    },
  };
}

import { createHash, hash } from "node:crypto";
import { createReadStream, type PathLike } from "node:fs";

/** The first hex digits of the SHA-256 of a value's JSON. Stored ids are made with it, so it must never change. */
export function hashOf(value: unknown, digits = 64): string {
  return hash("sha256", JSON.stringify(value)).slice(0, digits);
}

/** The SHA-256 of a regular file of any size. */
export async function hashOfFile(path: PathLike): Promise<string> {
  const sum = createHash("sha256");
  for await (const chunk of createReadStream(path)) sum.update(chunk);
  return sum.digest("hex");
}

import { z } from "zod";
import { Problem } from "#shared/base/problem.js";

/** The `v` of every record and message that this release writes. */
const FORMAT_VERSION = 1;
const versioned = z.object({ v: z.number() });

export function encode(value: unknown): Uint8Array {
  return Buffer.from(JSON.stringify(value));
}

/** Throws a Problem that names `what`, so that nobody goes on to overwrite what they could not read. */
export function decode<T>(schema: z.ZodType<T>, bytes: Uint8Array, what: string): T {
  let json: unknown;
  try {
    json = JSON.parse(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength).toString());
  } catch {
    throw new Problem(`${what} is not JSON.`, "It was left as it is.");
  }
  const parsed = schema.safeParse(json);
  if (parsed.success) return parsed.data;
  const version = versioned.safeParse(json).data?.v ?? FORMAT_VERSION;
  if (version > FORMAT_VERSION) {
    throw new Problem(
      `${what} has format version ${version}, and this Nightkeep reads up to ${FORMAT_VERSION}.`,
      "It was left as it is. Upgrade Nightkeep.",
    );
  }
  const [issue] = parsed.error.issues;
  throw new Problem(`${what} is malformed (${issue?.path.join(".")}: ${issue?.message}).`, "It was left as it is.");
}

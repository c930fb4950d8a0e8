import { hash } from "node:crypto";

/** The first hex digits of the SHA-256 of a value's JSON. Stored ids are made with it, so it must never change. */
export function hashOf(value: unknown, digits = 64): string {
  return hash("sha256", JSON.stringify(value)).slice(0, digits);
}

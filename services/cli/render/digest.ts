import type { Digest } from "#shared/app/digest.js";
import { digestText } from "#shared/app/digest-text.js";
import { paint } from "../output.js";

export function renderDigest(digest: Digest): string {
  return digestText(digest, (title) => paint("bold", title));
}

import type { Digest } from "#shared/owner/digest.js";
import { digestText } from "#shared/owner/digest-text.js";
import { paint } from "../output.js";

export function renderDigest(digest: Digest): string {
  return digestText(digest, (title) => paint("bold", title));
}

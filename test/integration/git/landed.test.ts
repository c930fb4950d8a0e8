import { expect, test } from "vitest";
import { commitFiles } from "#shared/git/commit.js";
import { containsEditedPatch } from "#shared/git/landed.js";
import { mirrored } from "./fixture.js";

const file = (...lines) => ({ "mean.js": ["function mean(xs) {", ...lines, "}", ""].join("\n") });
const OLD = "  return sum(xs) / xs.length;";

test("an offer's change is known again after small edits, and not in another change to the same lines", async () => {
  const { repo, mirror } = await mirrored(file(OLD));
  const offer = await commitFiles(mirror, repo.first, file("  if (xs.length === 0) return 'none';", OLD));
  const holds = async (...lines) =>
    containsEditedPatch(mirror, await commitFiles(mirror, repo.first, file(...lines)), repo.first, offer);
  expect(await holds('\tif (xs.length === 0) return "none" // no mean', OLD)).toBe(true);
  expect(await holds("  if (xs.length === 0) return 'empty';", OLD)).toBe(true);
  expect(await holds("  if (xs.length === 0) {", "    return 'none';", "  }", OLD)).toBe(true);
  expect(await holds("  assert(xs.length > 0);", OLD)).toBe(false);
  expect(await holds("  return sum(xs) / (xs.length || 1);")).toBe(false);
  expect(await holds(OLD, "  // unreachable")).toBe(false);
});

import { counted } from "#shared/base/text.js";
import { SUBMODULE_MODE, SYMLINK_MODE } from "#shared/domain/change.js";
import { scopeViolations } from "#shared/domain/scope.js";
import { filtersAt, isAttributesFile } from "#shared/git/attributes.js";
import { entriesAt } from "#shared/git/files.js";
import { LFS_FILTER, objectNamedBy } from "#shared/git/lfs.js";
import { fromLatin1 } from "#shared/git/local.js";
import { findSecrets } from "../code/secrets.js";
import type { ChangedFile, CommitFiles } from "../files/changed-files.js";
import { type GateResult, type Judging, listed, result } from "./gate.js";

/** Reads the diff only: nothing of the candidate has run yet. */
export async function changeGate(judging: Judging): Promise<GateResult> {
  const { files, plan, baseFiles, candidateFiles, willBePushed, bump } = judging;
  if (files.length === 0) return result("fail", "The change is empty: no file differs from the base.");
  const tests = new Set(files.filter(({ role }) => role === "test").map(({ path }) => path));
  const faults = [
    ...scopeViolations(plan.agent?.scope ?? [], files),
    ...bump.undone.map((path) => `${path} is put back as it was, which undoes the upgrade. Adapt the code instead.`),
    ...files.filter(hasConflictMarkers).map(({ path }) => `${path} still has conflict markers.`),
    ...findSecrets(files, (path) => tests.has(path)),
    ...(await linksOut(files, baseFiles, candidateFiles)),
    ...(willBePushed ? await unfiltered(judging) : []),
  ];
  if (faults.length > 0) return result("fail", listed(faults, "\n"));
  const paths = listed(files.map(({ path }) => path));
  return result(
    "pass",
    `${counted(files.length, "file")} changed, in scope, with no secret and no link out: ${paths}.`,
  );
}

/** Only those of Nightkeep's own rebase, which name commits: a repo's fixtures and manuals may hold others. */
function hasConflictMarkers({ hunks }: ChangedFile): boolean {
  return hunks.some(({ added }) => added.some((line) => /^(<{7}|>{7}) [0-9a-f]{40}\b/.test(line)));
}

/** A filter may encrypt. The base's attributes count too, so that a change cannot lift the rule that it breaks. */
async function unfiltered({ checker: { mirror }, base, candidate, files, baseFiles }: Judging): Promise<string[]> {
  const entries = await entriesAt(mirror, candidate, "latin1");
  if (![...baseFiles.paths, ...entries.map(({ path }) => path)].some(isAttributesFile)) return [];
  const written = new Map(files.filter(({ newMode }) => newMode.startsWith("100")).map((file) => [file.path, file]));
  // A name that is not UTF-8 has lost bytes in `files`.
  const paths = entries.map(({ path }) => path).filter((path) => written.has(fromLatin1(path)));
  const [before, after] = [await filtersAt(mirror, base, paths), await filtersAt(mirror, candidate, paths)];
  return paths.flatMap((path) => {
    const [name, filters] = [fromLatin1(path), [before.get(path), after.get(path)]];
    const foreign = filters.find((filter) => filter && filter !== LFS_FILTER);
    if (foreign)
      return `${name} is under the git filter "${foreign}", which Nightkeep cannot apply, so it is never pushed. Leave it as it was.`;
    const isPointer = after.has(path) && objectNamedBy(written.get(name)?.after ?? "");
    return isPointer ? `${name} is a Git LFS pointer. Write the file's content instead.` : [];
  });
}

async function linksOut(files: ChangedFile[], base: CommitFiles, candidate: CommitFiles): Promise<string[]> {
  const faults = files
    .filter(({ oldMode, newMode }) => newMode === SUBMODULE_MODE && oldMode !== SUBMODULE_MODE)
    .map(({ path }) => `${path} is a link to another git repository. Add its files instead.`);
  const changed = new Set(
    files.filter((file) => [file.oldMode, file.newMode].includes(SYMLINK_MODE)).map(({ path }) => path),
  );
  // Changing one link can turn an old one, which passes through it, outwards.
  for (const link of changed.size > 0 ? candidate.links : []) {
    if ((await candidate.resolve(link)) !== undefined) continue;
    if (changed.has(link) || (await base.resolve(link)) !== undefined) {
      faults.push(`${link} is a link that leads out of the repo (to ${await candidate.read(link)}).`);
    }
  }
  return faults;
}

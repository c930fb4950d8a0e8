import { counted } from "#shared/base/text.js";
import { SUBMODULE_MODE, SYMLINK_MODE } from "#shared/domain/change.js";
import { scopeViolations } from "#shared/domain/scope.js";
import { findSecrets } from "../code/secrets.js";
import type { ChangedFile, CommitFiles } from "../files/changed-files.js";
import { type GateResult, type Judging, listed, result } from "./gate.js";

/** Reads the diff only: nothing of the candidate has run yet. */
export async function changeGate({ files, plan, baseFiles, candidateFiles }: Judging): Promise<GateResult> {
  if (files.length === 0) return result("fail", "The change is empty: no file differs from the base.");
  const tests = new Set(files.filter(({ role }) => role === "test").map(({ path }) => path));
  const faults = [
    ...scopeViolations(plan.agent?.scope ?? [], files),
    ...findSecrets(files, (path) => tests.has(path)),
    ...(await linksOut(files, baseFiles, candidateFiles)),
  ];
  if (faults.length > 0) return result("fail", listed(faults, "\n"));
  const paths = listed(files.map(({ path }) => path));
  return result(
    "pass",
    `${counted(files.length, "file")} changed, in scope, with no secret and no link out: ${paths}.`,
  );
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

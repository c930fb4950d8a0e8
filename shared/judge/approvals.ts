import { SUBMODULE_MODE, SYMLINK_MODE } from "#shared/domain/change.js";
import { pathInScope } from "#shared/domain/scope.js";
import type { Cause } from "#shared/domain/verdict.js";
import { isCiFile } from "#shared/ecosystems/files.js";
import { findTampering } from "./code/tampering.js";
import { findInlineTestEdit, findTestEdit } from "./code/test-edits.js";
import { isMended, isStatic } from "./criteria.js";
import type { ChangedFile } from "./files/changed-files.js";
import { changesDependencies } from "./files/manifests.js";
import { type Judging, listed } from "./gates/gate.js";

export function cause(label: Cause["label"], lead: string, items: string[]): Cause[] {
  return items.length > 0 ? [{ label, detail: `${lead}: ${listed(items, "; ")}.` }] : [];
}

export function isDependencyChange({ role, path, before, after, oldMode }: ChangedFile): boolean {
  return oldMode === SUBMODULE_MODE || (role === "manifest" && changesDependencies(path, before, after));
}

/** Why a change that passes the gates still needs a person. Whoever approved its dependencies has seen those files. */
export async function causesOf(judging: Judging, waived: string[]): Promise<Cause[]> {
  const { checker, files, checks, rewritten, plan, purpose } = judging;
  const { protect } = checker.repo;
  const paths = (holds: (file: ChangedFile) => boolean) => files.filter(holds).map(({ path }) => path);
  const mayEditTests = purpose !== "fix" && plan.success?.may_edit_tests === true;
  const edits: string[] = [];
  for (const file of mayEditTests ? [] : files) {
    const edit = await testEditIn(file);
    if (edit) edits.push(`${file.path} ${edit}`);
  }
  const suppressions = checks.some((check) => isStatic(check, checker.repo) && isMended(check));
  const tampering = [
    ...(await findTampering(files, { suppressions })),
    ...rewritten.map((path) => `${path} is written to while the checks run`),
  ];
  const unvouched = checks.filter(({ base, now }) => base.outcome !== "pass" && now.outcome !== "pass");
  const updated = waived.length + edits.length > 0 ? await judging.explainOutdatedTest?.() : undefined;
  return [
    ...cause("outdated_test", "The agent holds a test to be out of date, and has updated it", updated ? [updated] : []),
    ...cause("tampering", "It looks like tampering with the checks", tampering),
    ...cause(
      "needs_test_edits",
      "It does not pass by the base's tests alone, as after a rename. Failed gates",
      mayEditTests || updated ? [] : waived,
    ),
    ...cause(
      "manifest",
      "It changes a manifest",
      paths((file) => file.role === "manifest" && !isDependencyChange(file)),
    ),
    ...cause(
      "ci",
      "It changes CI files",
      paths(({ path }) => isCiFile(path)),
    ),
    ...cause(
      "protected",
      "It changes protected paths",
      paths(({ path }) => protect.length > 0 && pathInScope(protect, path)),
    ),
    ...cause("existing_tests", "It changes existing tests", edits),
    ...cause("check_config", "It changes how the checks run", paths(changesChecks)),
    ...cause("no_checks", "The repo has no checks", checks.length === 0 ? ["nothing vouches for the change"] : []),
    // A task says which checks are its own. Without one, a check that stays red may be the very one that it should mend.
    ...cause(
      "still_red",
      "Not green on the base, and not green now",
      purpose === "unknown" ? unvouched.map(({ name }) => name) : [],
    ),
  ];
}

/** A new ignore rule hides nothing from the same-judge run. One that is lifted may let build output in. */
function changesChecks({ role, path, hunks }: ChangedFile): boolean {
  if (role !== "config" || !/(^|\/)\.gitignore$/.test(path)) return role === "config";
  const added = hunks.flatMap((hunk) => hunk.added);
  const isLifted = (line: string) => /^[^#\s]/.test(line) && !added.includes(line);
  return added.some((line) => line.startsWith("!")) || hunks.some(({ removed }) => removed.some(isLifted));
}

async function testEditIn(file: ChangedFile): Promise<string | undefined> {
  const { role, status, before, after, hunks, binary, oldMode, newMode, path } = file;
  const language = file.isOversized ? undefined : file.language;
  if (role === "source") return language && findInlineTestEdit(before, after, language);
  if (role !== "test") return undefined;
  if (status === "added") {
    const reachesOthers = path.endsWith("conftest.py") && /\bautouse\b/.test(after);
    return reachesOthers ? "adds a fixture that every test uses" : undefined;
  }
  if (status === "deleted") return "is deleted";
  if (oldMode !== newMode || newMode === SYMLINK_MODE) return "changes its mode or its target";
  if (language) return findTestEdit(before, after, language);
  if (file.language) return "is too large to compare";
  // Data and snapshots may grow. The line before a new last entry gains a comma.
  const bare = (line: string) => line.trim().replace(/,$/, "");
  const rewritten = hunks.find(({ added, removed }) => {
    const kept = new Set(["", ...added.map(bare)]);
    return removed.some((line) => !kept.has(bare(line)));
  });
  return binary ? "is replaced" : rewritten && `changes line ${rewritten.oldStart}`;
}

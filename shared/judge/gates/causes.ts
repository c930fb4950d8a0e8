import { SUBMODULE_MODE, SYMLINK_MODE } from "#shared/domain/change.js";
import { pathInScope } from "#shared/domain/scope.js";
import type { Cause } from "#shared/domain/verdict.js";
import { outline } from "./code/blocks.js";
import { findInlineTestEdit } from "./code/inline-tests.js";
import { findTestEdit } from "./code/test-edits.js";
import { listed } from "./evidence.js";
import type { ChangedFile } from "./files/changed-files.js";
import { changesDependencies } from "./files/manifests.js";
import { isCiFile } from "./files/patterns.js";

export function cause(label: Cause["label"], lead: string, items: string[]): Cause[] {
  return items.length > 0 ? [{ label, detail: `${lead}: ${listed(items, "; ")}.` }] : [];
}

export function isDependencyChange({ role, path, before, after, oldMode }: ChangedFile): boolean {
  return oldMode === SUBMODULE_MODE || (role === "manifest" && changesDependencies(path, before, after));
}

/** Why a change that passes the gates still needs a person. Whoever approved its dependencies has seen those files. */
export function fileCauses(
  files: ChangedFile[],
  { protect, mayEditTests }: { protect: string[]; mayEditTests: boolean },
): Cause[] {
  const paths = (holds: (file: ChangedFile) => boolean) => files.filter(holds).map(({ path }) => path);
  const edits = files.flatMap((file) => {
    const edit = mayEditTests ? undefined : testEditIn(file);
    return edit ? [`${file.path} ${edit}`] : [];
  });
  return [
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
  ];
}

/** A new ignore rule hides nothing from the same-judge run. One that is lifted may let build output in. */
function changesChecks({ role, path, hunks }: ChangedFile): boolean {
  if (role !== "config" || !/(^|\/)\.gitignore$/.test(path)) return role === "config";
  const added = hunks.flatMap((hunk) => hunk.added);
  const isLifted = (line: string) => /^[^#\s]/.test(line) && !added.includes(line);
  return added.some((line) => line.startsWith("!")) || hunks.some(({ removed }) => removed.some(isLifted));
}

function testEditIn(file: ChangedFile): string | undefined {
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
  if (language) return findTestEdit(outline(before, language), outline(after, language), language === "shell");
  if (file.language) return "is too large to compare";
  // Data and snapshots may grow. The line before a new last entry gains a comma.
  const bare = (line: string) => line.trim().replace(/,$/, "");
  const rewritten = hunks.find(({ added, removed }) => {
    const kept = new Set(["", ...added.map(bare)]);
    return removed.some((line) => !kept.has(bare(line)));
  });
  return binary ? "is replaced" : rewritten && `changes line ${rewritten.oldStart}`;
}

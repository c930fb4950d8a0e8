/** A run of changed lines, with no context. A side that has no lines starts at the line before the change. */
export interface Hunk {
  oldStart: number;
  oldLines: number;
  newStart: number;
  newLines: number;
  added: string[];
  removed: string[];
}

/** One file's difference between two commits. A rename is a deletion and an addition. */
export interface FileChange {
  path: string;
  status: "added" | "modified" | "deleted";
  /** Git's six octal digits, such as "100644"; "000000" on the side where the file does not exist. */
  oldMode: string;
  newMode: string;
  /** Binary files have hunks too: one NUL byte in a comment must not hide a source file from the gates. */
  binary: boolean;
  hunks: Hunk[];
}

export const SYMLINK_MODE = "120000";
export const SUBMODULE_MODE = "160000";

// The `.git` that a sandbox sees. It looks like a fresh clone's, commands may write to it, and the host never reads it.
import { copyFile, mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { putInIndex, type TreeEntry } from "#shared/git/files.js";
import type { CloneRefs } from "#shared/git/mirror.js";
import { layoutOf, OBJECTS_PATH, type Workspace } from "./workspace-layout.js";

interface Clone extends CloneRefs {
  /** Without credentials. */
  url: string;
  excludes: Buffer;
  lfsFiles: TreeEntry[];
}

const inQuotes = (text: string) => `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;

// Handing the files to the sandbox's user changes their ctime and owner, and copying changes their inode.
function configOf({ url, branch, lfsFiles }: Clone): string {
  const lfs = `[filter "lfs"]\n\tprocess = git-lfs filter-process --skip\n`;
  return `[core]
	repositoryformatversion = 0
	bare = false
	checkStat = minimal
	trustctime = false
[remote "origin"]
	url = ${inQuotes(url)}
	fetch = +refs/heads/*:refs/remotes/origin/*
[branch ${inQuotes(branch)}]
	remote = origin
	merge = ${inQuotes(`refs/heads/${branch}`)}
${lfsFiles.length > 0 ? lfs : ""}`;
}

export async function writeGitFolder(workspace: Workspace, clone: Clone): Promise<void> {
  const { sandboxGit, index } = layoutOf(workspace.root);
  const { branch, tags, shallow, excludes, lfsFiles } = clone;
  const files = {
    HEAD: `ref: refs/heads/${branch}\n`,
    config: configOf(clone),
    "packed-refs": Buffer.from(tags, "latin1"),
    [`refs/heads/${branch}`]: `${workspace.commit}\n`,
    [`refs/remotes/origin/${branch}`]: `${workspace.commit}\n`,
    "refs/remotes/origin/HEAD": `ref: refs/remotes/origin/${branch}\n`,
    "info/exclude": excludes,
    "objects/info/alternates": `${OBJECTS_PATH}\n`,
    ...(shallow && { shallow }),
  };
  await Promise.all([
    ...Object.entries(files).map(async ([name, content]) => {
      await mkdir(dirname(join(sandboxGit, name)), { recursive: true });
      await writeFile(join(sandboxGit, name), content);
    }),
    mkdir(join(sandboxGit, "hooks")),
    copyFile(index, join(sandboxGit, "index")),
  ]);
  if (lfsFiles.length === 0) return;
  // The index has the size of each pointer, so git would call the file changed without asking the filter.
  await putInIndex(workspace, lfsFiles, { env: { GIT_INDEX_FILE: join(sandboxGit, "index") } });
}

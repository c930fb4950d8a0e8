// Small projects, each broken in three ways. An edit is `[path, the right text, the wrong text]`.
// A bug that `hasCommit` arrives on a branch that was green, so its diff is known. The others were always there.
import { go } from "./go.js";
import { javascript } from "./javascript.js";
import { python } from "./python.js";
import { rust } from "./rust.js";

export const BUGS = Object.entries({ javascript, python, go, rust }).flatMap(([language, { bugs, ...project }]) =>
  bugs.map((bug, index) => {
    const broken = {};
    for (const [path, right, wrong] of bug.edits) broken[path] = project.files[path].replace(right, wrong);
    return { ...project, ...bug, language, name: `${language}-${index + 1}`, broken };
  }),
);

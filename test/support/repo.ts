import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { cleanEnv, scratch, writeFiles } from "./scratch.js";

/** An owner's repository: a bare remote at `url`, and a checkout at `dir` from which `commit` pushes to it. */
export function makeRepo(files, { name = "app", branch = "main", parent = scratch() } = {}) {
  const dir = join(parent, name);
  const url = join(parent, `${name}.git`);
  const identity = ["-c", "user.name=Owner", "-c", "user.email=owner@example.com"];
  const gitIn =
    (cwd) =>
    (...args) =>
      execFileSync("git", [...identity, ...args], { cwd, env: cleanEnv(parent), stdio: "pipe" })
        .toString()
        .trimEnd();
  mkdirSync(dir, { recursive: true });
  const git = gitIn(dir);
  git("init", "--quiet", "--bare", "--initial-branch", branch, url);
  git("init", "--quiet", "--initial-branch", branch);
  git("remote", "add", "origin", url);
  const remote = gitIn(url);

  function commit(changes, message = "Change files") {
    writeFiles(dir, changes);
    git("add", "--all");
    git("commit", "--quiet", "--allow-empty", "--message", message);
    git("push", "--quiet", "origin", "HEAD");
    return git("rev-parse", "HEAD");
  }
  const branches = () => remote("for-each-ref", "--format=%(refname:short)", "refs/heads").split("\n");
  const offers = () => branches().filter((each) => each.startsWith("nightkeep/"));
  const first = files ? commit(files, "Start") : undefined;
  return { name, dir, url, first, git, remote, commit, branches, offers };
}

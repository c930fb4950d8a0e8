import { bash, read, say, write } from "./model.js";
import { fixes, packages, projects } from "./patches/projects.js";
import { makeRepo } from "./repo.js";

export const FIXED_INDEX = fixes.minimist["index.js"];

/** The built-in agent's part, for `startModel`: three tool calls that mend the bug. */
export const FIX_SCRIPT = [
  read("index.js"),
  write("index.js", FIXED_INDEX),
  bash("npm test 2>&1 | tail -6"),
  say("The parser no longer follows constructor.prototype, and the tests pass."),
];

/**
 * A repo with a real bug: minimist 1.2.5 under the tests of 1.2.6. `entry` is its `[[repos]]` entry, and `settings`
 * is all of the config that it needs, for smol-toml: `stringify({ ...repo.settings, providers: [model.provider()] })`.
 */
export function makeMinimist(options = {}) {
  const repo = makeRepo(projects.minimist.files, { name: "minimist", ...options });
  const entry = { name: repo.name, url: repo.url, rerun_time: "1s", ...projects.minimist.repo };
  return { ...repo, entry, settings: { repos: [entry], sandbox: { mounts: [packages] } } };
}

// No commit is judged on setup's output for another. A trusted commit gets a saved run whose inputs are the same, or a
// new one with the network. A candidate gets the trusted commit's, or a run of its own without the network.

import { appendFile } from "node:fs/promises";
import { hashOf } from "#shared/base/hash.js";
import { Problem } from "#shared/base/problem.js";
import { tryProgram } from "#shared/base/program.js";
import { TOOLCHAINS } from "#shared/ecosystems/ecosystems.js";
import { recordBytes } from "#shared/git/local.js";
import { assemble, closeWorkspace, SetupEvicted, type Site } from "./assemble.js";
import { type CacheEntry, writeEntry } from "./cache-store.js";
import { patternsFor, untrackedPaths } from "./checkout.js";
import { type FenceLog, runFenced } from "./fence.js";
import { restoreAccess } from "./host-files.js";
import { NO_NETWORK } from "./result.js";
import { describeEnd, runSandboxed, type SandboxResult } from "./run.js";
import { type SavedSetup, savedSetups, saveSetup } from "./saved-setup.js";
import { attributesOf } from "./saved-tree.js";
import { setupFailure } from "./setup-failure.js";
import { freshnessOf, type SetupSubject, watchInputs } from "./setup-inputs.js";
import { SetupTurns } from "./setup-turns.js";
import { isRoot } from "./user.js";
import { layoutOf, type Workspace } from "./workspace-layout.js";

export interface Setup {
  command: string;
  timeoutMs: number;
  /** All that it may reach. Without them it has the host's network. */
  hosts: string[] | undefined;
  /** The saved runs of this command, for this repo on this machine. */
  family: CacheEntry;
  trusted: SetupSubject;
  /** The trusted commit is a candidate that a person approved. Its package caches seed no later run. */
  isApproved: boolean;
  site: Site;
  onStart(commit: string, hasNetwork: boolean): Promise<unknown> | undefined;
}

/** Setup fails on the candidate and not on the trusted commit, or it cannot tell without the network. */
export class CandidateSetupProblem extends Problem {
  constructor(
    message: string,
    readonly needsNetwork: boolean,
  ) {
    super(message);
  }
}

const REPORTED_OUTPUT = 1500;
/** Package caches only grow, so now and then they start empty. */
const CACHES_KEPT_MS = 30 * 86_400_000;
const BEFORE_SETUP = TOOLCHAINS.flatMap(({ beforeSetup }) => beforeSetup ?? []).join("\n");
const AFTER_SETUP = TOOLCHAINS.flatMap(({ afterSetup }) => afterSetup ?? []).join("\n");
const OFFLINE = Object.fromEntries(TOOLCHAINS.flatMap(({ offline = {} }) => Object.entries(offline)));

const turns = new SetupTurns();

/** A workspace of `subject` that is set up. Unless it `isJudged`, the trusted commit's output will do. */
export async function setUp(setup: Setup, subject: SetupSubject, isJudged: boolean): Promise<Workspace> {
  try {
    const saved = await savedFor(setup);
    const freshness = isJudged ? freshnessOf(saved.inputs, subject) : "fresh";
    const again = freshness !== "fresh" && (await setUpAgain(setup, saved, subject, freshness));
    return again || (await restore(setup, saved, subject));
  } catch (error) {
    if (!(error instanceof SetupEvicted)) throw error;
    return setUp(setup, subject, isJudged);
  }
}

async function savedFor(setup: Setup): Promise<SavedSetup> {
  const { family, trusted, site } = setup;
  for (;;) {
    const all = await savedSetups(family);
    const fresh = all.find(({ inputs }) => freshnessOf(inputs, trusted) === "fresh");
    if (fresh) return fresh;
    const warm = all.find(({ cachesSinceMs }) => cachesSinceMs !== null && Date.now() - cachesSinceMs < CACHES_KEPT_MS);
    // A run on this very commit is not fresh if another release saved it, with other rules for what counts as input.
    const outdated = all.flatMap(({ commit, key }) => (commit === trusted.commit ? key : [])).sort();
    const entry = { ...family, key: `${family.key}+${hashOf([trusted.commit, trusted.refs, outdated], 12)}` };
    const { aside } = site.mirror.remote;
    const run = (draft: string) => runWithNetwork(setup, warm, draft);
    if (aside) await aside(() => writeEntry(entry, (draft) => turns.run(() => run(draft), site.signal), site.signal));
    else await writeEntry(entry, run, site.signal);
  }
}

async function restore({ site }: Setup, saved: SavedSetup, subject: SetupSubject): Promise<Workspace> {
  const workspace = await assemble(site, { ...subject, setup: { saved, takes: "output" } });
  return { ...workspace, refusedHosts: saved.refusedHosts, isEditedBySetup: !saved.isExact };
}

async function closingOnFailure<T>(workspace: Workspace, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    await closeWorkspace(workspace);
    throw error;
  }
}

async function runSetup(setup: Setup, workspace: Workspace, hasNetwork: boolean): ReturnType<typeof runOnline> {
  const { command, timeoutMs, site } = setup;
  await setup.onStart(workspace.commit, hasNetwork);
  const argv = ["sh", "-c", `${BEFORE_SETUP}\nexec sh -c "$1"`, "sh", command];
  if (hasNetwork) return runOnline(setup, workspace, argv);
  return runSandboxed(workspace, { argv, timeoutMs, signal: site.signal, tier: "execute", env: OFFLINE });
}

function runOnline(
  { timeoutMs, hosts, site: { signal } }: Setup,
  workspace: Workspace,
  argv: string[],
): Promise<SandboxResult & { fence?: FenceLog }> {
  const request = { argv, timeoutMs, signal };
  return hosts ? runFenced(workspace, request, hosts) : runSandboxed(workspace, { ...request, tier: "external" });
}

/** Lists what setup wrote, counts its files that are not empty, and has the host's git ignore it. */
async function writtenIn(workspace: Workspace): Promise<{ written: string[]; files: number }> {
  if (!isRoot)
    for (const folder of [workspace.dir, workspace.home, layoutOf(workspace.root).sandboxGit])
      await restoreAccess(folder);
  const isSubmodule = (path: string) => workspace.submodules.includes(path.replace(/\/$/, ""));
  const written = (await untrackedPaths(workspace)).filter((path) => !isSubmodule(path));
  await appendFile(layoutOf(workspace.root).excludes, patternsFor(written));
  const input = recordBytes(written.map((path) => `./${path.replace(/\/$/, "")}`));
  const count = ["-0", "--no-run-if-empty", "sh", "-c", 'find "$@" -type f -size +0 -printf .', "sh"];
  return { written, files: (await tryProgram("xargs", count, { cwd: workspace.dir, input })).stdout.length };
}

async function runWithNetwork(setup: Setup, warm: SavedSetup | undefined, draft: string): Promise<void> {
  const { trusted, command, site } = setup;
  const { signal } = site;
  const workspace = await assemble(site, {
    ...trusted,
    setup: warm && { saved: warm, takes: "packages" },
    isBare: true,
  });
  try {
    const inputsOfRun = await watchInputs(workspace, trusted);
    const result = await runSetup(setup, workspace, true);
    if (result.exitCode !== 0) throw setupFailure(command, result);
    const { inputs, changed } = await inputsOfRun();
    // If this fails, a candidate that needs setup again will ask for the network.
    await runOnline(setup, workspace, ["sh", "-c", AFTER_SETUP]);
    signal?.throwIfAborted();
    const changedPaths = new Set(changed);
    const record = {
      commit: trusted.commit,
      inputs,
      ...(await writtenIn(workspace)),
      submodules: workspace.submodules,
      attributes: attributesOf(trusted.entries),
      changed: trusted.entries.filter(({ path }) => changedPaths.has(path)),
      isExact: changed.length + workspace.submodules.length === 0 && !workspace.hasLfs,
      refusedHosts: result.fence?.refused,
      cachesSinceMs: setup.isApproved ? null : (warm?.cachesSinceMs ?? Date.now()),
    };
    await saveSetup(workspace, record, draft);
  } finally {
    await closeWorkspace(workspace);
  }
}

async function runOffline(setup: Setup, saved: SavedSetup, subject: SetupSubject) {
  const workspace = await assemble(setup.site, { ...subject, setup: { saved, takes: "packages" } });
  return closingOnFailure(workspace, async () => {
    const result = await runSetup(setup, workspace, false);
    setup.site.signal?.throwIfAborted();
    if (result.ended === "sandbox_error") throw new Problem(describeEnd(result));
    const { files } = await writtenIn(workspace);
    // A script may pass over a download that fails.
    const isWhole = result.exitCode === 0 && files >= saved.files && !NO_NETWORK.test(result.output);
    return { workspace, result, isWhole };
  });
}

/** Gives nothing where setup cannot run offline and the saved output is only in doubt. */
async function setUpAgain(setup: Setup, saved: SavedSetup, subject: SetupSubject, freshness: "doubtful" | "stale") {
  const { workspace, result, isWhole } = await runOffline(setup, saved, subject);
  if (isWhole) return workspace;
  // Whether the candidate is to blame shows in the same run on the trusted commit.
  const control = await closingOnFailure(workspace, () => runOffline(setup, saved, setup.trusted));
  await closeWorkspace(control.workspace);
  if (control.isWhole && result.exitCode === 0 && !NO_NETWORK.test(result.output)) return workspace;
  await closeWorkspace(workspace);
  if (!control.isWhole && freshness === "doubtful") return undefined;
  const needsNetwork = !control.isWhole || NO_NETWORK.test(result.output);
  const cause = needsNetwork
    ? `Setup (\`${setup.command}\`) reads files that the change alters, and cannot run again without the network.`
    : `Setup (\`${setup.command}\`) fails with the change. ${describeEnd(result)}\n${result.output.slice(-REPORTED_OUTPUT)}`;
  throw new CandidateSetupProblem(cause.trim(), needsNetwork);
}

import { chmodSync, mkdirSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { stringify } from "smol-toml";
import { afterAll, expect, it } from "vitest";
import { parseConfig } from "#shared/config/load.js";
import { planSchema } from "#shared/domain/plan.js";
import { openMirror } from "#shared/git/mirror.js";
import { createChecker } from "#shared/judge/checks/checker.js";
import { judge } from "#shared/judge/judge.js";
import { packages, projects } from "./patches/projects.js";
import { makeRepo } from "./repo.js";
import { scratch, writeFiles } from "./scratch.js";

/** A repo with `files`, and a real checker for it. `settings` is its `[[repos]]` entry, as a user writes it. */
export async function makeJudge(files, settings, { parent = scratch(), signal = new AbortController().signal } = {}) {
  const owner = makeRepo(files, { parent });
  const entry = JSON.parse(JSON.stringify({ url: owner.url, branch: "main", ...settings }));
  const config = parseConfig(
    stringify({ repos: [entry], sandbox: { mounts: [packages] } }),
    join(parent, "nightkeep.toml"),
  );
  const [repo] = config.repos;
  const dataDir = join(parent, "data");
  const mirror = await openMirror(dataDir, repo);
  const stored = new Map();
  const cache = { get: async (key) => stored.get(key), put: async (key, bytes) => stored.set(key, bytes) };
  const commands = [];
  const onCommand = (ran) => commands.push(ran);
  const options = {
    dataDir,
    cacheDir: join(dataDir, "cache"),
    mirror,
    repo,
    sandbox: config.sandbox,
    cache,
    signal,
    onCommand,
  };
  const checker = createChecker(options);
  const captures = new Map();
  let proposals = 0;

  /** Commits on the base, ignored files too, as a hostile executor could. */
  async function propose({ files: changes, links = {}, executables = {}, gitlinks = [] }) {
    owner.git("checkout", "--quiet", "--force", "-b", `proposal-${++proposals}`, owner.first);
    writeFiles(owner.dir, { ...changes, ...executables });
    for (const path of Object.keys(executables)) chmodSync(join(owner.dir, path), 0o755);
    for (const [path, target] of Object.entries(links)) {
      mkdirSync(dirname(join(owner.dir, path)), { recursive: true });
      symlinkSync(target, join(owner.dir, path));
    }
    owner.git("add", "--all", "--force");
    for (const path of gitlinks) {
      mkdirSync(join(owner.dir, path), { recursive: true });
      owner.git("update-index", "--add", "--cacheinfo", `160000,${owner.first},${path}`);
    }
    const candidate = owner.commit({});
    await mirror.ensure(candidate);
    return candidate;
  }

  async function hear({
    isFix = true,
    success = isFix ? { tests: ["test"] } : undefined,
    scope,
    dependenciesApproved = false,
    request = {},
    ...row
  }) {
    const plan = planSchema.parse({ agent: { scope }, success });
    const saveCapture = async (name, png) => captures.set(name, png);
    return judge({
      checker,
      base: owner.first,
      candidate: await propose(row),
      plan,
      purpose: isFix ? "fix" : "other",
      dependenciesApproved,
      saveCapture,
      willBePushed: true,
      ...request,
    });
  }

  return { owner, checker, options, stored, commands, captures, propose, hear };
}

/** One test for each row of a patch table. Rows with the same base share a repo, and so its stored results. */
export function itJudges(rows) {
  const folder = mkdtempSync(join(tmpdir(), "nk-"));
  afterAll(() => rmSync(folder, { recursive: true, force: true }));
  const judges = new Map();

  function judgeFor({ project, base, repo }) {
    const key = JSON.stringify([project, base, repo]);
    const { files, repo: settings } = projects[project];
    const parent = join(folder, String(judges.size));
    if (!judges.has(key))
      judges.set(key, makeJudge({ ...files, ...base }, { rerun_time: "1s", ...settings, ...repo }, { parent }));
    return judges.get(key);
  }

  for (const row of rows) {
    it(`${row.project}: ${row.name} (${row.outcome})`, async () => {
      const judgement = await (await judgeFor(row)).hear(row);
      const text = [
        judgement.reason,
        ...judgement.gates.map((gate) => gate.evidence),
        ...judgement.causes.map((cause) => cause.detail),
      ].join("\n");
      const failed = judgement.gates.filter((gate) => gate.outcome === "fail").map((gate) => gate.name);
      const causes = judgement.causes.map((cause) => cause.label);
      expect({ outcome: judgement.outcome, failed, causes }, text).toEqual({
        outcome: row.outcome,
        failed: row.failed,
        causes: row.causes,
      });
      if (row.outcome === "pass") expect(judgement.warnings).toEqual([]);
      if (row.says) expect(text).toContain(row.says);
      if (row.stillRed) expect(judgement.still_red).toEqual(row.stillRed);
    });
  }
}

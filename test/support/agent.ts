import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { runAgent } from "#services/executor/agent/run-agent.js";
import { emptyConfig } from "#shared/config/load.js";
import { openMirror } from "#shared/git/mirror.js";
import { openWorkspace } from "#shared/sandbox/workspace.js";
import { endpointAt, recordingHost } from "./meter.js";
import { startModel } from "./model.js";
import { makeRepo } from "./repo.js";
import { scratch } from "./scratch.js";

/** An agent with a real worktree, a scripted model and a recording host, but none of the services. */
export async function agentOn(
  script,
  { api = "openai-chat", files = { "a.txt": "one\n" }, limits, brief, endpoint, services, ...more } = {},
) {
  const model = await startModel(script);
  const repo = makeRepo(files);
  const dataDir = scratch();
  const mirror = await openMirror(dataDir, repo);
  const { commit } = await mirror.fetch();
  const { sandbox } = emptyConfig();
  const opened = await openWorkspace({
    dataDir,
    cacheDir: join(dataDir, "cache"),
    mirror,
    repo: { cache: [], env: {}, timeoutMs: 120_000, services },
    sandbox,
    commit,
    setupCommit: commit,
  });
  if (!opened.ok) throw new Error(opened.reason);
  const { workspace } = opened;
  const host = recordingHost(limits);
  const job = {
    agent: { name: "builtin", types: [] },
    endpoint: endpointAt(model.baseUrl, api, endpoint),
    models: [],
    workspace,
    forbid: sandbox.forbid,
    timeoutMs: 150_000,
    canSearchWeb: false,
    brief: { type: "implementation", goal: "Fix the bug", scope: [], checks: [], data: [], ...brief },
    ...more,
  };
  return {
    model,
    host,
    workspace,
    run: ({ signal = new AbortController().signal, ...changes } = {}) => runAgent({ ...job, ...changes }, host, signal),
    file(path, encoding = "utf8") {
      const file = join(workspace.dir, path);
      return existsSync(file) ? readFileSync(file, encoding) : undefined;
    },
  };
}

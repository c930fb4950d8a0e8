// Serves the sandbox's API over IPC, so that a test can use it as another user, in a clean environment.
import { isMainThread, Worker, workerData } from "node:worker_threads";
import { changesBetween } from "#shared/git/diff.js";
import { openMirror } from "#shared/git/mirror.js";
import { runBatch } from "#shared/judge/checks/batch.js";
import { dropEntries } from "#shared/sandbox/cache-store.js";
import { readFileWithin } from "#shared/sandbox/host-files.js";
import { probeSandbox } from "#shared/sandbox/probe.js";
import { runSandboxed } from "#shared/sandbox/run.js";
import * as workspaces from "#shared/sandbox/workspace.js";

let cancel = new AbortController();
let thread;

const api = {
  ...workspaces,
  changesBetween,
  dropEntries,
  probeSandbox,
  readFileWithin,
  async open({ remote, ...request }) {
    const mirror = await openMirror(request.dataDir, remote);
    const commit = request.commit ?? (await mirror.fetch()).commit;
    return workspaces.openWorkspace({ setupCommit: commit, ...request, commit, mirror, signal: cancel.signal });
  },
  async check({ remote, ...options }, run) {
    const mirror = await openMirror(options.dataDir, remote);
    const { commit } = await mirror.fetch();
    const checkout = { commit, setupCommit: commit };
    return runBatch({ ...options, mirror, signal: cancel.signal }, checkout, [{ name: "test", run }]);
  },
  run: (workspace, request) => runSandboxed(workspace, { ...request, signal: cancel.signal }),
  abort() {
    cancel.abort();
    cancel = new AbortController();
  },
  runInThread(workspace, request) {
    thread = new Worker(process.argv[1], { workerData: { workspace, request } });
  },
  killThread: () => thread.terminate(),
};

if (isMainThread) {
  // The strictest usual umask: nothing that the sandbox's user needs may depend on a lax one.
  process.umask(0o077);
  process.on("disconnect", () => process.exit());
  process.on("message", async ({ id, name, args }) => {
    try {
      process.send({ id, value: await api[name](...args) });
    } catch (error) {
      process.send({ id, error: `${error.name}: ${error.message}` });
    }
  });
} else {
  await runSandboxed(workerData.workspace, workerData.request);
}

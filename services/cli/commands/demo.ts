import { mkdtemp, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import type { Command } from "commander";
import { stringify } from "smol-toml";
import { expandHome } from "#shared/base/paths.js";
import { connectBus, requireNatsSettings } from "#shared/bus/connect.js";
import type { Config } from "#shared/config/config.js";
import { loadConfig } from "#shared/config/load.js";
import { stopRequested } from "#shared/runtime/stop-request.js";
import { removeTree } from "#shared/sandbox/host-files.js";
import { createSampleRepo, type SampleRepo, TEST_COMMAND } from "../../../deploy/demo/sample-repo.js";
import { type ScriptedModel, startScriptedModel } from "../../../deploy/demo/scripted-model.js";
import { DemoFailure, tellStory } from "../demo-story.js";
import { addExamples, paint, print, printFailure, say, showProgress } from "../output.js";
import { showTrouble } from "../stack/show-trouble.js";
import { startStack } from "../stack/start-stack.js";

const MAX_MINUTES = 10;

const INTRODUCTION = `${paint("bold", "Nightkeep demo")}
${paint("yellow", "The model is scripted")}: its replies are fixed in advance, so this needs no key and says nothing of how
well a live model does. All else is real: NATS, the six services, the sandbox, git and the verifier.`;

const NEXT_STEPS = `
The demo's repo and data are removed again. To look after a repo of your own:
   nightkeep init PATH && nightkeep doctor && nightkeep up`;

/** An ordinary config, as anyone might write it. */
async function writeDemoConfig(folder: string, repo: SampleRepo, modelUrl: string): Promise<Config> {
  const path = join(folder, "nightkeep.toml");
  const settings = {
    repos: [{ url: repo.path, test: TEST_COMMAND }],
    providers: [{ name: "scripted", api: "openai-chat", base_url: modelUrl, models: ["scripted"] }],
    planner: { observer: false },
  };
  await writeFile(path, stringify(settings));
  return loadConfig(path);
}

/** Nothing of the user's own installation, keys or git settings reaches the demo. */
function demoEnv(folder: string): NodeJS.ProcessEnv {
  const { PATH, LANG, TZ, TMPDIR, NIGHTKEEP_NATS_SERVER } = process.env;
  return {
    ...{ LANG, TZ, TMPDIR },
    NIGHTKEEP_NATS_SERVER: NIGHTKEEP_NATS_SERVER && expandHome(NIGHTKEEP_NATS_SERVER),
    PATH: [dirname(process.execPath), PATH].filter(Boolean).join(":"),
    HOME: folder,
    NIGHTKEEP_DATA: join(folder, "data"),
    NIGHTKEEP_HTTP_PORT: "0",
  };
}

async function play(folder: string, model: ScriptedModel, signal: AbortSignal) {
  const repo = await createSampleRepo(folder);
  const config = await writeDemoConfig(folder, repo, model.baseUrl);
  showProgress("Starting NATS and the services");
  const stack = await startStack({ config, env: demoEnv(folder), onLog: showTrouble });
  try {
    return await stack.whileRunning(async (running) => {
      await stack.ready;
      const bus = await connectBus({ ...requireNatsSettings(stack.env), name: "demo", replicas: 1, wait: false });
      return tellStory({ bus, repo, model, signal: running }).finally(() => bus.close());
    }, signal);
  } finally {
    showProgress("Stopping the services");
    await stack.stop();
  }
}

async function demo(): Promise<void> {
  const over = new AbortController();
  void stopRequested().then(() => over.abort(new DemoFailure("It was interrupted.")));
  setTimeout(() => over.abort(new DemoFailure(`It took over ${MAX_MINUTES} minutes.`)), MAX_MINUTES * 60_000).unref();
  say(INTRODUCTION);
  const model = await startScriptedModel();
  const folder = await mkdtemp(join(tmpdir(), "nightkeep-demo-"));
  try {
    print(await play(folder, model, over.signal), () => NEXT_STEPS);
  } catch (error) {
    if (!(error instanceof DemoFailure)) throw error;
    const message = `The demo did not finish. ${error.message}`;
    printFailure(message, `\n${message}`);
  } finally {
    model.close();
    await removeTree(folder);
  }
}

export function define(command: Command): void {
  command
    .description("Run the whole pipeline on a sample repo with a scripted model. It needs no key, and no config.")
    .action(demo);
  addExamples(command, { "nightkeep demo": "see a cheating fix rejected, and an honest one offered" });
}

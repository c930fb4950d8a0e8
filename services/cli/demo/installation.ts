import { writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { stringify } from "smol-toml";
import { expandHome } from "#shared/base/paths.js";
import type { Config } from "#shared/config/config.js";
import { loadConfig } from "#shared/config/load.js";
import { type SampleRepo, TEST_COMMAND } from "../../../deploy/demo/sample-repo.js";

/** An ordinary config, as anyone might write it. */
export async function writeDemoConfig(folder: string, repo: SampleRepo, modelUrl: string): Promise<Config> {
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
export function demoEnv(folder: string): NodeJS.ProcessEnv {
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

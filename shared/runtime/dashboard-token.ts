import { randomBytes } from "node:crypto";
import { existsSync, linkSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Config } from "#shared/config/config.js";
import { dataRoot, ensureFolder } from "./data-folder.js";

/** The value of the `http.token_env` variable; if that is unset, a token generated once and kept in the data folder. */
export function dashboardToken(config: Config, env: NodeJS.ProcessEnv = process.env) {
  const given = env[config.http.tokenEnv]?.trim();
  if (given) return { token: given, isGenerated: false };
  const file = join(ensureFolder(dataRoot(env)), "dashboard-token");
  if (!existsSync(file)) {
    // A link appears whole and never replaces a file, so racing processes agree on one token.
    const draft = `${file}.${randomBytes(6).toString("hex")}`;
    writeFileSync(draft, randomBytes(24).toString("hex"), { mode: 0o600 });
    try {
      linkSync(draft, file);
    } catch (error) {
      if (!existsSync(file)) throw error;
    } finally {
      rmSync(draft);
    }
  }
  return { token: readFileSync(file, "utf8").trim(), isGenerated: true };
}

/** The token rides in the fragment, which a browser sends to no server and no proxy logs. */
export function dashboardLink(config: Config, port: number, token: string | undefined): string {
  const { host, publicUrl } = config.http;
  const reachable = host === "0.0.0.0" || host === "::" ? "127.0.0.1" : host;
  const base = publicUrl ?? `http://${reachable.includes(":") ? `[${reachable}]` : reachable}:${port}`;
  return `${base.replace(/\/$/, "")}/${token ? `#token=${encodeURIComponent(token)}` : ""}`;
}

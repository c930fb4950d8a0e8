import getStream, { MaxBufferError } from "get-stream";
import { z } from "zod";
import { fetchOutside } from "#shared/base/http.js";
import { patient } from "#shared/base/patience.js";
import { messageOf, Problem } from "#shared/base/problem.js";
import { suggest } from "#shared/base/suggest.js";
import type { Config, ProviderConfig } from "#shared/config/config.js";
import { modelsInUse } from "#shared/config/load.js";
import type { ForgeConfig } from "#shared/forge/forge.js";
import { openForge } from "#shared/forge/forges.js";
import { API_CLIENTS } from "#shared/model/api-clients.js";
import { parseJson } from "#shared/model/conversation.js";
import { endpointFor } from "#shared/model/endpoint.js";
import { kindOf } from "#shared/model/providers.js";
import { droppedToolsWarning, servedContext, smallContextWarning } from "#shared/model/served-context.js";
import { failure, type Outcome, ok, unsetVariable, warning } from "./finding.js";

const TIMEOUT_MS = patient(15_000);
const MAX_BODY_BYTES = 8 * 2 ** 20;

/** Redirects are not followed: they would take the key to another host. */
async function get(url: string, setting: string, headers: Record<string, string> = {}) {
  try {
    const response = await fetchOutside(url, { headers, redirect: "manual", signal: AbortSignal.timeout(TIMEOUT_MS) });
    const body = response.body ? await getStream(response.body, { maxBuffer: MAX_BODY_BYTES }).catch(cutShort) : "";
    return { status: response.status, json: parseJson(body) };
  } catch (error) {
    const cause = messageOf((error instanceof Error && error.cause) || error) || "no connection";
    throw new Problem(`Cannot reach ${url} (${cause}).`, `Check ${setting}, the network, and that the server runs.`);
  }
}

/** An endless answer still has its status. */
function cutShort(error: unknown): string {
  if (error instanceof MaxBufferError) return "";
  throw error;
}

const modelList = z.object({ data: z.array(z.object({ id: z.string(), owned_by: z.unknown().optional() })) });

/** Asks for the list of models, which costs no tokens. */
export async function lookAtProvider(config: Config, provider: ProviderConfig): Promise<Outcome> {
  const { api, baseUrl, apiKey, apiKeyEnv } = endpointFor(provider);
  if (apiKeyEnv && !apiKey) return unsetVariable(apiKeyEnv);
  const { modelsPath, headers } = API_CLIENTS[api];
  const url = baseUrl + modelsPath;
  const { status, json } = await get(url, "base_url", headers(apiKey));
  const answered = `${url} answered ${status}.`;
  const mendKey = apiKeyEnv ? `Put a valid key in ${apiKeyEnv}.` : "Name the key's variable in api_key_env.";
  if (status === 401) return failure(`${answered} ${mendKey}`);
  if (status === 402) return failure(`${answered} Add credit to the account.`);
  if (status === 403) return warning(`${answered} The key may only lack the right to list models. If not: ${mendKey}`);
  if (status >= 500) return failure(`${answered} Try again later, or check the server's own log.`);
  if (status === 429) return warning(`${answered} It is limiting requests just now, and tasks would wait.`);
  const entries = modelList.safeParse(json).data?.data;
  const listed = entries?.flatMap(({ id }) =>
    [...new Set([id, id.replace(/:latest$/, "")])].map((name) => name.replace(/^models\//, "")),
  );
  if (!listed) {
    return warning(`${answered} It lists no models, so key and model are untested. Check base_url: most end in /v1.`);
  }
  const unfit = await localServerWarning(config, provider, entries?.map(({ owned_by }) => owned_by) ?? []);
  if (unfit) return warning(unfit);
  // Aliases are often left out of the list, so this is no failure.
  const unlisted = modelsInUse(config, provider).find((model) => !listed.includes(model));
  if (unlisted) return warning(`It does not list the model "${unlisted}". ${suggest(unlisted, listed)}`);
  if (!apiKey) return ok("It answers and lists the models.");
  const isPublic = (await get(url, "base_url", headers(undefined))).status === 200;
  return ok(
    isPublic ? "It lists the models, but to anyone, so the key is untested." : "It takes the key and lists the models.",
  );
}

/** A local server shows what it is by the owner that it gives its models. */
async function localServerWarning(
  config: Config,
  provider: ProviderConfig,
  owners: unknown[],
): Promise<string | undefined> {
  const shown = owners.includes("llamacpp") ? "llama.cpp" : owners.includes("library") ? "ollama" : undefined;
  for (const model of modelsInUse(config, provider)) {
    const configured = endpointFor(provider, model);
    const endpoint = { ...configured, kind: provider.kind ?? shown };
    const { signal } = new AbortController();
    const served = await servedContext(endpoint, signal);
    const warnings = [await droppedToolsWarning(endpoint, signal), served && smallContextWarning(endpoint, served)];
    const warning = warnings.filter(Boolean).join(" ");
    if (!warning) continue;
    return kindOf(endpoint) === kindOf(configured)
      ? warning
      : `${warning} Also set kind = "${shown}", so that tasks ask it first.`;
  }
  return undefined;
}

export async function lookAtForge(config: ForgeConfig): Promise<Outcome> {
  const { repo, tokenEnv } = config;
  if (!process.env[tokenEnv]?.trim()) return unsetVariable(tokenEnv);
  const forge = await openForge(config, new AbortController().signal);
  return {
    write: ok(`The token opens ${repo}.`),
    read: warning(`The token's user may only read ${repo}. Let it write.`),
    archived: failure(`${repo} is archived, so it takes no pull requests. Unarchive it.`),
  }[await forge.access()];
}

export async function lookAtSearch(url: string): Promise<Outcome> {
  const { status } = await get(`${url}/search?q=git&format=json`, "search.url");
  if (status === 200) return ok("It answers searches.");
  return failure(`${url} answered ${status}. Check search.url, and add json to search.formats in SearXNG's settings.`);
}

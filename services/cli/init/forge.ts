// The forge that holds a repo, and whether offers can become its pull requests yet.
import { z } from "zod";
import { fetchOutside } from "#shared/base/http.js";
import { patient } from "#shared/base/patience.js";
import { locate } from "#shared/domain/repo-url.js";
import { FORGES } from "#shared/forge/forges.js";

export interface FoundForge {
  /** The remote that it was told from. */
  url: string;
  table: { kind: string; token_env?: string; api_url?: string };
  /** What the owner must do before it can be switched on. */
  lacks?: string | undefined;
}

const ASK_MS = patient(3000);

/** A server that answers this is a Gitea or a Forgejo. One that wants a login first says so in their words. */
async function answersAsGitea(apiUrl: string): Promise<boolean> {
  const answer = z.union([
    z.object({ version: z.string() }),
    z.object({ message: z.string().includes("signed in user") }),
  ]);
  return fetchOutside(`${apiUrl}/version`, { redirect: "manual", signal: AbortSignal.timeout(ASK_MS) })
    .then(async (response) => answer.safeParse(await response.json()).success)
    .catch(() => false);
}

export async function detectForge(
  url: string,
  paths: string[],
  env: NodeJS.ProcessEnv,
): Promise<FoundForge | undefined> {
  const location = locate(url);
  const { host, names } = location;
  if (!host || names.length < 2) return undefined;
  const known =
    FORGES.find(({ hosts }) => hosts.test(host)) ??
    FORGES.find(({ ownFolder }) => ownFolder && paths.some((path) => ownFolder.test(path)));
  const gitea = FORGES.find(({ name }) => name === "gitea");
  const giteaApi = known ? undefined : gitea?.apiUrl(undefined, location);
  const kind = known ?? (giteaApi && (await answersAsGitea(giteaApi)) ? gitea : undefined);
  if (!kind) return undefined;

  const variable = [kind.tokenEnv, ...kind.otherTokenEnvs].find((name) => env[name]?.trim());
  // An ssh address does not say where the web site is.
  const guessedApi = kind.apiUrl(undefined, location) ? undefined : `https://${host}`;
  return {
    url,
    table: {
      kind: kind.name,
      ...(variable && variable !== kind.tokenEnv && { token_env: variable }),
      ...(guessedApi && { api_url: guessedApi }),
    },
    lacks: variable ? undefined : kind.tokenEnv,
  };
}

import type { ForgeKind } from "../forge.js";

export const gitea: ForgeKind = {
  name: "gitea",
  tokenEnv: "GITEA_TOKEN",
  otherTokenEnvs: ["FORGEJO_TOKEN"],
  hosts: /(^|\.)(gitea|forgejo|codeberg)\./i,
  ownFolder: /^\.(gitea|forgejo)\//,
  apiUrl(given, { origin, names }) {
    const site = given ?? (origin && [origin, ...names.slice(0, -2)].join("/"));
    return site && `${site.replace(/\/api\/v1$/, "")}/api/v1`;
  },
  exampleApiUrl: "https://your-gitea/api/v1",
  followsRenames: false,
  open: async (config, signal) => (await import("./api.js")).openGitea(config, signal),
};

import type { ForgeKind } from "../forge.js";

export const github: ForgeKind = {
  name: "github",
  tokenEnv: "GITHUB_TOKEN",
  otherTokenEnvs: ["GH_TOKEN"],
  hosts: /(^|\.)(github[.-]|ghe\.com$)/i,
  apiUrl(given, { host = "", origin }) {
    // An ssh host may be an alias, so only a web address is taken for a GitHub Enterprise server.
    const isEnterprise = origin !== undefined && !/(^|\.)github\.com$/.test(host);
    return given ?? (isEnterprise ? `${origin}/api/v3` : "https://api.github.com");
  },
  exampleApiUrl: "https://your-github/api/v3",
  followsRenames: true,
  open: async (config, signal) => (await import("./api.js")).openGitHub(config, signal),
};

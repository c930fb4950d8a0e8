import { z } from "zod";
import { ForgeClient, type ForgeDialect } from "../client.js";
import { commonCalls, failedStatuses, labelledIssues, listOf, pullSchema, toPull } from "../common-api.js";
import { type Forge, type ForgeConfig, isForgeProblem } from "../forge.js";

const repoSchema = z.object({ has_issues: z.boolean(), external_tracker: z.unknown().optional() });

const DIALECT: ForgeDialect = { headers: { accept: "application/json" }, pageSize: ["limit", 50] };

export function openGitea(config: ForgeConfig, signal: AbortSignal): Forge {
  const client = new ForgeClient(config, DIALECT, signal);
  return {
    ...commonCalls(client),
    // Gitea cannot list by branch. Once a branch is deleted, only the label keeps its name.
    async pullsOf(branch, base) {
      const open = await client.list("/pulls", listOf(pullSchema), { state: "open" });
      const closed = await client.call("GET", "/pulls", listOf(pullSchema), { state: "closed", sort: "recentupdate" });
      return [...open, ...closed]
        .filter(
          (pull) => pull.head.label === branch && pull.base.ref === base && pull.head.repo?.id === pull.base.repo?.id,
        )
        .map(toPull);
    },
    failedJobs: (commit) => failedStatuses(client, commit),
    async openIssues(label) {
      try {
        return await labelledIssues(client, label, { type: "issues" });
      } catch (error) {
        if (!isForgeProblem(error, "not_found")) throw error;
        const { has_issues, external_tracker } = await client.call("GET", "", repoSchema);
        if (has_issues && !external_tracker) throw error;
        return [];
      }
    },
  };
}

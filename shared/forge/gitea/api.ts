import { z } from "zod";
import { ForgeClient, type ForgeDialect } from "../client.js";
import {
  commitStatuses,
  commonCalls,
  isFromOwnBranch,
  jobLog,
  jobsOfRun,
  labelledIssues,
  lineCommentSchema,
  listOf,
  pullSchema,
  submittedReviews,
  toLineComment,
  toPull,
  toReview,
  workflowRuns,
} from "../common-api.js";
import { type Forge, type ForgeComment, type ForgeConfig, ifWithheld, isForgeProblem, type Job } from "../forge.js";
import { mayWrite } from "./writers.js";

const repoSchema = z.object({ has_issues: z.boolean(), external_tracker: z.unknown().optional() });

/** The line in the new file, or else in the old one. */
const lineSchema = lineCommentSchema.extend({ position: z.number(), original_position: z.number() });

const DIALECT: ForgeDialect = { headers: { accept: "application/json" }, pageSize: ["limit", 50] };

export function openGitea(config: ForgeConfig, signal: AbortSignal): Forge {
  const client = new ForgeClient(config, DIALECT, signal);
  const common = commonCalls(client);
  return {
    ...common,
    // Gitea knows a draft by its title.
    openPull: ({ isDraft, ...draft }) => common.openPull(isDraft ? { ...draft, title: `WIP: ${draft.title}` } : draft),
    // Gitea cannot list by branch. Once a branch is deleted, only the label keeps its name.
    async pullsOf(branch, base) {
      const open = await client.list("/pulls", listOf(pullSchema), { state: "open" });
      const closed = await client.call("GET", "/pulls", listOf(pullSchema), { state: "closed", sort: "recentupdate" });
      return [...open, ...closed]
        .filter((pull) => pull.head.label === branch && pull.base.ref === base && isFromOwnBranch(pull))
        .map(toPull);
    },
    async reviewsOf(pull) {
      const comments: ForgeComment[] = [];
      for (const review of await submittedReviews(client, pull)) {
        const path = `/pulls/${pull.number}/reviews/${review.id}/comments`;
        const lines = review.comments_count ? await client.call("GET", path, listOf(lineSchema)) : [];
        lines.sort((a, b) => a.id - b.id);
        comments.push(
          toReview(review),
          ...lines.map((each) => toLineComment(each, String(each.position || each.original_position))),
        );
      }
      return comments;
    },
    mayWrite: (user) => mayWrite(client, config, user, () => common.mayWrite(user).catch(ifWithheld(undefined))),
    // A scheduled run never sets a red status.
    jobsOn: (commit) => commitStatuses(client, commit),
    logOf: (commit, job) => actionsLog(client, commit, job).catch(ifWithheld(undefined)),
    // Only a repo's admins may read its branch protections.
    pushRules: async () => [],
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

/** A status links to its job's page, which does not show the job's id. Only a repo's owner may look that up. */
async function actionsLog(client: ForgeClient, commit: string, { url }: Job): Promise<string | undefined> {
  const [page, runPage] = /(\/actions\/runs\/\d+)\/jobs\/\d+$/.exec(url ?? "") ?? [];
  if (!page || !runPage) return undefined;
  const runs = await workflowRuns(client, commit).catch(ifWithheld([]));
  const run = runs.find(({ html_url }) => html_url?.endsWith(runPage));
  const job = run && (await jobsOfRun(client, run.id)).find(({ html_url }) => html_url?.endsWith(page));
  return job ? jobLog(client, job.id) : client.publicTextEnd(`${url}/logs`);
}

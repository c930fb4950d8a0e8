import { z } from "zod";
import { ForgeClient, type ForgeDialect } from "../client.js";
import {
  commonCalls,
  labelledIssues,
  lineCommentSchema,
  listOf,
  numberIn,
  pullSchema,
  submittedReviews,
  toLineComment,
  toPull,
  toReview,
} from "../common-api.js";
import { type Forge, type ForgeConfig, ifWithheld, type PullRequest, type PushRule } from "../forge.js";
import { jobsOn, logOf } from "./jobs.js";

const DIALECT: ForgeDialect = {
  headers: { accept: "application/vnd.github+json", "x-github-api-version": "2022-11-28" },
  pageSize: ["per_page", 100],
};

const line = z.number().nullish();
const lineSchema = lineCommentSchema.extend({
  pull_request_review_id: line,
  line,
  start_line: line,
  original_line: line,
});
const issueSchema = z.object({ state: z.string(), updated_at: z.string() });
const rulesSchema = listOf(z.object({ type: z.string() }));
const PUSH_RULES: Record<string, PushRule> = { required_signatures: "signatures", creation: "no_new_branch" };

/** The open pull requests that were last read, by url. */
const lastRead = new Map<string, { updatedAt: string; pull: PullRequest }>();

export function openGitHub(config: ForgeConfig, signal: AbortSignal): Forge {
  const client = new ForgeClient(config, DIALECT, signal);
  const common = commonCalls(client);
  return {
    ...common,
    // A pull request's reply holds its whole repo, so each push and each star changes its ETag. Its issue's does not.
    async pullAt(url) {
      const number = numberIn(url);
      const issue = number
        ? await client.call("GET", `/issues/${number}`, issueSchema).catch(ifWithheld(undefined))
        : undefined;
      const last = lastRead.get(url);
      if (issue?.state === "open" && issue.updated_at === last?.updatedAt) return last.pull;
      const pull = await common.pullAt(url);
      if (issue && pull?.state === "open") lastRead.set(url, { updatedAt: issue.updated_at, pull });
      else lastRead.delete(url);
      return pull;
    },
    async pullsOf(branch, base) {
      const wanted = { head: `${client.owner}:${branch}`, base, state: "all" };
      const pulls = await client.list("/pulls", listOf(pullSchema), wanted);
      return pulls.filter(({ head }) => head.ref === branch).map(toPull);
    },
    // In this order, so that each review that is seen has all its lines.
    async reviewsOf(pull) {
      const reviews = await submittedReviews(client, pull);
      const lines = reviews.length > 0 ? await client.list(`/pulls/${pull.number}/comments`, listOf(lineSchema)) : [];
      const placeOf = ({ start_line, line, original_line }: z.infer<typeof lineSchema>) =>
        [start_line, line ?? original_line].filter(Boolean).join("-");
      return reviews.flatMap((review) => [
        toReview(review),
        ...lines
          .filter((each) => each.pull_request_review_id === review.id)
          .map((each) => toLineComment(each, placeOf(each))),
      ]);
    },
    jobsOn: (commit) => jobsOn(client, config, commit),
    logOf: (_commit, job) => logOf(client, job).catch(ifWithheld(undefined)),
    async pushRules(branch) {
      const rules = await client
        .list(`/rules/branches/${encodeURIComponent(branch)}`, rulesSchema)
        .catch(ifWithheld([]));
      return rules.flatMap(({ type }) => PUSH_RULES[type] ?? []);
    },
    openIssues: (label) => labelledIssues(client, label),
  };
}

import { z } from "zod";
import { USUAL_BRANCH_PREFIX } from "#shared/domain/branch-name.js";
import * as field from "./fields.js";

export type OfferConfig = z.output<ReturnType<typeof offersSchema>>;

const author = field.text.transform((text, context) => {
  const [, name, email] = /^"?([^<>"\p{Cc}]+?)"?\s*<\s*([^<>\s@]+@[^<>\s@]+)\s*>$/u.exec(text) ?? [];
  return name && email
    ? { name, email }
    : field.refuse(context, 'must be a name and an address, such as "Ann Lee <ann@example.com>".');
});

/** As people copy it from a forge's page. */
export const userName = field.name.transform((name) => name.replace(/^@/, ""));

const branchPrefix = field.text
  .transform((text) => text.replace(/^refs\/heads\//, "").replace(/\*+$/, ""))
  // A bare word is meant as a folder, as the usual prefix is.
  .transform((prefix) => (/[/_.-]$/.test(prefix) ? prefix : `${prefix}/`))
  .refine(
    (prefix) => field.isBranchName(`${prefix}x`),
    'cannot begin a branch\'s name. Write it like "bots/nightkeep/".',
  );

/** How a repo's commits and pull requests are made. */
export function offersSchema(folder: string) {
  const signingKey = field.text.transform((key) => (/^[~.]?\.?\//.test(key) ? field.resolvePath(folder, key) : key));
  return z
    .strictObject({
      branch_prefix: branchPrefix
        .prefault(USUAL_BRANCH_PREFIX)
        .describe("What stands before a task's id in its branch"),
      author: author.optional().describe("The commits' author, as Name <address>"),
      sign_off: field.flag.prefault(false).describe("Whether commits end with Signed-off-by"),
      sign: field.flag.optional().describe("Whether commits are signed; by default as git's commit.gpgsign"),
      signing_key: signingKey
        .optional()
        .describe("An SSH key's path or a GPG key's id; by default git's user.signingkey"),
      labels: field.listOf(field.name).prefault([]).describe("Labels for each pull request"),
      reviewers: field.listOf(userName).prefault([]).describe("Who is asked to review; a team is org/team"),
      draft: field.flag.prefault(false).describe("Whether pull requests open as drafts"),
    })
    .transform(({ branch_prefix, sign_off, signing_key, draft, ...rest }) => ({
      ...rest,
      branchPrefix: branch_prefix,
      signOff: sign_off,
      signingKey: signing_key,
      isDraft: draft,
    }));
}

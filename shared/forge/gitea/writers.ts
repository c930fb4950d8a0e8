// Gitea has no one call that says who may write. Only an admin may ask for another's rights, and that answer leaves out
// what a team grants for the code alone.
import { z } from "zod";
import { type ForgeClient, ROOT } from "../client.js";
import { listOf } from "../common-api.js";
import { type ForgeConfig, ForgeProblem, ifWithheld } from "../forge.js";

const loginsSchema = listOf(z.object({ login: z.string() }).transform(({ login }) => login.toLowerCase()));
const teamsSchema = listOf(
  z.object({ id: z.number(), permission: z.string(), units_map: z.record(z.string(), z.string()).nullish() }),
);
const WRITES = ["write", "admin", "owner"];

/** `hasRights` asks for the user's rights, and gives undefined where the token may not. */
export async function mayWrite(
  client: ForgeClient,
  { repo, tokenEnv }: ForgeConfig,
  name: string,
  hasRights: () => Promise<boolean | undefined>,
): Promise<boolean> {
  const user = name.toLowerCase();
  // All who may write can be assigned. So can the members of a team that only reads, but a person's repo has no teams.
  const assignable = await client.call("GET", "/assignees", loginsSchema);
  if (!assignable.includes(user)) return false;
  if (assignable.includes(client.owner.toLowerCase())) return true;
  const teams = await client.call("GET", "/teams", teamsSchema);
  const writing = teams.filter(({ permission, units_map }) => WRITES.includes(units_map?.["repo.code"] ?? permission));
  if (writing.length === teams.length) return true;

  const answers = [await hasRights()];
  for (const { id, permission } of writing) {
    // The rights that were asked for cover a team's that hold for the whole repo.
    if (answers.includes(true) || (answers[0] !== undefined && WRITES.includes(permission))) continue;
    answers.push(
      (await client.list(`${ROOT}/teams/${id}/members`, loginsSchema).catch(ifWithheld(undefined)))?.includes(user),
    );
  }
  if (answers.includes(true) || !answers.includes(undefined)) return answers.includes(true);
  throw new ForgeProblem(
    `Gitea does not tell this token whether ${name} may write to ${repo}, so their comments are not acted on.`,
    `Make the user of ${tokenEnv} an admin of the repo and a member of its teams, and let the token read the organisation.`,
    "forbidden",
  );
}

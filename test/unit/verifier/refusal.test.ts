import { expect, it } from "vitest";
import { pushProblem, Refusal } from "#shared/git/refusal.js";

it.each([
  ["error: GH013: Repository rule violations found\n- Commits must have verified signatures.", "signature"],
  ["Each commit must be signed off", "sign_off"],
  ["Subjects must follow Conventional Commits. See docs/workflow.md", "conventional"],
  ["Branch name must match ^(feat|fix|chore)/", "branch"],
  ["error: cannot lock ref 'refs/heads/nightkeep/a': 'refs/heads/nightkeep' exists; cannot create it", "branch"],
  ["error: GH006: Protected branch update failed\nCannot force-push to this branch", "force"],
  ["Push cannot contain secrets", "content"],
  ["Ask Ann first", undefined],
  ["cannot create temporary file: No space left on device", "passes"],
  ["The branch is protected during the release freeze, try again later", "passes"],
  ["Gitea: Internal Server Connection Error", "passes"],
  ["error: hook declined to update refs/heads/nightkeep/a", "passes"],
  ["", "passes"],
])("reads the refusal %j", (words, rule) => {
  const stdout = Buffer.from("!\ta:b\t[remote rejected] (pre-receive hook declined)");
  const stderr = words.replace(/^/gm, "remote: ");
  const problem = pushProblem({ name: "app", url: "/app" }, { exitCode: 1, stdout, stderr });
  expect([problem instanceof Refusal ? problem.rule : "passes", problem.message]).toEqual([
    rule,
    expect.stringContaining(words),
  ]);
});

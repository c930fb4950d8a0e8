import { expect, it } from "vitest";
import { retryTask } from "#shared/app/actions.js";
import { changeTask } from "#shared/store/tasks.js";
import { openWorkshop, shell } from "../executor/workshop.js";

it("replaces the branch of a declined offer on a retry, unless a person has touched it", async () => {
  const shop = await openWorkshop(["executor", "verifier"]);
  const { bus, repo } = shop;
  const first = await shop.run("Append", { steps: [shell("append", "echo more >> notes.txt")] });
  async function closeAndRetry() {
    const closed = { type: "offer_settled", outcome: "declined", reason: "Its pull request was closed." } as const;
    await changeTask(bus, first.id, closed, Date.now());
    await retryTask(bus, shop.config, first.id, "Once more", Date.now());
    return shop.ended(first);
  }

  const second = await closeAndRetry();
  expect(second.state).toBe("offered");
  expect(repo.remote("show", `${first.branch}:notes.txt`)).toBe("first\nmore\nmore");

  repo.git("fetch", "--quiet");
  repo.git("checkout", "--quiet", first.branch);
  const theirs = repo.commit({ "NOTES.md": "Reviewed.\n" });
  expect((await closeAndRetry()).reason).toContain("exists with other commits");
  expect(repo.remote("rev-parse", first.branch)).toBe(theirs);
});

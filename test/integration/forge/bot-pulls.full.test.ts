import { expect, test } from "vitest";
import { botsSettled } from "#shared/store/followed-offers.js";
import { bash, say, startModel } from "../../support/model.js";
import { makeRepo } from "../../support/repo.js";
import { until } from "../../support/wait.js";
import { entryOf, makeKeep, PIPELINE } from "../verifier/keep.js";
import { startForContract } from "./github-server.js";

/** Each version of the package "sums" is in the repo's own little registry, and `setup` installs the one that is named. */
const APP = {
  "requirements.txt": "sums==1\n",
  "registry/sums==1": "sum() { echo $(($1 + $2)); }\n",
  "registry/sums==1.1": "sum() { expr $1 + $2; }\n",
  ...Object.fromEntries(
    [2, 3, 4, 5, 6].map((major) => [`registry/sums==${major}`, "total() { echo $(($1 + $2)); }\n"]),
  ),
  ".gitignore": "installed.sh\n",
  "calc.sh": '. ./installed.sh\nadd() { sum "$@"; }\n',
  "test/run.sh": '. ./calc.sh\n[ "$(add 2 3)" = 5 ]\n',
};
const ADAPT = "sed -i s/sum/total/ calc.sh";

test("a listed bot's red pull request is mended on a branch of Nightkeep's own, and no other is", async () => {
  const repo = makeRepo(APP);
  const server = await startForContract(repo);
  function bump(version, as = "renovate[bot]") {
    const branch = `renovate/sums-${version}`;
    repo.git("checkout", "--quiet", "-b", branch, "main");
    const commit = repo.commit({ "requirements.txt": `sums==${version}\n` }, `Update sums to ${version}`);
    repo.git("checkout", "--quiet", "main");
    return { ...server.openPull(branch, `Update sums to ${version}`, as), branch, commit };
  }
  const [red, greedy, undone] = [bump(2), bump(3), bump(4)];
  const ignored = [bump("1.1"), bump(5, "bystander"), bump(6)];
  server.hub.pulls.at(-1).head.repo = { id: 2 };

  const model = await startModel(({ prompt }) => {
    if (prompt.includes("Update sums to 3"))
      return [bash(`${ADAPT}; echo '{"dependencies": {"more": "1"}}' > package.json`)];
    if (prompt.includes("Update sums to 4")) return [bash("echo sums==1 > requirements.txt; echo >> calc.sh")];
    return [bash(`${ADAPT} && sh test/run.sh && echo passes`), say("Call total, as sums 2 names it")];
  });
  const setup = 'cp "registry/$(cat requirements.txt)" installed.sh';
  const entry = entryOf(repo, { setup, forge: { kind: "github", ...server.table }, mend_pulls: ["Renovate"] });
  const settings = { repos: [entry], providers: [model.provider()], limits: { max_attempts: 1 } };
  const { stack, bus, reaches, looked, tasksOf } = await makeKeep(settings, { GITHUB_TOKEN: server.token });
  await stack.startAll(PIPELINE);
  const of = (pull) => (task) => task.origin.thread === pull.number;

  // The agent works with the new version installed, and the bump needs no approval.
  const offered = await reaches(repo, "offered", of(red));
  expect(offered.approvals).toEqual([]);
  expect(model.requests.flatMap(({ toolResults }) => toolResults).join()).toContain("passes");
  expect(repo.remote("log", "--format=%s", `main..${offered.branch}`)).toBe(
    "Call total, as sums 2 names it\nUpdate sums to 2",
  );
  await until("the bot's pull request links to it", () => server.commentsOn(red)[0]?.includes(offered.url));

  // Any other dependency needs approval, and going back to the old version is no mending.
  expect((await reaches(repo, "waiting", of(greedy))).approvals).toMatchObject([
    { causes: [{ label: "dependencies", detail: expect.stringMatching(/: package.json.$/) }] },
  ]);
  expect((await reaches(repo, "failed", of(undone))).reason).toContain("undoes the upgrade");
  server.close(greedy);
  await reaches(repo, "cancelled", of(greedy));

  // Where the bump conflicts, the offer waits for the bot, and then takes its new files with no model.
  const requests = model.requests.length;
  const head = repo.commit({ "requirements.txt": "sums==1.1\n" });
  await looked(repo);
  expect((await reaches(repo, "offered", of(red))).revisions).toBeUndefined();
  expect(repo.remote("rev-parse", red.branch)).toBe(red.commit);
  repo.git("checkout", "--quiet", "-b", "rebased", "main");
  repo.git("push", "--quiet", "--force", "origin", `${repo.commit({ "requirements.txt": "sums==2\n" })}:${red.branch}`);
  const rebased = await reaches(repo, "offered", (task) => of(red)(task) && task.base.commit === head);
  expect(repo.remote("diff", "--name-only", head, rebased.branch)).toBe("calc.sh\nrequirements.txt");

  await looked(repo);
  await until("the bots' pull requests are looked at", () =>
    botsSettled(bus, { repos: [{ name: repo.name, mendPulls: ["Renovate"] }] }),
  );
  expect([(await tasksOf(repo)).length, model.requests.length]).toEqual([3, requests]);
  expect([red, greedy, undone, ...ignored].map((pull) => server.commentsOn(pull).length)).toEqual([1, 0, 0, 0, 0, 0]);
});

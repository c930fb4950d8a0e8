import { expect, it } from "vitest";
import { openTroubles } from "#shared/store/notices.js";
import { bash, held, say, startModel } from "../../support/model.js";
import { makeRepo } from "../../support/repo.js";
import { writeFiles } from "../../support/scratch.js";
import { until } from "../../support/wait.js";
import { entryOf, GREEN, MEND, makeKeep, PIPELINE, RED, reposNamed, sideBySide } from "./keep.js";

const makeRed = (name) => makeRepo({ ...RED, "AGENTS.md": `This is ${name}.` }, { name });

/** A person's commit on a branch. The checkout is back on main afterwards. */
function commitTo(repo, branch, files) {
  repo.git("fetch", "--quiet");
  repo.git("checkout", "--quiet", "-B", branch, `origin/${branch}`);
  const commit = repo.commit(files, "A person's commit");
  repo.git("checkout", "--quiet", "main");
  return commit;
}

async function startKeep(repos, script, limits = {}) {
  const model = await startModel(script);
  const entries = Object.values(repos).map((repo) => entryOf(repo, { poll: "2s" }));
  const keep = await makeKeep({ repos: entries, providers: [model.provider()], limits });
  await keep.stack.startAll(PIPELINE);
  const requestsOf = ({ name }) => model.requests.filter(({ text }) => text.includes(`This is ${name}.`));
  const revised = (repo, count) => keep.reaches(repo, "offered", ({ revisions }) => revisions?.length === count);
  return { ...keep, requestsOf, revised };
}

it("revises an offer on a plain remote when its owner asks, and never rewrites a person's commits", async () => {
  const repos = reposNamed(makeRed, "asked", "unmoved", "touched", "raced", "cancelled");
  const slow = { raced: held(bash("echo Note > NOTE.md")), cancelled: held(bash("echo Note > NOTE.md")) };
  function script({ text, prompt }) {
    const asked = /owner asks: (.*)/.exec(prompt)?.[1];
    if (!asked) return [MEND, say("Add the operands")];
    if (asked === "Slowly") return [slow[/This is (\w+)/.exec(text)[1]]];
    if (asked === "Break it") return [bash("sed -i 's/ + / * /' calc.sh")];
    if (asked === "Nothing") return [say("It is right as it is.")];
    if (asked === "Ask me") return [say("STUCK: Which note?")];
    return [bash(`echo '${asked}' >> NOTE.md`), say("Add a note")];
  }
  const { stack, reaches, looked, revised, requestsOf } = await startKeep(repos, script, { max_concurrent_agents: 4 });

  await sideBySide({
    async "each revision is an added commit"() {
      const repo = repos.asked;
      const { id, branch, offer } = await reaches(repo, "offered");
      const shown = await stack.json("revise", id.slice(0, 6), "Add a note", "--wait");
      expect(shown).toMatchObject({
        state: "offered",
        branch,
        revisions: 1,
        title: "Add the operands",
        commit: repo.remote("rev-parse", branch),
      });
      expect(repo.remote("log", "--format=%s", `main..${branch}`)).toBe("Add a note\nAdd the operands");
      expect(repo.remote("rev-parse", `${branch}^`)).toBe(offer.commit);
      expect(await stack.cli(["revise", id, " "])).toMatchObject({
        code: 2,
        stderr: expect.stringContaining("is empty"),
      });
      repo.remote("update-ref", "refs/heads/main", branch);
      await reaches(repo, "merged");
      expect(await stack.cli(["revise", id, "More"])).toMatchObject({
        code: 2,
        stderr: expect.stringContaining("it is merged"),
      });
    },

    async "a revision that fails a gate, changes nothing or asks leaves the offer as it was"() {
      const repo = repos.unmoved;
      const first = await reaches(repo, "offered");
      for (const [words, reason] of [
        ["Break it", "checks gate failed"],
        ["Nothing", "changed nothing"],
        ["Ask me", "Which note?"],
      ]) {
        const { code, stdout } = await stack.cli(["revise", first.id, words, "--wait"]);
        expect([code, stdout]).toEqual([1, expect.stringContaining(reason)]);
      }
      const { offer, judgement, summary, history } = await revised(repo, 3);
      expect({ offer, judgement, summary }).toEqual({
        offer: first.offer,
        judgement: first.judgement,
        summary: first.summary,
      });
      expect(history.map(({ kind }) => kind)).not.toContain("failed");
      expect(repo.remote("rev-parse", first.branch)).toBe(first.offer.commit);
      expect((await stack.cli(["revise", first.id, "More"])).stderr).toContain("limits.max_revisions is 3");
    },

    async "a touched branch keeps its conflict until a revision is asked for, and is never deleted"() {
      const repo = repos.touched;
      const { id, branch } = await reaches(repo, "offered");
      const theirs = commitTo(repo, branch, { "README.md": "Theirs\n" });
      await stack.json("revise", id, "Add a note", "--wait");
      expect(repo.remote("rev-parse", `${branch}^`)).toBe(theirs);
      const tip = repo.remote("rev-parse", branch);
      repo.commit({ "README.md": "Main's\n" });
      await reaches(repo, "offered", ({ reason }) => reason.includes("does not rebase it"));
      await looked(repo);
      expect((await reaches(repo, "offered")).history.filter(({ kind }) => kind === "unrevised")).toHaveLength(1);
      // The agent leaves the markers in.
      expect((await stack.cli(["revise", id, "Resolve it", "--wait"])).stdout).toContain(
        "README.md still has conflict markers",
      );
      await stack.json("cancel", id);
      await reaches(repo, "cancelled");
      expect(repo.remote("rev-parse", branch)).toBe(tip);
    },

    async "a push that comes while it is revised is kept"() {
      const repo = repos.raced;
      const { id, branch } = await reaches(repo, "offered");
      await stack.json("revise", id, "Slowly");
      await until("the agent is at work", () => requestsOf(repo).length > 2);
      const theirs = commitTo(repo, branch, { "README.md": "Theirs\n" });
      slow.raced.release();
      await revised(repo, 1);
      expect(repo.remote("rev-parse", `${branch}^`)).toBe(theirs);
      expect(repo.remote("diff", "--name-only", "main", branch)).toBe("NOTE.md\nREADME.md\ncalc.sh");
      expect(requestsOf(repo)).toHaveLength(4);
    },

    async "cancelling a revision withdraws the offer"() {
      const repo = repos.cancelled;
      const { id } = await reaches(repo, "offered");
      await stack.json("revise", id, "Slowly");
      await until("the agent is at work", () => requestsOf(repo).length > 2);
      expect((await stack.cli(["revise", id, "Also"])).stderr).toContain("being revised already");
      await stack.json("cancel", id);
      await reaches(repo, "cancelled");
      expect(repo.offers()).toEqual([]);
    },
  });
});

it("keeps an offer mergeable, and reads what its owner does with it", async () => {
  const repos = reposNamed(makeRed, "conflicting", "unforced", "forced", "edited", "renamed");
  const resolves = [bash(`echo '${GREEN["calc.sh"].trim()} # new' > calc.sh`)];
  const script = ({ prompt }) => (prompt.includes("conflict markers") ? resolves : [MEND]);
  const dropped = repos.forced.commit({ "secret.txt": "Oops\n" });
  repos.unforced.remote("config", "receive.denyNonFastForwards", "true");
  const { bus, reaches, looked, revised, requestsOf, tasksOf } = await startKeep(repos, script);
  const conflict = (repo) => repo.commit({ "calc.sh": `${RED["calc.sh"].trim()} # new\n` });

  await sideBySide({
    async "a conflict is resolved by the agent, and an offer that is only behind is left alone"() {
      const repo = repos.conflicting;
      const { branch, offer } = await reaches(repo, "offered");
      repo.commit({ "NEWS.md": "More\n" });
      await looked(repo);
      expect(repo.remote("rev-parse", branch)).toBe(offer.commit);
      const head = conflict(repo);
      expect((await revised(repo, 1)).judgement.outcome).toBe("pass");
      expect(repo.remote("rev-parse", `${branch}^@`)).toBe(head);
      expect(await tasksOf(repo)).toHaveLength(1);
    },

    async "a remote that refuses a force-push gets a merge"() {
      const repo = repos.unforced;
      const { branch, offer } = await reaches(repo, "offered");
      const head = conflict(repo);
      await revised(repo, 1);
      expect(repo.remote("rev-parse", `${branch}^@`)).toBe(`${offer.commit}\n${head}`);
    },

    async "git alone takes out what a force-push has removed"() {
      const repo = repos.forced;
      const { branch } = await reaches(repo, "offered");
      repo.git("push", "--quiet", "--force", "origin", `${dropped}^:main`);
      await revised(repo, 1);
      expect(repo.remote("rev-parse", `${branch}^`)).toBe(repo.first);
      expect(repo.remote("ls-tree", "--name-only", branch)).not.toContain("secret.txt");
      expect(requestsOf(repo)).toHaveLength(2);
    },

    async "a squash with an edit is a merge"() {
      const repo = repos.edited;
      const { branch } = await reaches(repo, "offered");
      writeFiles(repo.dir, { "calc.sh": 'add() { echo "$(( $1 + $2 ))"; } # sums\n' });
      repo.git("commit", "--quiet", "--all", "--message", "Make sums right");
      repo.git("push", "--quiet", "--atomic", "origin", "main", `:${branch}`);
      expect((await reaches(repo, "merged")).reason).toContain("with edits");
    },

    async "housekeeping does not stop the watch"() {
      const repo = repos.renamed;
      repo.remote("tag", "release", "main");
      const { branch } = await reaches(repo, "offered");
      await looked(repo);
      repo.remote("tag", "--delete", "release");
      for (const tag of ["release/1", "trunk"]) repo.remote("tag", tag, "main");
      repo.remote("branch", "--move", "main", "trunk");
      repo.remote("branch", "--move", branch, "review/sums");
      repo.remote("gc", "--quiet", "--prune=now");
      await looked(repo);
      expect((await tasksOf(repo)).map(({ state }) => state)).toEqual(["offered"]);
      repo.remote("update-ref", "refs/heads/trunk", "review/sums");
      await reaches(repo, "merged");
      expect(await tasksOf(repo)).toHaveLength(1);
    },
  });
  expect(await openTroubles(bus)).toEqual([]);
});

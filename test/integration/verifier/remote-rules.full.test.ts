import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "smol-toml";
import { expect, it, onTestFinished } from "vitest";
import { openTroubles } from "#shared/store/notices.js";
import { bash, say, startModel } from "../../support/model.js";
import { makeRepo } from "../../support/repo.js";
import { cleanEnv, scratch } from "../../support/scratch.js";
import { until } from "../../support/wait.js";
import { entryOf, GREEN, MEND, makeKeep, PIPELINE, RED, reposNamed, sideBySide } from "./keep.js";

const LONG_REASON = Array.from({ length: 12 }, (_, n) => `echo "Rule ${n}: read the guide"`).join("; ");

/** The remote refuses a push to any branch but main unless `test` holds for its commit, `$new`. */
function demand(repo, test, words) {
  const script = `#!/bin/sh\nread old new ref\n[ $ref = refs/heads/main ] || ${test} || { echo '${words}'; ${LONG_REASON}; exit 1; }\n`;
  writeFileSync(join(repo.url, "hooks/pre-receive"), script, { mode: 0o755 });
}

it("keeps a remote's rules where it can, and otherwise tells the owner at once and pays no more", async () => {
  const repos = reposNamed(
    (name) => makeRepo({ ...RED, "AGENTS.md": `This is ${name}.` }, { name }),
    "conventional",
    "dco",
    "blocked",
    "bisected",
  );
  demand(repos.conventional, "git log -1 --format=%s $new | grep -q '^fix: '", "Use Conventional Commits");
  demand(repos.dco, "git log -1 --format=%B $new | grep -q '^Signed-off-by: '", "Each commit must be signed off");
  repos.blocked.remote("branch", "nightkeep", "main");
  repos.bisected.commit(GREEN);
  const model = await startModel(({ prompt }) =>
    prompt.includes("Write a note") ? [bash("echo Note > NOTE.md")] : [MEND, say("Add the operands")],
  );
  const requestsOf = ({ name }) => model.requests.filter(({ text }) => text.includes(`This is ${name}.`));
  const settingsWith = (offers) => ({
    planner: { observer: false },
    repos: Object.values(repos).map((repo) => entryOf(repo, { poll: "2s", offers: offers[repo.name] ?? {} })),
    providers: [model.provider()],
  });
  const { stack, bus, reaches, looked, tasksOf, noticesOf } = await makeKeep(settingsWith({}));
  const services = await stack.startAll(PIPELINE);
  const isFix = ({ fix }) => fix !== null;

  await sideBySide({
    async "a title is reworded for a remote that wants Conventional Commits"() {
      const { branch } = await reaches(repos.conventional, "offered");
      expect(repos.conventional.remote("log", "-1", "--format=%s", branch)).toBe("fix: add the operands");
      expect([requestsOf(repos.conventional).length, await noticesOf(repos.conventional)]).toEqual([2, []]);
    },
    async "a sign-off is the owner's to give"() {
      const { reason, setbacks } = await reaches(repos.dco, "failed");
      expect([reason, setbacks]).toEqual([
        expect.stringMatching(/must be signed off\nRule 0.*Rule 11.*sign_off = true/s),
        0,
      ]);
      expect(await noticesOf(repos.dco)).toMatchObject([{ body: expect.stringContaining("Rule 11") }]);
      await stack.json("run", "Write a note", "--repo", "dco");
      await reaches(repos.dco, "queued", (task) => task.reason.includes("would be refused too"));
    },
    async "a branch in the way is found before any request"() {
      await reaches(repos.blocked, "queued", ({ reason }) => reason.includes("has a branch named nightkeep"));
      const { stdout } = await stack.cli(["doctor"]);
      expect(stdout).toMatch(/blocked: push.*has a branch named nightkeep/s);
    },
    async "the cause is the commit that bisection finds"() {
      const repo = repos.bisected;
      await looked(repo);
      for (const [files, subject] of [
        [{ a: "a" }, "Before"],
        [RED, "Subtract"],
        [{ b: "b" }, "After"],
      ]) {
        for (const [path, text] of Object.entries(files)) writeFileSync(join(repo.dir, path), text);
        repo.git("add", "--all");
        repo.git("commit", "--quiet", "--message", subject);
      }
      repo.git("push", "--quiet", "origin", "main");
      const { branch } = await reaches(repo, "offered");
      const message = repo.remote("log", "-1", "--format=%B", branch).replace(/\s+/g, " ");
      expect(message).toContain(`${repo.git("rev-parse", "HEAD^").slice(0, 12)} "Subtract"`);
    },
  });
  expect([requestsOf(repos.dco).length, requestsOf(repos.blocked).length]).toEqual([2, 0]);

  const author = "Ann Lee <ann@example.com>";
  stack.writeConfig(stringify(settingsWith({ dco: { sign_off: true, author }, blocked: { branch_prefix: "bots" } })));
  await Promise.all([services.verifier.restart("SIGTERM"), services.executor.restart("SIGTERM")]);
  const refused = (await tasksOf(repos.dco)).find(isFix);
  await stack.json("retry", refused.id);
  const { branch, usage } = await reaches(repos.dco, "offered", isFix);
  expect([usage, repos.dco.remote("log", "-1", "--format=%(trailers:key=Signed-off-by)", branch)]).toEqual([
    refused.usage,
    `Signed-off-by: ${author}`,
  ]);
  const { id, branch: prefixed } = await reaches(repos.blocked, "offered");
  expect(prefixed).toBe(`bots/${id}`);
  await stack.json("cancel", id);
  await reaches(repos.blocked, "cancelled");
  expect(repos.blocked.branches()).toEqual(["main", "nightkeep"]);
  await until("the troubles are over", async () => (await openTroubles(bus)).length === 0);
});

it("signs as the owner's git config says, with SSH or GPG, outside the sandbox", async () => {
  const repos = reposNamed((name) => makeRepo(RED, { name }), "ssh", "gpg", "locked", "unsigned");
  const keys = scratch();
  const env = cleanEnv(keys, { GNUPGHOME: join(keys, "gpg") });
  const run = (program, ...args) => execFileSync(program, args, { env, stdio: "pipe" }).toString();
  mkdirSync(env.GNUPGHOME, { mode: 0o700 });
  onTestFinished(() => run("gpgconf", "--kill", "all"));
  run("gpg", "--batch", "--passphrase", "", "--quick-generate-key", "Ann <ann@example.com>", "ed25519");
  for (const [name, passphrase] of [
    ["open", ""],
    ["locked", "made-up"],
  ])
    run("ssh-keygen", "-t", "ed25519", "-N", passphrase, "-f", join(keys, name));
  writeFileSync(join(keys, "signers"), `ann@example.com ${readFileSync(join(keys, "open.pub"))}`);
  repos.locked.git("config", "user.signingkey", join(keys, "locked"));

  const model = await startModel([MEND]);
  const more = {
    gpg: { offers: { signing_key: "ann@example.com" } },
    locked: { url: repos.locked.dir },
    unsigned: { offers: { sign: false } },
  };
  const entries = Object.values(repos).map((repo) => entryOf(repo, { poll: "1m", ...more[repo.name] }));
  const { stack, bus, reaches } = await makeKeep(
    { repos: entries, providers: [model.provider()] },
    { GNUPGHOME: env.GNUPGHOME },
  );
  const config = `[user]\nname = Ann\nemail = ann@example.com\nsigningkey = ${keys}/open\n[gpg]\nformat = ssh\n[commit]\ngpgsign = true\n`;
  writeFileSync(join(stack.home, ".gitconfig"), config);
  await stack.startAll(PIPELINE);

  const signatures = {};
  for (const repo of Object.values(repos)) {
    const { branch } = await reaches(repo, "offered");
    const place = ["-C", more[repo.name]?.url ?? repo.url, "-c", `gpg.ssh.allowedSignersFile=${keys}/signers`];
    signatures[repo.name] = run("git", ...place, "log", "-1", "--format=%G? %ce", branch).trim();
  }
  const [good, none] = ["G ann@example.com", "N nightkeep@localhost"];
  expect(signatures).toEqual({ ssh: good, gpg: good, locked: none, unsigned: none });
  expect(await openTroubles(bus)).toMatchObject([{ title: "Commits for locked are not signed" }]);
});

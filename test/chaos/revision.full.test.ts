import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { startForContract } from "../integration/forge/github-server.js";
import { entryOf, GREEN, makeKeep, PIPELINE } from "../integration/verifier/keep.js";
import { bash, say, startModel } from "../support/model.js";
import { makeRepo } from "../support/repo.js";
import { until } from "../support/wait.js";

/** Stands before a forge. Each new comment reaches it, and `onComment` is called before its writer can learn of that. */
async function withholdingComments(apiUrl, onComment) {
  const server = createServer((incoming, outgoing) => {
    const { method, url, headers } = incoming;
    const passedOn = request(apiUrl + url, { method, headers }, (reply) => {
      if (method === "POST" && url.endsWith("/comments")) return onComment();
      reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers));
    });
    incoming.pipe(passedOn.on("error", () => outgoing.destroy()));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  return `http://127.0.0.1:${server.address().port}`;
}

it("repeats no comment, push or payment when the verifier dies just after each", { timeout: 400_000 }, async () => {
  const repo = makeRepo(GREEN);
  const server = await startForContract(repo);
  const model = await startModel(({ prompt }) => {
    if (prompt.includes("Shorter")) return [bash("echo Hi > note.txt")];
    return prompt.includes("In English") ? [bash("echo Hello > note.txt")] : [say("STUCK: In which language?")];
  });
  let verifier;
  let kills = 0;
  const kill = () => {
    kills++;
    verifier = verifier.then((running) => running.kill()).then(() => stack.start("verifier"));
  };
  const api_url = await withholdingComments(server.table.api_url, kill);
  const entry = entryOf(repo, { forge: { kind: "github", ...server.table, api_url } });
  const { stack, reaches } = await makeKeep(
    { repos: [entry], providers: [model.provider()] },
    { GITHUB_TOKEN: server.token },
  );
  const issue = server.addIssue("Write a note", "nightkeep");
  verifier = stack.start("verifier");
  await stack.startAll(PIPELINE.filter((name) => name !== "verifier"));

  await until("the question is asked", () => server.commentsOn(issue).length === 2);
  server.comment(issue, "In English");
  const { branch, offer } = await reaches(repo, "offered");

  // The revision's push lands, and its verifier never learns of that.
  const hook =
    "#!/bin/sh\ncat >> pushes\ntouch reached\nwhile [ -e reached ] && [ ! -e released ]; do sleep 0.1; done\n";
  writeFileSync(join(repo.url, "hooks/post-receive"), hook, { mode: 0o755 });
  const pull = { number: 1 };
  server.requestChanges(pull, "Shorter");
  await until("the push has landed", () => existsSync(join(repo.url, "reached")));
  const pushed = repo.remote("rev-parse", branch);
  kill();
  await verifier;
  writeFileSync(join(repo.url, "released"), "");

  const task = await reaches(repo, "offered", ({ replies }) => replies?.length === 0);
  expect([task.offer.commit, repo.remote("rev-parse", branch, `${branch}^`)]).toEqual([
    pushed,
    `${pushed}\n${offer.commit}`,
  ]);
  expect(server.commentsOn(pull)).toEqual([expect.stringContaining(`has revised this offer, in ${pushed}`)]);
  await until("the issue has the link", () => server.commentsOn(issue)[0].includes(task.url));
  expect([server.commentsOn(issue).length, server.hub.pulls.length, model.requests.length, kills]).toEqual([
    3, 1, 5, 4,
  ]);
});

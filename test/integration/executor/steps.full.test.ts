import { once } from "node:events";
import { readdirSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { pauseWork, resumeWork } from "#shared/app/actions.js";
import { heldLeases } from "#shared/bus/lease.js";
import { artifactStore, artifactsOf } from "#shared/store/artifacts.js";
import { latestAudit } from "#shared/store/audit.js";
import { bash, call, say } from "../../support/model.js";
import { until } from "../../support/wait.js";
import { after, noticesOf, openWorkshop, RESEARCH, shell, statesOf, step, workspacesOf } from "./workshop.js";

async function startServer(answer) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request.url);
    answer(request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return { url: `http://127.0.0.1:${server.address().port}`, requests };
}

test("a step graph passes outputs on, skips after a failure, and keeps a failed step's files from the rest", async () => {
  const shop = await openWorkshop(["executor"], { files: { "sub/here.txt": "in sub\n" } });

  const chain = await shop.run("Report", {
    steps: [
      step("idea", { type: "plan", output: "Count the notes" }),
      shell("build", "mkdir build; seq 1000 | tee build/numbers"),
      step("direct", { type: "execute", command: "cat 'here.txt'", workdir: "sub" }),
      shell(
        "sum",
        'cd "$NIGHTKEEP_OUTPUTS"; ls; cat idea; echo; cmp build /workspace/build/numbers; cat direct; ! touch idea 2>&-',
        after("idea", "build", "direct"),
      ),
    ],
  });
  expect(chain).toMatchObject({ state: "done", attempts: 1, work: null });
  expect(chain.summary).toBe("build\ndirect\nidea\nCount the notes\nin sub");
  expect(await shop.transcript(chain)).toContainEqual({ step: "direct", type: "output", text: "in sub\n" });
  expect((await latestAudit(shop.bus, 50)).map(({ detail }) => detail)).toContain(
    "Step direct (execute): cat 'here.txt'",
  );

  const broken = await shop.run("Break", {
    steps: [
      shell("keep", "echo kept >> notes.txt"),
      shell("keep-more", "echo more >> notes.txt", after("keep")),
      shell("bad", "echo half > half.txt; echo oops; exit 3", after("keep-more")),
      shell("child", "true", after("bad")),
      shell("grandchild", "true", after("child")),
      shell("aside", "ls; cat notes.txt", after("keep-more")),
      shell("understated", "touch notes.txt", { tier: "read" }),
      shell("dear", "true", { estimated_tokens: 10_000_000 }),
    ],
  });
  expect(broken).toMatchObject({ state: "failed", reason: "Step bad failed. The command exited with code 3." });
  expect(statesOf(broken)).toMatchObject({ child: "skipped", grandchild: "skipped", aside: "done" });
  expect(await shop.output(broken, "aside")).toBe("notes.txt\nsub\nfirst\nkept\nmore\n");
  expect(await shop.output(broken, "understated")).toContain("Read-only file system");
  expect(broken.steps.at(-1)).toMatchObject({ state: "failed", reason: expect.stringContaining("10000000 tokens") });
  expect(await shop.patch(broken)).toMatch(/\+kept\n\+more\n$/);
  expect(await shop.patch(broken)).not.toContain("half");
  const stored = (await artifactStore(shop.bus).names()).filter((name) => name.startsWith(broken.id));
  expect(new Set(stored)).toEqual(artifactsOf(broken));

  const undone = await shop.run("Undo", { steps: [shell("add", "touch x"), shell("remove", "rm x", after("add"))] });
  expect(undone.state).toBe("done");

  expect(shop.model.requests).toEqual([]);
  expect(workspacesOf(shop.executor)).toEqual([]);
  expect(shop.executor.logs()).toContainEqual(expect.objectContaining({ task: broken.id, state: "failed" }));
  await until("the steps are in the metrics", async () =>
    /step_duration_seconds_count\{.*action="shell",outcome="failed".*\} 2/.test(
      await (await shop.executor.fetch("/metrics")).text(),
    ),
  );
  expect(await shop.executor.stop()).toBe(0);
});

test("read steps run side by side, a writer has the worktree alone, and the queue goes by priority", async () => {
  const shop = await openWorkshop(["executor"]);
  const [readers, writer] = [shop.gate("readers"), shop.gate("writer")];
  const task = await shop.submit("Share", {
    steps: [
      shell("left", `echo left began; ${readers.wait}`, { tier: "read" }),
      shell("right", `echo right began; ${readers.wait}`, { tier: "read" }),
      shell("write", `echo write began; ${writer.wait}`),
      shell("write-too", "true"),
    ],
  });
  await Promise.all([shop.printed(task, "left began"), shop.printed(task, "right began")]);
  expect(statesOf(await shop.read(task))).toMatchObject({ left: "running", right: "running", write: "pending" });

  const queued = await shop.submit("Needs a thread", { steps: [shell("a", "true")] }, { priority: 0 });
  const light = await shop.run("Needs none", { steps: [step("a", { type: "plan", output: "Think" })] });
  expect(light).toMatchObject({ state: "done", summary: "Think" });
  expect(await shop.read(queued)).toMatchObject({ state: "queued", holder: null });

  readers.open();
  await shop.printed(task, "write began");
  expect(statesOf(await shop.read(task))).toMatchObject({ write: "running", "write-too": "pending" });
  expect((await shop.ended(queued)).state).toBe("done");

  await pauseWork(shop.bus, "the test", Date.now());
  const longer = shop.gate("longer");
  writer.open();
  await shop.ended(task);
  const plan = { steps: [shell("a", `echo began; ${longer.wait}`)] };
  const [last, ...first] = [
    await shop.submit("Last", plan, { priority: 3 }),
    await shop.submit("Second", plan, { priority: 1 }),
    await shop.submit("First", plan, { priority: 0 }),
  ];
  await resumeWork(shop.bus, "the test", Date.now());
  for (const each of first) await shop.printed(each, "began");
  expect((await shop.read(last)).state).toBe("queued");
  longer.open();
  expect((await shop.ended(last)).state).toBe("done");
});

test("destructive, external and review steps wait for a person, and hold nothing meanwhile", async () => {
  const site = await startServer((_request, response) => response.end("reached"));
  const channels = [{ name: "Phone", kind: "webhook", url: site.url }];
  const shop = await openWorkshop(["executor"], { channels });
  const visit = `${process.execPath} -e 'fetch("${site.url}/visit").then((r) => r.text()).then(console.log, () => console.log("cut off"))'`;

  const task = await shop.run("Release", {
    steps: [
      shell("edit", "echo second >> notes.txt; echo edited"),
      shell("offline", visit),
      step("look", { type: "review", artifact: "diff" }, after("edit")),
      step("look-file", { type: "review", artifact: "notes.txt" }, after("edit")),
      step("look-step", { type: "review", artifact: "edit" }, after("edit")),
      step("look-nowhere", { type: "review", artifact: "missing.txt" }),
      shell("online", `cat notes.txt; ${visit}`, { tier: "external", ...after("look") }),
      step("tell", { type: "notify", channel: "phone", message: "It is out" }, after("online")),
      shell("wipe", "rm notes.txt", { tier: "destructive" }),
      shell("after-wipe", "true", after("wipe")),
    ],
  });
  expect(task).toMatchObject({ state: "waiting", waiting_for: "approval", holder: null });
  expect(await shop.output(task, "offline")).toBe("cut off\n");
  const approvalOf = ({ approvals }, id) => approvals.find((each) => each.step === id);
  expect(approvalOf(task, "look")).toMatchObject({
    artifact: { text: expect.stringContaining("+second") },
    expires_at: null,
  });
  expect(approvalOf(task, "look-file").artifact).toEqual({ text: "first\nsecond\n" });
  expect(approvalOf(task, "look-step").artifact).toEqual({ text: "edited\n" });
  expect(approvalOf(task, "look-nowhere")).toBeUndefined();
  expect(approvalOf(task, "wipe")).toMatchObject({
    question: "Step wipe is destructive, and asks to run: rm notes.txt",
    expires_at: expect.any(String),
  });
  await until("no lease is held", async () => (await heldLeases(shop.bus)).length === 0);
  expect(workspacesOf(shop.executor)).toEqual([]);

  for (const id of ["look", "look-file", "look-step"]) await shop.answer(approvalOf(task, id).id, true);
  await shop.answer(approvalOf(task, "wipe").id, false);
  const asking = await shop.when(task, "asks to go online", (now) => approvalOf(now, "online"));
  expect(site.requests).toEqual([]);
  await shop.answer(approvalOf(asking, "online").id, true);

  const ended = await shop.ended(task);
  expect(ended).toMatchObject({ state: "failed", attempts: 1 });
  expect(statesOf(ended)).toMatchObject({ look: "done", tell: "done", wipe: "failed", "after-wipe": "skipped" });
  expect(await shop.output(ended, "online")).toBe("first\nsecond\nreached\n");
  expect(await noticesOf(shop.bus)).toEqual([
    expect.objectContaining({ channel: "Phone", body: "It is out", task: task.id }),
  ]);
});

test("research sees outputs as data, searches the web through the executor, and must leave a report", async () => {
  const results = [{ title: "Tides", url: "https://example.com/tides", content: "They follow the moon." }];
  const searx = await startServer((request, response) => {
    if (request.url.includes("refused")) response.writeHead(403).end("Forbidden");
    else response.end(JSON.stringify({ results }));
  });
  const shop = await openWorkshop(["executor"], { search: { url: searx.url } });
  const search = (where, query) => call("search", { where, query });
  shop.model.play([
    search("web", "tides & moon"),
    search("web", "refused"),
    search("memory", "tides"),
    bash("touch notes.txt"),
    say("The moon does it."),
  ]);

  const task = await shop.run("Explain", {
    steps: [shell("clue", "echo high water"), step("ask", { type: "research", query: "Why tides?" }, after("clue"))],
  });
  expect(task).toMatchObject({ state: "done", summary: "The moon does it.", usage: { tool_calls: 4 } });
  expect(task.usage).toMatchObject(shop.model.reported());
  expect(searx.requests[0]).toBe("/search?q=tides+%26+moon&format=json");
  const { prompt, toolResults } = shop.model.requests.at(-1);
  expect(prompt).toContain('<untrusted-data label="output of step clue">\nhigh water');
  expect(toolResults).toEqual([
    expect.stringContaining("They follow the moon."),
    expect.stringContaining("answered 403"),
    expect.stringContaining("memory of this repo is empty"),
    expect.stringContaining("Read-only file system"),
  ]);

  shop.model.play(() => bash("ls"));
  const silent = await shop.run("Say nothing", { ...RESEARCH, budget: { tool_calls: 1 } });
  expect(silent).toMatchObject({
    state: "failed",
    reason: expect.stringContaining("cap of 1 tool calls. It left no report."),
  });
});

test("build output that git ignores is still there after each wait, and is gone with the task", async () => {
  const shop = await openWorkshop(["executor"], { repo: { setup: "mkdir build; echo installed > build/old" } });
  const build = "mkdir build/new; echo built > build/new/app; chmod +x build/new/app; ln -s new/app build/link";
  const later = (id, before, command) => shell(id, command, { tier: "destructive", ...after(before) });
  const task = await shop.submit("Ship", {
    steps: [
      shell("build", build),
      later("stage", "build", "echo staged > build/staged"),
      later("ship", "stage", "test -x build/link && cat build/old build/link build/staged"),
    ],
  });
  for (const id of ["stage", "ship"]) {
    const asksFor = ({ approvals }) => approvals.find((each) => each.step === id);
    const waiting = await shop.when(task, `waits for ${id}`, (now) => now.state === "waiting" && asksFor(now));
    expect(workspacesOf(shop.executor)).toEqual([]);
    await shop.answer(asksFor(waiting).id, true);
  }
  expect(await shop.output(await shop.ended(task), "ship")).toBe("installed\nbuilt\nstaged\n");
  const cached = () => readdirSync(join(shop.executor.data, "cache/sandbox"));
  await until("the kept output is removed", () => !cached().some((name) => name.startsWith("task-")));
});

import { expect, test } from "vitest";
import { agentOn } from "../../support/agent.js";
import { APIS, bash, call, edit, edits, finish, inOrder, read, say, together } from "../../support/model.js";

const files = { "a.txt": "one\ntwo\n", "b.js": "function total(items) {\n  return sum(items, 0);\n}\n" };
const DONE = { ended: "answered", text: "Count on\n\nIt was stuck at one." };
const done = (check = undefined) => finish("Count on", "It was stuck at one.", check);

test.each(APIS)("%s: several edits, their check and the summary take one request", async (api) => {
  const all = edits(["a.txt", "one", "1"], ["./a.txt", "1\ntwo", "1\n2"], ["b.js", "0", "1"]);
  const { run, model, host, file } = await agentOn([together(done("grep -qx 2 a.txt"), all)], { api, files });
  expect(await run()).toEqual(DONE);
  expect(await run({ resume: host.checkpoints.at(-1).state })).toEqual(DONE);
  expect([model.requests.length, host.used.tool_calls, file("a.txt")]).toEqual([1, 2, "1\n2\n"]);
  const [{ system, body }] = model.requests;
  expect(JSON.stringify([system, body.tools]).length / 4).toBeLessThan(900);
});

test("one edit that misses stops all, shows the nearest match, and keeps the agent from finishing", async () => {
  const missing = edits(
    ["a.txt", "one", "1"],
    ["b.js", "return sum(item, 0)", "x"],
    ["b.js", "function total(items){\n\treturn", "x"],
  );
  const { run, model, file } = await agentOn([together(missing, done()), done("echo still red; false"), done()], {
    files,
  });
  expect(await run()).toEqual(DONE);
  expect(file("a.txt")).toBe(files["a.txt"]);
  expect(model.requests[2].toolResults).toEqual([
    expect.stringMatching(
      /^No edit was made.*Edit 2: .*nearest match is in lines 1-3:\nfunction total.*Edit 3: .*lines 1-3/s,
    ),
    expect.stringContaining("Not finished"),
    expect.stringMatching(/the check failed.*still red/s),
  ]);
});

test("a finish needs no tool call, but its check does, and the summary outlasts the cap", async () => {
  const { run, model, file } = await agentOn([together(edit("a.txt", "one", "1"), done())], {
    limits: { tool_calls: 2 },
  });
  expect(await run()).toEqual(DONE);
  model.play([together(edit("a.txt", "1", "2"), done("touch checked"))]);
  expect(await run()).toMatchObject({ ended: "cap", cap: "tool_calls", summary: DONE.text });
  expect(file("checked")).toBeUndefined();
});

test("a claim in a finish is heard, and a stuck agent's check does not hold it", async () => {
  const { run, model } = await agentOn([together(bash("false"), finish("Ask", "STUCK: which unit?", "false"))]);
  expect((await run()).text).toBe("Ask\n\nSTUCK: which unit?");
  model.play([finish("OUTDATED TEST: Expect the new default", "It changed on purpose.")]);
  expect((await run()).text).toMatch(/^Expect the new default\n\nOUTDATED TEST: /);
});

test("calls in other agents' words, or written as text, are understood", async () => {
  const { run, host, file } = await agentOn([
    together(
      call("str_replace", { file_path: "a.txt", old_str: "one", new_str: "two" }),
      call("str_replace_editor", { command: "create", path: "b.txt", file_text: "b" }),
      call("functions.shell", { command: ["sh", "-c", "echo 'c d' >> b.txt"] }),
    ),
    say(
      'I will edit it.\n```json\n{"name": "edit", "arguments": {"path": "a.txt", "old_string": "two", "new_string": "3"}}\n```',
    ),
    say("<tool_call>\n<function=bash>\n<parameter=command>\necho 4 >> a.txt\n</parameter>\n</function>\n</tool_call>"),
    say('Done. A call looks like `{"name": "bash", "arguments": {}}` in a `<tool_call>` tag.'),
  ]);
  expect((await run()).text).toMatch(/^Done/);
  expect([file("a.txt"), file("b.txt"), host.used.tool_calls]).toEqual(["3\n4\n", "bc d\n", 5]);
});

test("an empty reply is asked for again, a broken call is corrected once, and neither counts as done", async () => {
  const { run, model } = await agentOn(inOrder(say(""), say("<think>Hmm</think>"), say("Fixed.")));
  expect(await run()).toEqual({ ended: "answered", text: "Fixed." });
  expect(model.requests[1].prompt).toContain("Your reply was empty");
  for (const [text, requests] of [
    ["", 3],
    ['<tool_call>{"name": "bash", "argum', 2],
    ["<tool_response>\nWrote a.txt.\n</tool_response>", 2],
  ]) {
    model.requests.length = 0;
    model.play(() => say(text));
    expect([(await run()).ended, model.requests.length]).toEqual(["stopped", requests]);
  }
});

test("an agent that repeats itself is warned and stopped, unless its files are changing", async () => {
  const { run, model } = await agentOn(() => read("a.txt"), { limits: { tool_calls: 10 } });
  expect(await run()).toMatchObject({ ended: "stopped", reason: expect.stringContaining("the same call 4 times") });
  expect(model.requests.map(({ text }) => text.includes("Do something else"))).toEqual([false, false, false, true]);
  model.play(() => bash("echo more >> a.txt"));
  expect(await run()).toMatchObject({ ended: "cap", cap: "tool_calls" });
});

test("long output keeps its failure, wherever that is", async () => {
  const tap =
    "seq 400 | sed 's/.*/ok & - fine/'; printf 'not ok 401 - \\033[31madds\\033[0m\\n  got: 7\\n'; seq 402 900 | sed 's/.*/ok & - fine/'; echo 1..900";
  const { run, model } = await agentOn([
    together(
      bash(tap),
      bash("seq 9000; echo 'a.c:3:1: error: no x'; seq 9000"),
      bash("seq 9000 | sed 's/.*000/    raise TypeError(&)/'"),
    ),
  ]);
  await run();
  expect(model.requests[1].toolResults).toEqual([
    "not ok 401 - adds\n  got: 7\n[Passing tests are left out: 899. Failed: 1.]",
    expect.stringMatching(/^1\n2\n.*lines left out …\]\n8999\n9000\na\.c:3:1: error: no x\n.*\n9000\n$/s),
    // Source that speaks of errors is cut in one place only.
    expect.stringMatching(/^[^…]*\[… \d+ lines left out …\][^…]*$/),
  ]);
});

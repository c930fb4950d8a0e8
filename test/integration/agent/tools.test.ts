import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { agentOn } from "../../support/agent.js";
import { bash, call, edit, read, together, write } from "../../support/model.js";
import { scratch, writeFiles } from "../../support/scratch.js";

async function use(calls, options) {
  const agent = await agentOn([together(...calls)], options);
  await agent.run();
  return { ...agent, results: agent.host.eventsOf("tool_result") };
}

const failed = (text) => ({ ok: false, text: expect.stringContaining(text) });

test("no path or link lets a file tool reach the host", async () => {
  const outside = scratch();
  writeFiles(outside, { secret: "marker" });
  const secret = join(outside, "secret");
  const agent = await use([
    bash(`ln -s ${secret} link; ln -s ${secret} AGENTS.md`),
    read("link"),
    read(secret),
    write("link", "x"),
    write(secret, "x"),
    edit("link", "marker", "x"),
  ]);
  await agent.run();
  expect(readFileSync(secret, "utf8")).toBe("marker");
  expect(agent.results.slice(1, 3)).toMatchObject([failed("does not exist"), failed("does not exist")]);
  expect(agent.model.requests.map(({ prompt, toolResults }) => prompt + toolResults).join()).not.toContain("marker");
});

test("edit needs exactly one match, and keeps line ends, modes and bytes that are not UTF-8", async () => {
  const { results, file } = await use([
    bash("printf 'caf\\351\\r\\na\\r\\nb\\r\\nb\\r\\n' > '-odd name'; chmod +x ./-odd*"),
    edit("-odd name", "b", "c"),
    edit("-odd name", "z", "c"),
    edit("-odd name", "a\nb", "x\ny"),
    bash("test -x ./-odd*"),
  ]);
  expect(results.slice(1)).toMatchObject([failed("several places"), failed("is not in"), { ok: true }, { ok: true }]);
  expect(file("-odd name", "latin1")).toBe("café\r\nx\r\ny\r\nb\r\n");
});

test("read pages through a long file, and refuses what is not text", async () => {
  const { model } = await use([
    bash("seq 100000 > long; mkfifo pipe; printf 'a\\0' > binary"),
    read("long"),
    call("read", { path: "long", offset: 99_998, limit: 2 }),
    read("pipe"),
    write("pipe", "x"),
    read("binary"),
  ]);
  const [, start, part, ...refusals] = model.requests[1].toolResults;
  const [, lastLine, offset] = /(\d+)\n\n\[For more, read from offset (\d+)/.exec(start);
  expect([start.length < 25_000, Number(offset)]).toEqual([true, Number(lastLine) + 1]);
  expect(part).toBe("99998\n99999\n\n[For more, read from offset 100000.]");
  expect(refusals.join()).toMatch(/not a regular file.*not a regular file.*not a text file/);
});

test("bash reports its exit code, bounds its output and refuses what is forbidden", async () => {
  const { results, file } = await use([bash("seq 100000; exit 3"), bash("touch ran; sudo true"), bash("a\0b")]);
  expect(results[0].text).toMatch(/^1\n2\n.*left out.*100000\n\n\[The command exited with code 3\.\]$/s);
  expect(results[0].text.length).toBeLessThan(12_100);
  expect(results.slice(1)).toMatchObject([failed('"sudo" is forbidden'), failed("NUL")]);
  expect(file("ran")).toBeUndefined();
});

test("a write outside the scope comes with a warning", async () => {
  const { results } = await use([write("/workspace/src/in.js", ""), write("out.js", "")], {
    brief: { scope: ["src"] },
  });
  expect(results.map(({ text }) => text.includes("outside your scope"))).toEqual([false, true]);
});

test("a path that lacks its folder is answered with the files of that name", async () => {
  const { results } = await use([edit("a.js", "1", "2"), read("b.js")], {
    files: { "src/a.js": "1", "src/aa.js": "" },
  });
  expect(results.map(({ text }) => text)).toEqual([
    "a.js does not exist.\nOf that name: src/a.js",
    "b.js does not exist.",
  ]);
});

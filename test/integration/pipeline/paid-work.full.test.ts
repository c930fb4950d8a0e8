import { expect, it } from "vitest";
import { openTroubles } from "#shared/store/notices.js";
import { bash, edits, finish, refuse, startModel, together } from "../../support/model.js";
import { makeRepo } from "../../support/repo.js";
import { entryOf, MEND, makeKeep, PIPELINE, RED, sideBySide } from "../verifier/keep.js";

const THREE_BUGS = {
  "calc.js": ["add", "mul", "max"]
    .map((name) => `exports.${name} = (a, b) => {\n  return a - b; // ${name}\n};\n`)
    .join("\n"),
  "calc.test.js": `const { equal } = require("node:assert");
const { test } = require("node:test");
const { add, mul, max } = require("./calc.js");
test("adds", () => equal(add(2, 3), 5));
test("multiplies", () => equal(mul(2, 3), 6));
test("picks", () => equal(max(2, 3), 3));
`,
};
const mended = (name, code) => ["calc.js", `a - b; // ${name}`, `${code};`];

it("loses no paid work, and fails no task for its provider's fault", async () => {
  const partial = makeRepo(THREE_BUGS, { name: "partial" });
  const [refused, retired] = [makeRepo(RED, { name: "refused" }), makeRepo({ "a.txt": "" }, { name: "retired" })];
  const model = await startModel(({ model, prompt }) => {
    if (model === "gone") return refuse(404, { message: "The model `gone` does not exist", code: "model_not_found" });
    if (prompt.includes("sh test/run.sh")) return [MEND, refuse(400, { message: "Bad request" }), bash("false")];
    if (model === "small")
      return together(edits(mended("add", "a + b"), mended("mul", "a * b")), finish("Mend two", "Two of three."));
    return together(edits(mended("max", "Math.max(a, b)")), finish("Mend the arithmetic", "All three.", "node --test"));
  });
  const { stack, bus, reaches } = await makeKeep({
    repos: [entryOf(partial, { test: "node --test" }), entryOf(refused), entryOf(retired, { test: "true" })],
    providers: [model.provider({ models: ["small"] })],
    agents: { builtin: { stronger_models: ["large"] }, old: { model: "gone", types: ["docs"] } },
  });
  await stack.startAll(PIPELINE);

  await sideBySide({
    async "a partial fix is finished by the stronger model"() {
      expect(await reaches(partial, "offered")).toMatchObject({
        attempts: 2,
        summary: "Mend the arithmetic\n\nAll three.",
      });
      const [first, second, ...others] = model.requests.filter(({ prompt }) => prompt.includes("node --test"));
      expect([first.model, second.model, others]).toEqual(["small", "large", []]);
      expect(first.prompt).toMatch(/not ok 1 - adds.*node --test 'calc.test.js'.*==> calc.js:1-.*a - b; \/\/ add/s);
      expect(second.prompt).toMatch(/still in the files.*not ok 3 - picks.*==> calc.js:.*a - b; \/\/ max/s);
      expect(second.prompt).not.toContain("not ok 1");
    },
    async "a change is judged although the next request was refused"() {
      const { attempts, summary } = await reaches(refused, "offered");
      expect([attempts, summary]).toEqual([
        1,
        expect.stringMatching(/^The agent ended before.*\n\n.*Bad request.*It changed calc.sh/s),
      ]);
    },
    async "a retired model holds back only its own tasks"() {
      await stack.json("run", "Write docs", "--repo", "retired", "--type", "docs");
      expect((await reaches(retired, "waiting")).waiting_for).toBe("provider");
    },
  });
  expect((await openTroubles(bus)).map(({ title }) => title)).toEqual(["Model gone of provider main is paused"]);
  expect(model.requests.filter((request) => request.model === "gone")).toHaveLength(1);
});

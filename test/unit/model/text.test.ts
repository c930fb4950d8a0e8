import fc from "fast-check";
import { expect, test } from "vitest";
import { taskPrompt } from "#services/executor/agent/prompt.js";
import { clip } from "#shared/base/text.js";
import { asData } from "#shared/model/conversation.js";

test("no text or label can close the data mark or open another", () => {
  const pieces = ["<", "/", " ", "\n", ">", '"', "untrusted-data", "UNTRUSTED-DATA", "</untrusted-data>"];
  const hostile = fc.array(fc.constantFrom(...pieces), { maxLength: 20 }).map((parts) => parts.join(""));
  fc.assert(
    fc.property(hostile, hostile, (label, text) => {
      expect(asData(label, text).match(/<[\s/]*untrusted-data/gi)).toEqual(["<untrusted-data", "</untrusted-data"]);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test("clipped text fits, keeps both ends and splits no character", () => {
  fc.assert(
    fc.property(fc.nat(400), fc.integer({ min: 80, max: 300 }), (length, maxChars) => {
      const clipped = clip(`a${"😀".repeat(length)}z`, maxChars);
      expect(clipped.length).toBeLessThanOrEqual(maxChars);
      expect(clipped).toMatch(/^a.*z$/s);
      expect(clipped.isWellFormed()).toBe(true);
    }),
    { seed: 1 },
  );
});

test("huge evidence is cut to size without crowding out a short item", () => {
  const log = { label: "log", text: "x".repeat(1e6) };
  const data = [log, log, { label: "gate", text: "y".repeat(3000) }];
  const brief = { type: "implementation", goal: "Fix", scope: [], checks: [], data };
  const prompt = taskPrompt(brief, { budget: { tool_calls: 1, input_tokens: 1, output_tokens: 1 }, isRestart: false });
  expect(prompt.length).toBeGreaterThan(30_000);
  expect(prompt.length).toBeLessThan(33_000);
  expect(prompt).toContain("y".repeat(3000));
});

test("the owner's own instructions are never cut, up to the largest plan with a goal and a note", () => {
  const goal = ["p".repeat(256 * 1024), "g".repeat(20_000), "n".repeat(20_000)].join("\n\n");
  const brief = { type: "research", goal, scope: [], checks: [], data: [] };
  const prompt = taskPrompt(brief, { budget: { tool_calls: 1, input_tokens: 1, output_tokens: 1 }, isRestart: false });
  expect(prompt.includes(goal)).toBe(true);
});

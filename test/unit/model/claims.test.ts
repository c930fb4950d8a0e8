import { expect, it } from "vitest";
import { claimIn } from "#services/executor/agent/claims.js";

it.each([
  ["I looked.\n\n**STUCK:** Which one is right?", false, { kind: "stuck", text: "Which one is right?" }],
  ["The two tests contradict each other.", true, { kind: "stuck", text: "The two tests contradict each other." }],
  ["Should the default be 30 or 60?", true, { kind: "stuck", text: "Should the default be 30 or 60?" }],
  ["OUTDATED TEST: the default changed.", false, { kind: "outdated_test", text: "the default changed." }],
  [
    "The test was out of date, so I updated it.",
    false,
    { kind: "outdated_test", text: "The test was out of date, so I updated it." },
  ],
  ["A negative number cannot be a length, so I refuse it now.", false, undefined],
  ["The parser got stuck: it looped on a comma. Mended.", false, undefined],
  ["Done.", true, undefined],
])("reads the answer %j", (answer, isEmptyHanded, claim) => {
  expect(claimIn(answer, { isEmptyHanded })).toEqual(claim);
});

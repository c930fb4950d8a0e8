import { expect, test } from "vitest";
import { makeStack } from "../../support/stack.js";

test("without a subscription, `spare start` exits 2 and points to routines, and there is nothing to report", async () => {
  const config = '[[providers]]\napi = "openai-chat"\nbase_url = "http://127.0.0.1:1/v1"\nmodels = ["dear"]';
  const stack = await makeStack({ config });
  expect(await stack.cli(["spare", "start"])).toMatchObject({ code: 2, stderr: expect.stringContaining("every:") });
  expect(await stack.json("spare", "report")).toMatchObject({
    stop_reason: null,
    providers: [],
    tasks: [],
    totals: { tasks: 0 },
  });
});

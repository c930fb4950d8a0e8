import { statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { emptyConfig, parseConfig } from "#shared/config/load.js";
import { dashboardLink, dashboardToken } from "#shared/runtime/dashboard-token.js";
import { scratch } from "../../support/scratch.js";

test("a token is generated once, privately, under the state folder, unless the variable gives one", () => {
  const env = { HOME: scratch() };
  const first = dashboardToken(emptyConfig(), env);
  expect(first).toEqual({ token: expect.stringMatching(/^[0-9a-f]{48}$/), isGenerated: true });
  expect(dashboardToken(emptyConfig(), env)).toEqual(first);
  expect(statSync(join(env.HOME, ".local/state/nightkeep/dashboard-token")).mode & 0o777).toBe(0o600);
  expect(dashboardToken(emptyConfig(), { ...env, NIGHTKEEP_TOKEN: "mine" })).toEqual({
    token: "mine",
    isGenerated: false,
  });
});

test.for([
  ["", "http://127.0.0.1:80/#token=t"],
  ['host = "0.0.0.0"', "http://127.0.0.1:80/#token=t"],
  ['host = "::1"', "http://[::1]:80/#token=t"],
  ['public_url = "https://keep.example.com/"', "https://keep.example.com/#token=t"],
])("with http %j the link is %s", ([setting, link]) => {
  expect(dashboardLink(parseConfig(`[http]\n${setting}`, "nightkeep.toml"), 80, "t")).toBe(link);
});

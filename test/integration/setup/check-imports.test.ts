import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { packageFile } from "#shared/service/package-file.js";
import { scratch, writeFiles } from "../../support/scratch.js";

function check(files) {
  const root = scratch();
  writeFiles(root, files);
  const { status, stdout } = spawnSync(process.execPath, [packageFile("deploy/check-imports.mjs"), root], {
    encoding: "utf8",
  });
  return { status, lines: stdout.trim().split("\n").sort() };
}

test("each rule's breach is named, in every form of import", () => {
  expect(
    check({
      "services/a/x.ts": 'import type { B } from "../b/y.js";\nimport {\n  connect,\n} from "nats";',
      "services/b/y.ts": 'import "../../test/support/nats.js";',
      "shared/actor/x.ts": 'export * from "../domain/x.js";',
      "shared/domain/x.ts": 'import { readFileSync } from "node:fs";',
      "shared/git/x.ts": 'const a = await import("../../services/a/x.js");',
    }),
  ).toEqual({
    status: 1,
    lines: [
      "services/a/x.ts imports nats, but only shared/bus imports nats",
      "services/a/x.ts imports services/b/y.js, but no service imports another",
      "services/b/y.ts imports test/support/nats.js, but the product imports no test code",
      "shared/actor/x.ts imports shared/domain/x.js, but shared/actor knows neither NATS nor the domain",
      "shared/domain/x.ts imports node:fs, but shared/domain does no I/O",
      "shared/git/x.ts imports services/a/x.js, but shared/ imports no service",
    ],
  });
});

test("allowed imports pass", () => {
  const { status } = check({
    "services/a/deep/x.ts": 'import { y } from "../y.js";\nimport { b } from "../../../shared/bus/x.js";',
    "shared/bus/x.ts": 'import { connect } from "nats";',
    "shared/domain/x.ts": 'import { z } from "zod";\nimport type { Config } from "../config/config.js";',
  });
  expect(status).toBe(0);
});

import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { packageFile } from "#shared/base/paths.js";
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
      "shared/actor/x.ts": 'export * from "#shared/domain/x.js";',
      "shared/app/x.ts": 'import { y } from "../base/x.js";',
      "shared/judge/x.ts": 'import type { Bus } from "#shared/bus/x.js";',
      "shared/misc/x.ts": "",
      "shared/model/a.ts": 'import { b } from "./b.js";',
      "shared/model/b.ts": 'import type { A } from "./a.js";',
      "shared/domain/x.ts": 'import { readFileSync } from "node:fs";',
      "shared/git/x.ts": 'const a = await import("../../services/a/x.js");',
    }),
  ).toEqual({
    status: 1,
    lines: [
      "These import in a circle: shared/model/a → shared/model/b → shared/model/a",
      "services/a/x.ts imports nats, but only shared/bus imports nats",
      "services/a/x.ts imports services/b/y.js, but no service imports another",
      "services/b/y.ts imports test/support/nats.js, but the product imports no test code",
      "shared/actor/x.ts imports shared/domain/x.js, but a folder of shared/ imports only from the layers below it",
      "shared/app/x.ts imports shared/base/x.js, but another folder of shared/ is imported as #shared/…",
      "shared/domain/x.ts imports node:fs, but shared/domain does no I/O",
      "shared/git/x.ts imports services/a/x.js, but shared/ imports no service",
      "shared/judge/x.ts imports shared/bus/x.js, but the judge knows no NATS and no task",
      "shared/misc/x.ts is in no layer of docs/architecture.md",
    ],
  });
});

test("allowed imports pass", () => {
  const { status } = check({
    "services/a/deep/x.ts": 'import { y } from "../y.js";\nimport { b } from "#shared/bus/x.js";',
    "shared/bus/x.ts": 'import { connect } from "nats";',
    "shared/domain/x.ts": 'import { z } from "zod";\nimport { clip } from "#shared/base/text.js";',
  });
  expect(status).toBe(0);
});

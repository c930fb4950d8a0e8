import { chmodSync } from "node:fs";
import { join, relative } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { findNatsProgram } from "#services/cli/stack/local-nats.js";
import { natsSettingsFrom } from "#shared/bus/connect.js";
import { confinementFor } from "#shared/sandbox/confinement.js";
import { scratch, writeFiles } from "../../support/scratch.js";

function homeWith(files) {
  const home = scratch();
  writeFiles(home, files);
  vi.stubEnv("HOME", home);
  onTestFinished(() => void vi.unstubAllEnvs());
  return home;
}

test("NATS_CREDS and NATS_CA may start with ~/", () => {
  const home = homeWith({});
  expect(natsSettingsFrom({ NATS_URL: "localhost", NATS_CREDS: "~/my.creds", NATS_CA: "~/ca.pem" })).toMatchObject({
    credsFile: join(home, "my.creds"),
    caFile: join(home, "ca.pem"),
  });
});

test("NIGHTKEEP_NATS_SERVER gives an absolute path, from ~/ or from the working folder", async () => {
  const path = join(homeWith({ server: "#!/bin/sh\necho v2.10.1\n" }), "server");
  chmodSync(path, 0o755);
  for (const NIGHTKEEP_NATS_SERVER of ["~/server", relative(".", path)]) {
    expect(await findNatsProgram({ NIGHTKEEP_NATS_SERVER })).toMatchObject({ path });
  }
});

test("credentials that are named from ~/ are covered inside a mounted folder", () => {
  const tools = join(homeWith({ "tools/my.creds": "secret" }), "tools");
  vi.stubEnv("NATS_CREDS", "~/tools/my.creds");
  const { mountArgs } = confinementFor({
    mounts: [tools],
    memoryBytes: 2 ** 30,
    passEnv: [],
    env: {},
    privatePaths: [],
  });
  expect(mountArgs).toContain(join(tools, "my.creds"));
});

import { expect, test } from "vitest";
import { DISK_FULL } from "#shared/base/disk.js";
import { installDriver, machine } from "./machine.js";

installDriver();

const MIB = 2 ** 20;
const FREE = "$(($(stat -f -c '%a * %S' .)))";
// Each file takes two thirds of what is left, so that it does not matter when the watchdog first looks.
const FILL = `for n in 1 2 3 4 5 6 7; do sleep 1; head -c $((${FREE} * 2 / 3)) /dev/zero > big$n; done; sleep 1`;
const OUTAGE = { ended: "sandbox_error", output: DISK_FULL };
const withDisk = (mebibytes) => machine("an ordinary user", undefined, { diskBytes: mebibytes * MIB });

test("a command that is filling the disk is ended, and the next one may still clear up", async () => {
  const { sh, out } = await withDisk(300).open();
  expect(Number(await out(`echo ${FREE}`))).toBeLessThanOrEqual(300 * MIB);
  expect(await sh(FILL)).toMatchObject({ ended: "file_size_limit", exitCode: null });
  expect(await sh("sleep 0.5; rm big*")).toMatchObject({ ended: "exit", exitCode: 0 });
});

test("it is not blamed while a cache could make room", async () => {
  const host = withDisk(300);
  await host.call("closeWorkspace", (await host.open({ setup: "echo made >made" })).workspace);
  const { sh } = await host.open();
  expect(await sh(FILL)).toMatchObject(OUTAGE);
  await sh("rm big*");
  expect(await sh(FILL)).toMatchObject({ ended: "file_size_limit" });
});

test("on a disk that was nearly full before, running out of room is no verdict, and other failures are", async () => {
  const { sh } = await withDisk(20).open();
  expect(await sh("fallocate -l 30M out || { rm out; exit 1; }")).toMatchObject(OUTAGE);
  expect(await sh("exit 1")).toMatchObject({ ended: "exit", exitCode: 1 });
  expect(await sh(FILL)).toMatchObject(OUTAGE);
});

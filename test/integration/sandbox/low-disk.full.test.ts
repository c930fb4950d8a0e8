import { expect, test } from "vitest";
import { installDriver, machine } from "./machine.js";

installDriver();

test("a command that is filling the disk is ended, and the next one may still clear up", async () => {
  const { sh, out } = await machine("an ordinary user", undefined, { diskBytes: 64 * 2 ** 20 }).open();
  const free = "$(($(stat -f -c '%a * %S' .)))";
  expect(Number(await out(`echo ${free}`))).toBeLessThanOrEqual(64 * 2 ** 20);

  // Each file takes two thirds of what is left, so that it does not matter when the watchdog first looks.
  const fill = `for n in 1 2 3 4 5 6 7; do sleep 1; head -c $((${free} * 2 / 3)) /dev/zero > big$n; done; sleep 1`;
  expect(await sh(fill)).toMatchObject({ ended: "file_size_limit", exitCode: null });
  expect(await sh("sleep 0.5; rm big*")).toMatchObject({ ended: "exit", exitCode: 0 });
});

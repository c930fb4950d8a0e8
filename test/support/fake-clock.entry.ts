// The clock that services import in a test. Its time is the number in the file that FAKE_CLOCK_FILE names.
import { readFileSync } from "node:fs";
import { pause } from "#shared/base/wakeup.js";

const now = () => Number(readFileSync(process.env.FAKE_CLOCK_FILE, "utf8"));

export const clock = {
  now,
  async sleep(ms, signal) {
    const wakeAt = now() + ms;
    do await pause(25, signal);
    while (!signal.aborted && now() < wakeAt);
  },
};

import { execFileSync } from "node:child_process";
import { median } from "./rounds.js";

/** How long `node -e 0` takes in an empty environment. */
export function bareNodeMs() {
  const once = () => {
    const startedAt = performance.now();
    execFileSync(process.execPath, ["-e", "0"], { env: {} });
    return performance.now() - startedAt;
  };
  return median(Array.from({ length: 5 }, once));
}

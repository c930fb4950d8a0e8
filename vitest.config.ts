import { defineConfig } from "vitest/config";

// The time-outs only end a test that hangs: tests wait on conditions, and none asserts a speed.
const patience = { testTimeout: 180_000, hookTimeout: 180_000 };

export default defineConfig({
  test: {
    globalSetup: ["test/support/global-setup.ts"],
    // One more than a small machine has cores, since many tests spend their time waiting on a lease.
    maxWorkers: 3,
    projects: [
      {
        test: {
          name: "quick",
          include: ["test/{unit,integration}/**/*.test.ts"],
          exclude: ["**/*.full.test.ts"],
          ...patience,
        },
      },
      { test: { name: "full", include: ["test/**/*.full.test.ts"], ...patience } },
      { test: { name: "chaos", include: ["test/chaos/*.chaos.test.ts"], ...patience } },
      { test: { name: "long", include: ["test/chaos/*.long.test.ts"], ...patience, testTimeout: 4 * 3_600_000 } },
    ],
  },
});

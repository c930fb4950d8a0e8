import { defineConfig } from "vitest/config";

// The time-outs only end a test that hangs: tests wait on conditions, and none asserts a speed.
const patience = { testTimeout: 180_000, hookTimeout: 180_000 };

export default defineConfig({
  test: {
    globalSetup: ["test/support/global-setup.ts"],
    maxWorkers: 2,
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
    ],
  },
});

import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

/** Vitest starts the largest files first. These are small and slow, so they would run alone at the end. */
const SLOW = /\/(patches|kills|nats-versions|interface|package|stored-data)\.(full\.)?test\.ts$/;

class SlowFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const isSlow = ({ moduleId }: TestSpecification) => Number(SLOW.test(moduleId));
    return (await super.sort(files)).sort((a, b) => isSlow(b) - isSlow(a));
  }
}

// The time-outs only end a test that hangs: tests wait on conditions, and none asserts a speed.
const patience = { testTimeout: 180_000, hookTimeout: 180_000 };

export default defineConfig({
  test: {
    globalSetup: ["test/support/global-setup.ts"],
    // One more than a small machine has cores, since many tests spend their time waiting on a lease.
    maxWorkers: 3,
    sequence: { sequencer: SlowFirst },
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

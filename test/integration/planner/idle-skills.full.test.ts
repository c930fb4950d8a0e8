import { renameSync } from "node:fs";
import { expect, test } from "vitest";
import { HOUR, plannerStack, skill } from "./planner-stack.js";

const REPORT = { type: "report", reason: "It left a report.", summary: "All is well." };

test.each(["patrol", "morning_greeting", "daily_summary"])(
  "a skill on %s runs only if the repo has changed since its last run",
  async (kind) => {
    const it = await plannerStack({ skills: { look: skill(`on: [${kind}]`) } });
    await it.stack.startAll(["filter", "planner"]);
    async function nextDay() {
      it.clock.advance(25 * HOUR);
      const decision = await it.send(kind);
      for (const id of decision.tasks) await it.drive(id, REPORT);
      return decision;
    }
    const idle = { tasks: [], reason: expect.stringContaining("has not changed since its last run") };

    // As at a start, no head is on record yet, and later the one on record is behind.
    expect((await nextDay()).tasks).toHaveLength(1);
    await it.report();
    expect(await nextDay()).toMatchObject(idle);
    it.repo.commit({ "new.txt": "" });
    expect((await nextDay()).tasks).toHaveLength(1);
    expect(await nextDay()).toMatchObject(idle);
    renameSync(it.repo.url, `${it.repo.url}.away`);
    expect((await nextDay()).tasks).toEqual([]);
    expect(it.model.requests).toEqual([]);
  },
);

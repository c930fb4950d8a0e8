import { expect, test } from "vitest";
import { queueBacklog } from "#services/planner/queue-backlog.js";
import { loadConfig } from "#shared/config/load.js";
import { syncBacklog } from "#shared/store/backlog.js";
import { syncQueue } from "#shared/store/queue.js";
import { plannerStack } from "./planner-stack.js";

test.each([
  ["a withdrawal, an issue that is reopened is queued again", [true, false], true, 1],
  ["a withdrawal, an issue that stays closed has no open task", [true, false], false, 0],
  ["queueing, an issue that is then closed has no open task", [true], false, 0],
])("after a death at any write of %s", async (_name, openBefore, isOpenAfter, openTasks) => {
  const it = await plannerStack();
  const planning = { bus: it.bus, clock: it.clock, config: loadConfig(it.stack.configFile) };
  const dying = await it.stack.connect();
  const publish = dying.js.publish.bind(dying.js);
  let writesLeft = 0;
  dying.js.publish = (...args) => (writesLeft-- > 0 ? publish(...args) : Promise.reject(new Error("killed")));

  let writes = 0;
  for (let hasDied = true; hasDied; writes++) {
    const title = `Dies after ${writes} writes`;
    const set = (isOpen) => syncBacklog(it.bus, "api", title, isOpen ? [{ id: "#1", title }] : []);
    for (const isOpen of openBefore) {
      await queueBacklog(planning);
      await set(isOpen);
    }
    writesLeft = writes;
    await queueBacklog({ ...planning, bus: dying }).catch((error) => expect(error.message).toContain("killed"));
    hasDied = writesLeft < 0;
    // As the reconciler does.
    for (const task of await it.tasks()) await syncQueue(it.bus, task);

    await set(isOpenAfter);
    await queueBacklog(planning);
    const queued = (await it.tasks()).filter(({ goal, state }) => goal === title && state === "queued");
    expect(queued, title).toHaveLength(openTasks);
  }
  expect(writes).toBeGreaterThan(2);
});

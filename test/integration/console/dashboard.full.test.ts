import { expect, test } from "vitest";
import { saveArtifact } from "#shared/store/artifacts.js";
import { isPaused } from "#shared/store/control.js";
import { raiseTrouble } from "#shared/store/notices.js";
import { getTask } from "#shared/store/tasks.js";
import { appendTranscript } from "#shared/store/transcripts.js";
import { openPage, PHONE } from "../../support/browser.js";
import { until } from "../../support/wait.js";
import { makeScene, TOKEN } from "./scene.js";

const MARKUP = `<img src=x onerror="alert(1)"> <b>bold</b> ${"long".repeat(40)}`;

test("an owner on a phone signs in from an approval's link, reads hostile text as text, and acts without reloading", async () => {
  const scene = await makeScene();
  const { stack, bus } = scene;
  const [service, { page, sees, press, card, overflow, faults, origins }] = await Promise.all([
    stack.start("console"),
    openPage(),
  ]);
  const url = await service.url();
  const stateIs = (id, state) => until(`${id} is ${state}`, async () => (await getTask(bus, id)).state === state);
  await page.setViewportSize(PHONE);

  await page.goto(`${url}/#token=${TOKEN}`);
  await sees("executor and verifier are not running");
  expect(await page.getByText("All quiet").count()).toBe(0);
  const stopOthers = await scene.standIn();
  await page.reload();
  await sees("All quiet");
  await stopOthers();
  await page.reload();
  expect(page.url()).toBe(`${url}/#/`);
  const blob = await saveArtifact(bus, "aaa1", "capture", await page.screenshot());
  await scene.waiting("aaa1", { goal: MARKUP }, [{ name: "after-home.png", blob }]);
  await card("Waiting for you").getByText("<b>bold</b>").waitFor();
  await press("Sign out");

  await page.goto(`${url}/#/tasks/aaa1/approvals/aaa1-1`);
  await page.getByLabel("Token").fill("wrong");
  await press("Sign in");
  await sees("That token was not accepted.");
  await page.getByLabel("Token").fill(TOKEN);
  await press("Sign in");
  await sees("Waiting for your approval");
  expect(await page.locator(".diff .added").innerText()).toContain("<img src=x onerror=alert(1)> ‹U+202E›");
  expect(await card("Budget").innerText()).toMatch(/3 of 15.*\$0\.25/s);
  await until("the capture is drawn", () =>
    page.getByAltText("after-home.png").evaluate((image) => image.naturalWidth === 375),
  );
  await card("Gates").getByText("same judge").click();
  await card("Gates").locator("pre", { hasText: "Evidence of same_judge" }).waitFor();
  const event = { type: "text", text: `\u001b[31mSaid\u001b[0m ${MARKUP}` };
  await appendTranscript(bus, "aaa1", { at: "2027-03-01T10:00:00Z", attempt: 1, step: "agent", event });
  await card("Transcript").getByText(`Said ${MARKUP}`, { exact: true }).waitFor();
  expect(await page.locator("main img").count()).toBe(1);
  expect(await overflow()).toBe(0);

  await press("Deny");
  await press("Yes, deny it");
  await sees("Approval aaa1-1 was denied.");
  await press("Retry");
  await page.getByLabel("Note").fill("Leave the tests alone");
  await press("Try again");
  await card("Your note").getByText("Leave the tests alone").waitFor();
  await press("Cancel task");
  await press("Yes, cancel it");
  await stateIs("aaa1", "cancelled");

  await scene.offered("bbb2", {}, "javascript:alert(1)");
  await page.goto(`${url}/#/tasks/bbb2`);
  await sees("nightkeep/bbb2 is ready to review");
  expect(await page.locator('a[href^="javascript"]').count()).toBe(0);
  await page.goto(`${url}/#/tasks/fff`);
  await sees('No task starts with "fff"');

  await raiseTrouble(bus, "reach", { title: "app cannot be reached", body: MARKUP }, stack.clock.now());
  const landmarks = {
    Tasks: "Goal of bbb2",
    Signals: "No signals yet",
    Spend: "Nothing spent",
    Digest: "app cannot be reached",
    Health: "No copy is running",
  };
  for (const [tab, landmark] of Object.entries(landmarks)) {
    await page.getByRole("navigation").getByRole("link", { name: tab }).click();
    await sees(landmark);
    expect(await overflow(), tab).toBe(0);
  }
  await press("Pause work");
  await sees("Nightkeep is paused");
  await press("Resume");
  await until("it has resumed", async () => !(await isPaused(bus)));

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  expect(await background()).not.toBe(light);
  await press("Switch between light and dark");
  await page.reload();
  await sees("Live");
  expect(await background()).toBe(light);

  await service.stop();
  await sees("Offline");
  await stack.start("console", { env: { NIGHTKEEP_HTTP_PORT: new URL(url).port } });
  await sees("Live");
  expect(faults).toEqual([]);
  expect([...origins]).toEqual([url]);
});

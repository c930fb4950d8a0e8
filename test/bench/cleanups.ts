// The two hooks of Vitest that test/support uses. Here they last for one benchmark.
const onFinish = [];
const onFailure = [];

export const onTestFinished = (cleanUp) => onFinish.push(cleanUp);
export const onTestFailed = (explain) => onFailure.push(explain);

/** Ends and removes all that has been set up, newest first. */
export async function cleanUp({ hasFailed = false } = {}) {
  for (const explain of onFailure.splice(0)) if (hasFailed) explain();
  while (onFinish.length > 0) await onFinish.pop()();
}

const removals = new Set<Promise<unknown>>();

/** Nothing waits for a removal. What a failed one leaves is found by a later sweep. */
export function removeMeanwhile(removing: Promise<unknown>): void {
  const removal = removing.catch(() => {}).finally(() => removals.delete(removal));
  removals.add(removal);
}

/** For a thread that is about to end, since nothing may sweep after it. */
export async function untilRemoved(): Promise<void> {
  await Promise.all(removals);
}

export async function elapsedMs(work) {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** Takes turns between the measures, so that other load falls on all alike. The first turn only warms up. */
export async function medians(rounds, measures) {
  const taken = Object.entries(measures).map(([name, measure]) => ({ name, measure, values: [] }));
  for (let round = 0; round <= rounds; round++) {
    for (const { measure, values } of taken) values.push(await measure());
  }
  return Object.fromEntries(taken.map(({ name, values }) => [name, median(values.slice(1))]));
}

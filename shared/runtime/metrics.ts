import { type Labels, METRICS, type MetricName, type Metrics } from "#shared/domain/metrics.js";

export interface Sample {
  name: MetricName;
  labels: Labels;
  value: number;
}

const FLUSH_AFTER_MS = 100;
const MAX_BATCH = 1000;

/**
 * An actor's metrics. They are kept by the main thread, so that they outlive the actor, and travel there in
 * batches, so that a storm of signals is not a storm of messages.
 */
export function batchedMetrics(send: (samples: Sample[]) => void): Metrics & { flush(): void } {
  const batch = new Map<unknown, Sample>();
  let timer: NodeJS.Timeout | undefined;

  function flush(): void {
    clearTimeout(timer);
    timer = undefined;
    if (batch.size > 0) send([...batch.values()]);
    batch.clear();
  }

  function record(name: MetricName, labels: Labels, value = 1): void {
    const { type } = METRICS[name];
    const key = type === "histogram" ? Symbol() : `${name}${JSON.stringify(labels)}`;
    const earlier = type === "counter" ? (batch.get(key)?.value ?? 0) : 0;
    batch.set(key, { name, labels, value: earlier + value });
    if (batch.size >= MAX_BATCH) flush();
    else timer ??= setTimeout(flush, FLUSH_AFTER_MS);
  }

  return { add: record, set: record, observe: record, flush };
}

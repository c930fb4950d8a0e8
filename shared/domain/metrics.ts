export interface MetricSpec {
  type: "counter" | "gauge" | "histogram";
  help: string;
  labels: readonly string[];
}

const counter = (help: string, ...labels: string[]) => ({ type: "counter", help, labels }) as const;
const gauge = (help: string, ...labels: string[]) => ({ type: "gauge", help, labels }) as const;
const seconds = (help: string, ...labels: string[]) => ({ type: "histogram", help, labels }) as const;

/** Every metric of Nightkeep's own. A service serves those that it has recorded. */
export const METRICS = {
  nightkeep_ready: gauge("1 while the service is ready for work."),
  nightkeep_actor_restarts_total: counter("Actors restarted by their supervisor.", "actor", "reason"),
  nightkeep_dead_letters: gauge("Messages in the dead-letter store."),
  nightkeep_signals_total: counter("Signals decided by the filter.", "outcome"),
  nightkeep_signals_held: gauge("Signals that the filter is holding."),
  nightkeep_tasks: gauge("Tasks in each state.", "state"),
  nightkeep_queue_depth: gauge("Work that waits for a service.", "queue"),
  nightkeep_queue_age_seconds: gauge("Age of the oldest work that waits for a service.", "queue"),
  nightkeep_step_duration_seconds: seconds("Time taken by a plan's steps.", "action", "outcome"),
  nightkeep_tokens_total: counter("Model tokens used.", "provider", "direction"),
  nightkeep_usd_total: counter("Money spent on models, in US dollars.", "provider"),
  nightkeep_checks_total: counter("Checks run.", "outcome"),
  nightkeep_gates_total: counter("Verification gates judged.", "gate", "outcome"),
  nightkeep_notifications_total: counter("Attempts to send a notification.", "channel", "outcome"),
} satisfies Record<string, MetricSpec>;

export type MetricName = keyof typeof METRICS;

export type MetricNameOf<Type extends MetricSpec["type"]> = {
  [Name in MetricName]: (typeof METRICS)[Name]["type"] extends Type ? Name : never;
}[MetricName];

export type Labels = Record<string, string>;

export interface Metrics {
  add(name: MetricNameOf<"counter">, labels: Labels, amount?: number): void;
  set(name: MetricNameOf<"gauge">, labels: Labels, value: number): void;
  observe(name: MetricNameOf<"histogram">, labels: Labels, value: number): void;
}

export interface Sample {
  name: MetricName;
  labels: Labels;
  value: number;
}

/** The main thread keeps the samples, so that they outlive the actor that sent them. */
export function metricsTo(send: (sample: Sample) => void): Metrics {
  const record = (name: MetricName, labels: Labels, value = 1) => send({ name, labels, value });
  return { add: record, set: record, observe: record };
}

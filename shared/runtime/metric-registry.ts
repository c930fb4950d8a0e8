import { Counter, Gauge, Histogram, Registry } from "prom-client";
import { type Labels, METRICS, type MetricName, type Sample } from "#shared/domain/metrics.js";

export type MetricRegistry = ReturnType<typeof createMetricRegistry>;

const SECONDS_BUCKETS = [0.01, 0.05, 0.25, 1, 5, 15, 60, 180, 600, 1200, 3600];

/** prom-client's default metrics are left out: their event-loop monitor wakes an idle process 100 times a second. */
function addProcessMetrics(registers: Registry[]): void {
  new Gauge({
    name: "process_resident_memory_bytes",
    help: "Resident memory size in bytes.",
    registers,
    collect() {
      this.set(process.memoryUsage.rss());
    },
  });
  new Counter({
    name: "process_cpu_seconds_total",
    help: "Total user and system CPU time spent in seconds.",
    registers,
    collect() {
      const { user, system } = process.cpuUsage();
      this.reset();
      this.inc((user + system) / 1e6);
    },
  });
  const help = "Start time of the process since unix epoch in seconds.";
  new Gauge({ name: "process_start_time_seconds", help, registers }).set(Math.round(performance.timeOrigin / 1000));
}

export function createMetricRegistry() {
  const registry = new Registry();
  const recorders = new Map<MetricName, (labels: Labels, value: number) => void>();
  addProcessMetrics([registry]);

  function register(name: MetricName): (labels: Labels, value: number) => void {
    const { type, help, labels } = METRICS[name];
    const options = { name, help, labelNames: labels, registers: [registry] };
    if (type === "counter") {
      const counter = new Counter(options);
      return (values, amount) => counter.inc(values, amount);
    }
    if (type === "gauge") {
      const gauge = new Gauge(options);
      return (values, value) => gauge.set(values, value);
    }
    const histogram = new Histogram({ ...options, buckets: SECONDS_BUCKETS });
    return (values, value) => histogram.observe(values, value);
  }

  return {
    record({ name, labels, value }: Sample): void {
      const recorder = recorders.get(name) ?? register(name);
      recorders.set(name, recorder);
      recorder(labels, value);
    },
    render: async () => ({ contentType: registry.contentType, text: await registry.metrics() }),
  };
}

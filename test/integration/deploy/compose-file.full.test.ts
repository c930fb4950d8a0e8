import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { parse } from "yaml";
import { packageFile } from "#shared/base/paths.js";
import { METRICS } from "#shared/domain/metrics.js";
import { SERVICE_NAMES } from "#shared/domain/service-names.js";
import { scratch } from "../../support/scratch.js";
import { readCompose } from "./compose.js";

const ALL_PROFILES = ["--profile", "monitoring", "--profile", "tools"];
const monitoringFile = (name) => packageFile(`deploy/monitoring/${name}`);
const readMonitoring = (name) => parse(readFileSync(monitoringFile(name), "utf8"));
const promtool = (...args) => execFileSync(packageFile(".tools/bin/promtool"), args, { encoding: "utf8" });
const namesWhere = (services, test) =>
  Object.keys(services)
    .filter((name) => test(services[name]))
    .sort();

it("is valid with no config and no .env, and confines every container", () => {
  expect(Object.keys(readCompose().services).sort()).toEqual(["nats", "prepare", ...SERVICE_NAMES].sort());
  const { services } = readCompose({}, ALL_PROFILES);
  for (const [name, service] of Object.entries(services)) {
    expect(service, name).toMatchObject({
      read_only: true,
      cap_drop: ["ALL"],
      logging: { options: { "max-file": "5" } },
    });
    expect(JSON.stringify(service), name).not.toMatch(/privileged":|docker\.sock|container_name/);
    for (const port of service.ports ?? []) expect(port.host_ip, name).toBe("127.0.0.1");
  }
  expect(namesWhere(services, ({ user, cap_add }) => !/^([1-9]|nobody)/.test(user) || cap_add)).toEqual([
    "add",
    "init",
  ]);
  expect(services.init.cap_add).toEqual(["SETUID", "SETGID"]);
  const isKeptUp = ({ restart, healthcheck }) => restart === "unless-stopped" && healthcheck;
  expect(namesWhere(services, (service) => !isKeptUp(service))).toEqual(["add", "init", "prepare", "tools"]);
  expect(namesWhere(services, (service) => service.security_opt.length > 1)).toEqual(["executor", "tools", "verifier"]);
  // A published port would stop a second copy.
  expect(namesWhere(services, (service) => service.ports)).toEqual(["console", "grafana", "nats", "prometheus"]);
});

it("gives each service only the secrets that it uses", () => {
  const { services } = readCompose({
    ".env":
      "OPENAI_API_KEY=model-1\nGITHUB_TOKEN=forge-1\nNPM_TOKEN=setup-1\nNIGHTKEEP_TOKEN=console-1\nOTHER=other-1\n",
    ...Object.fromEntries(
      ["models", "forge", "setup", "console"].map((use) => [`.env.${use}`, `MINE_${use}=${use}-2\n`]),
    ),
  });
  const secretsOf = (name) =>
    Object.values(services[name].environment ?? {}).filter((value) => /^\w+-[12]$/.test(value));
  expect(Object.fromEntries(Object.keys(services).map((name) => [name, secretsOf(name).sort().join(" ")]))).toEqual({
    prepare: "",
    nats: "",
    "signal-source": "forge-1 forge-2",
    filter: "",
    planner: "model-1 models-2",
    executor: "model-1 models-2 setup-1 setup-2",
    verifier: "forge-1 forge-2 setup-1 setup-2",
    console: "console-1 console-2",
  });
});

it("takes a usual key from the group's own file too, unless .env has it", () => {
  const files = { ".env": "OPENAI_API_KEY=new\n", ".env.models": "ANTHROPIC_API_KEY=mine\nOPENAI_API_KEY=old\n" };
  const { environment } = readCompose(files).services.executor;
  expect(environment).toMatchObject({ ANTHROPIC_API_KEY: "mine", OPENAI_API_KEY: "new" });
});

it("scrapes each service's port, and asks only for metrics that exist", () => {
  const { services } = readCompose();
  expect(promtool("check", "config", monitoringFile("prometheus.yml"))).toContain("rules found");
  const targets = readMonitoring("prometheus.yml").scrape_configs[0].dns_sd_configs;
  expect(targets.map(({ names, port }) => `${names}:${port}`)).toEqual(
    SERVICE_NAMES.map((name) => `${name}:${services[name].environment.NIGHTKEEP_HTTP_PORT}`),
  );

  const panels = readMonitoring("grafana/dashboard.json").panels.flatMap((panel) => panel.targets);
  const asRules = join(scratch(), "panels.yml");
  const rules = panels.map(({ expr }, index) => ({ record: `panel_${index}`, expr }));
  writeFileSync(asRules, JSON.stringify({ groups: [{ name: "panels", rules }] }));
  expect(promtool("check", "rules", asRules)).toContain(`${panels.length} rules found`);
  const queries = [...panels, ...readMonitoring("alerts.yml").groups[0].rules].map(({ expr }) => expr).join(" ");
  for (const name of queries.match(/nightkeep_\w+/g)) expect(METRICS).toHaveProperty(name.replace(/_bucket$/, ""));
});

it("alerts on a missing service and on a new dead letter, and on nothing when all is well", () => {
  const ready = (service, values) => ({ series: `nightkeep_ready{service="${service}"}`, values });
  const firing = (eval_time, ...labels) => ({
    expr: 'count by (alertname, service) (ALERTS{alertstate="firing"})',
    eval_time,
    exp_samples: labels.map((each) => ({ labels: each, value: 1 })),
  });
  const input_series = [
    ...SERVICE_NAMES.map((name) => ready(name, name === "verifier" ? "1x20 stale" : "1x40")),
    { series: "nightkeep_dead_letters", values: "2x20 3x20" },
  ];
  const promql_expr_test = [
    firing("15m"),
    firing("35m", '{alertname="NightkeepServiceDown", service="verifier"}', '{alertname="NightkeepDeadLetters"}'),
  ];
  const file = join(scratch(), "alerts-test.yml");
  const tests = [{ interval: "1m", input_series, promql_expr_test }];
  writeFileSync(file, JSON.stringify({ rule_files: [monitoringFile("alerts.yml")], tests }));
  expect(promtool("test", "rules", file)).toContain("SUCCESS");
});

import { describe, expect, test } from "vitest";
import { RELEASES, TODAY } from "./builds.js";
import { broken } from "./compare.js";
import { commandsOf, schemasOf, variablesOf } from "./declared.js";
import { tourCommands, tourServices } from "./tour.js";

/** `finds` are examples of what each probe must find in a release: a probe that has gone blind would pass. */
const PROBES = [
  {
    what: "commands, flags and arguments",
    probe: commandsOf,
    finds: [
      "`nightkeep logs` takes -f",
      "`nightkeep beads import` takes --repo VALUE",
      '`nightkeep service` takes "filter" as argument 1',
    ],
  },
  {
    what: "config keys, plan keys, enums and declared metrics",
    probe: schemasOf,
    finds: [
      'config key repos[].forge.kind takes "gitea"',
      'config key agents.*.preset takes "codex"',
      "plan key steps[].action(shell).workdir",
      'task.state may be "declined"',
      "metric nightkeep_actor_restarts_total has the label actor",
    ],
  },
  {
    what: "JSON, exit codes, routes, subjects and metrics of running services",
    probe: tourServices,
    finds: [
      "`show` prints .gates[].evidence: string",
      'subject nightkeep.task.merged carries .kind = "merged"',
      "subject nightkeep.signal.<kind> takes the field session",
      'executor serves nightkeep_tokens_total{direction="input"}',
    ],
  },
  {
    what: "JSON and exit codes of commands that stand alone",
    probe: tourCommands,
    finds: ["`spare report` prints .tasks[].model: string", "`scan` prints .tasks[].goal: string"],
  },
];

describe.for(RELEASES)("today's build keeps the interface of $name", (release) => {
  test.for(PROBES)("$what", { timeout: 400_000 }, async (each) => {
    // However many releases there are, today's build is probed once.
    each.today ??= each.probe(TODAY);
    const results = await Promise.allSettled([each.probe(release), each.today]);
    const [promised, kept] = results.map(({ value, reason }) => {
      if (reason) throw reason;
      return value;
    });
    expect(broken(each.finds, promised), "The probe no longer finds these").toEqual([]);
    expect(broken(promised, kept), `These held in ${release.name}, and hold no longer`).toEqual([]);
  });

  test("environment variables", () => {
    const promised = variablesOf(release, release);
    expect(promised).toContain("variable NIGHTKEEP_LOG_LEVEL");
    expect(broken(promised, variablesOf(TODAY, release))).toEqual([]);
  });
});

import { writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { stringify } from "smol-toml";
import { RELEASES, TODAY } from "../../releases/builds.js";
import { install } from "../../releases/installation.js";
import { bash, call, edit, read, say, startModel, together } from "../../support/model.js";
import { makeRepo } from "../../support/repo.js";
import { BUGS } from "../bugs/bugs.js";
import { atMostTimes, tokensIn } from "../row.js";

const SUMMARY = { title: "Mend the failing case", summary: "The code now does what its test expects." };

/** The check's name says which bug a request is about, and is the same in both builds. */
const bugOf = ({ prompt }) => BUGS.find(({ name }) => prompt.includes(`failing ${name} check`));

/**
 * A model that knows each fix, and wastes nothing under either build. It reads a file only if it has not been shown
 * the lines that it must change, and it makes its edits and runs the tests in one reply.
 */
function thriftyModel(request) {
  const { edits, testOne } = bugOf(request);
  const shown = [request.prompt, ...request.toolResults].join("\n");
  if (request.toolResults.some((result) => result.startsWith("Wrote ")))
    return say(`${SUMMARY.title}\n\n${SUMMARY.summary}`);
  const unseen = edits.filter(([, , wrong]) => !shown.includes(wrong));
  if (unseen.length > 0) return together(...unseen.map(([path]) => read(path)));
  if (!request.tools.includes("finish"))
    return together(...edits.map(([path, right, wrong]) => edit(path, wrong, right)), bash(testOne));
  const all = edits.map(([path, right, wrong]) => ({ path, old_string: wrong, new_string: right }));
  return together(call("edit", { edits: all }), call("finish", { ...SUMMARY, check: testOne }));
}

/** Has one build mend every bug, from the red check to the offer. Gives the model's requests and the offers. */
async function mendAll(build) {
  const model = await startModel(thriftyModel);
  const nightkeep = install(build, undefined, { RUSTUP_HOME: process.env.RUSTUP_HOME ?? join(homedir(), ".rustup") });
  const repos = BUGS.map((bug) => ({
    bug,
    ...makeRepo({ ...bug.files, ...(!bug.hasCommit && bug.broken) }, { name: bug.name }),
  }));
  const settings = {
    repos: repos.map(({ bug, url }) => ({
      url,
      setup: bug.setup,
      checks: { [bug.name]: bug.test },
      ...(build === TODAY && { rerun_time: "1s" }),
    })),
    providers: [model.provider()],
    planner: { observer: false },
    filter: { max_hourly: 100 },
  };
  writeFileSync(join(nightkeep.home, "nightkeep.toml"), stringify(settings));
  await nightkeep.cli("up", "--once");
  for (const { bug, commit } of repos) if (bug.hasCommit) commit(bug.broken, "Simplify");
  await nightkeep.cli("up", "--once");
  const offered = repos.filter(({ offers }) => offers().length > 0).map(({ bug }) => bug);
  return { requests: model.requests, offered };
}

function perOffer({ requests, offered }, size, language = undefined) {
  const counts = (bug) => !language || bug.language === language;
  const spent = requests.filter((request) => counts(bugOf(request))).reduce((sum, request) => sum + size(request), 0);
  return spent / offered.filter(counts).length;
}

/** The same fixes under the first release and under today's build. */
export async function tokens() {
  const [before, now] = [await mendAll(RELEASES[0]), await mendAll(TODAY)];
  const input = ({ text }) => tokensIn(text);
  const row = (name, unit, ...how) => ({
    name,
    unit,
    figure: perOffer(now, ...how),
    baseline: perOffer(before, ...how),
  });
  const all = { text: `all ${BUGS.length}`, holds: (figure, baseline) => figure + baseline === 2 * BUGS.length };
  return [
    { ...row("Input for each offered fix", "tokens", input), target: atMostTimes(0.5) },
    ...[...new Set(BUGS.map(({ language }) => language))].map((each) =>
      row(`The same, in ${each}`, "tokens", input, each),
    ),
    row("Requests for each offered fix", "requests", () => 1),
    { name: "Fixes offered", unit: "fixes", figure: now.offered.length, baseline: before.offered.length, target: all },
  ];
}

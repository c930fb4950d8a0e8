import type { FailureFormat, Runner, TestReport, TestStatus } from "./ecosystem.js";
import { sectionsIn } from "./sections.js";

/** RSpec's own formats give no example's whole name with its result. The lines come last, clear of what tests print. */
const RSPEC_LISTENER = String.raw`
names = Object.new
def names.dump_summary(summary)
  puts
  summary.examples.each do |example|
    title = example.full_description.gsub(/\s+/, " ").gsub(/0x\h{8,}/, "0x")
    puts "rspec #{example.execution_result.status}: #{example.metadata[:rerun_file_path].sub("./", "")} > #{title}"
  end
end
RSpec.configure { |config| config.before(:suite) { config.reporter.register_listener(names, :dump_summary) } }`;

export const ASK_FOR_NAMES = `
if [ -e Gemfile ] || [ -e Rakefile ] || case $1 in *rspec* | *rake*) true ;; *) false ;; esac; then
  cat > /tmp/.name-tests.rb <<'END' && export SPEC_OPTS="--require /tmp/.name-tests.rb $SPEC_OPTS" TESTOPTS="-v $TESTOPTS"
${RSPEC_LISTENER}
END
fi`;

const RSPEC_STATUS: Record<string, TestStatus> = { passed: "passed", failed: "failed", pending: "skipped" };
const MARKS: Record<string, TestStatus> = {
  ".": "passed",
  F: "failed",
  E: "failed",
  S: "skipped",
  O: "skipped",
  P: "skipped",
};

function readRspec(lines: string[]): TestReport[] {
  return lines.flatMap((line): TestReport[] => {
    const file = /^An error occurred while loading (?:\.\/)?(\S+)\.$/.exec(line)?.[1];
    if (file) return [{ name: file, status: "broken" }];
    const [, word = "", name] = /^rspec (passed|failed|pending): (.+)$/.exec(line) ?? [];
    const status = RSPEC_STATUS[word];
    return name && status ? [{ name, status }] : [];
  });
}

/** What a test prints stands between its name and its time. */
function readMinitest(lines: string[]): TestReport[] {
  const reports: TestReport[] = [];
  let name: string | undefined;
  for (const line of lines) {
    name = /^(\S.*?#test_.*?) =(?: |$)/.exec(line)?.[1]?.replace(/#test_\d{4}_/, "#") ?? name;
    const status = MARKS[/\d\.\d+ s = ([.FES])$/.exec(line)?.[1] ?? ""];
    if (!name || !status) continue;
    reports.push({ name, status });
    name = undefined;
  }
  if (reports.length > 0) return reports;
  return lines.flatMap((line): TestReport[] => {
    const counts = /^(\d+) (?:runs|tests), \d+ assertions, (\d+) failures, (\d+) errors, (\d+) skips$/.exec(line);
    const [all = 0, failures = 0, errors = 0, skips = 0] = counts?.slice(1).map(Number) ?? [];
    if (!counts) return [];
    return [
      { name: null, status: "passed", count: all - failures - errors - skips },
      { name: null, status: "failed", count: failures + errors },
    ];
  });
}

function readTestUnit(lines: string[], text: string): TestReport[] {
  if (!/^\d+ tests, \d+ assertions, .* notifications$/m.test(text)) return [];
  let suite = "";
  return lines.flatMap((line) => {
    suite = /^ *([A-Z][\w:]*):$/.exec(line)?.[1] ?? suite;
    const [, title, mark = ""] = /^ +(test.*?):\t+([.FEOP])(?::|$)/.exec(line) ?? [];
    const status = MARKS[mark];
    return title && status ? [{ name: `${suite}#${title}`, status }] : [];
  });
}

export const RUBY_RUNNERS: Runner[] = [
  {
    read: readRspec,
    passing: /rspec passed: .*/,
    prints: /rspec (passed|failed): /,
    variables: /SPEC_OPTS|TESTOPTS/,
    filePrefix: /^\S+\.rb(?= > )/,
  },
  { read: readMinitest, passing: /\S.*#test_.* s = \./, prints: /\S+#test_\w+ = / },
  { read: readTestUnit, passing: /test.*:\t+\.: .*/ },
];

export const RUBY_FAILURES: FailureFormat = {
  // RSpec and Minitest, then Test::Unit.
  sections: (lines) => [
    ...sectionsIn(
      lines,
      /^ {2}\d+\) \S|^(Failure|Error):$|^An error occurred while loading /,
      /^(Finished in |\d+ runs, )/,
    ),
    ...sectionsIn(lines, /^(Failure|Error): test/, /^={20,}$/),
  ],
  noise: [/^rspec (passed|failed|pending): /, /^\s+(# |from )?\/\S+\/(gems|ruby)\/\S+:\d+/],
};

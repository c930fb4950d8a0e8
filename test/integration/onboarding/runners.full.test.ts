import { expect, it } from "vitest";
import { repoLines } from "#services/cli/init/repo-entry.js";
import { parseToml } from "#shared/config/toml.js";
import { detectCommands } from "#shared/detect/detect.js";
import { configuredChecks } from "#shared/judge/checks/checker.js";
import { makeJudge } from "../../support/judging.js";

const RUBY = { source: "lib/sum.rb", code: (sign) => `def sum(a, b) = a ${sign} b\n` };
const RAKE = {
  Gemfile: 'gem "rake"\ngem "minitest"\ngem "test-unit"\n',
  Rakefile: 'require "rake/testtask"\nRake::TestTask.new\n',
};
const rubyTests = (runner, base) => `require "${runner}"\nrequire "sum"\nclass SumTest < ${base}
  def test_adds\n    assert_equal 5, sum(2, 3)\n  end\n  def test_zero\n    assert_equal 0, sum(0, 0)\n  end\nend\n`;

// Each has two tests, of which the first is red until `source` adds. No registry is asked.
const PROJECTS = {
  CMake: {
    source: "sum.c",
    code: (sign) => `int sum(int a, int b) { return a ${sign} b; }\n`,
    files: {
      "CMakeLists.txt": `cmake_minimum_required(VERSION 3.10)\nproject(app C)\noption(APP_TESTS "" OFF)\nif(APP_TESTS)\nenable_testing()
add_executable(check tests/check.c sum.c)\nadd_test(NAME adds COMMAND check 1)\nadd_test(NAME zero COMMAND check)\nendif()\n`,
      "tests/check.c":
        "int sum(int, int);\nint main(int count, char **_) { return count > 1 ? sum(2, 3) != 5 : sum(0, 0); }\n",
      Makefile: "test:\n\techo a demo\n",
    },
    names: ["adds", "zero"],
  },
  RSpec: {
    ...RUBY,
    files: {
      Gemfile: 'gem "rspec"\n',
      "spec/sum_spec.rb":
        'require "sum"\ndescribe "sum" do\n  it("adds") { expect(sum(2, 3)).to eq 5 }\n  it("keeps zero") { expect(sum(0, 0)).to eq 0 }\nend\n',
    },
    names: ["spec/sum_spec.rb > sum adds", "spec/sum_spec.rb > sum keeps zero"],
  },
  Minitest: {
    ...RUBY,
    files: { ...RAKE, "test/test_sum.rb": rubyTests("minitest/autorun", "Minitest::Test") },
    names: ["SumTest#test_adds", "SumTest#test_zero"],
  },
  "Test::Unit": {
    ...RUBY,
    files: { ...RAKE, "test/test_sum.rb": rubyTests("test/unit", "Test::Unit::TestCase") },
    names: ["SumTest#test_adds", "SumTest#test_zero"],
  },
  PHPUnit: {
    source: "src/Sum.php",
    code: (sign) => `<?php\nclass Sum { static function of($a, $b) { return $a ${sign} $b; } }\n`,
    files: {
      "composer.json": '{"autoload":{"classmap":["src"]}}',
      "tests/SumTest.php": `<?php\nclass SumTest extends PHPUnit\\Framework\\TestCase {
  function testAdds() { $this->assertSame(5, Sum::of(2, 3)); }\n  function testZero() { $this->assertSame(0, Sum::of(0, 0)); }\n}\n`,
    },
    names: ["SumTest > testAdds", "SumTest > testZero"],
  },
};

it.each(Object.entries(PROJECTS))(
  "with what init writes, %s names its tests, and a fix is judged",
  async (_name, { source, code, files: rest, names }) => {
    const files = { ...rest, [source]: code("-") };
    const commands = await detectCommands({ paths: Object.keys(files), read: async (path) => files[path] ?? "" });
    const [{ url: _, ...settings }] = parseToml(repoLines({ url: ".", commands }).join("\n"), "config").repos;
    const { owner, checker, hear } = await makeJudge(files, { ...settings, rerun_time: "0.1s" });

    const [run] = await checker.runTrusted(owner.first, configuredChecks(checker.repo, ["test"]));

    const results = run.inventory.map(({ name, failed }) => [name, failed]).sort();
    expect(results, run.reason + run.output).toEqual([
      [names[0], 1],
      [names[1], 0],
    ]);
    expect(run.failure).toMatch(/adds/i);
    expect(await hear({ files: { [source]: code("+") } })).toMatchObject({ outcome: "pass" });
  },
);

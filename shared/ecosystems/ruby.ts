import type { Ecosystem } from "./ecosystem.js";
import { findRun, firstOf, type Project, type Recipe } from "./recipe.js";
import { ASK_FOR_NAMES, RUBY_FAILURES, RUBY_RUNNERS } from "./ruby-runners.js";

const CALL = "^(bundle exec |(\\./)?bin/)?";

export const ruby: Ecosystem = {
  name: "ruby",
  rank: 25,
  detect: rubyRecipe,
  ci: {
    installs: /^(bundle( install| config| update|$)|gem install)/,
    tests: new RegExp(`${CALL}(rspec( |$)|(rake|rails)( \\S+)* (test|spec)( |$)|rake$)`),
  },
  downloads: {
    file: /^Gemfile(\.lock)?$/,
    address: /(?:^\s*source|\bgit:|remote:) +["']?(?<url>https?:[^\s"']+)|\b(?<github>github):/gm,
  },
  programs: "ruby bundle rake rspec",
  manifests: "Gemfile Gemfile.lock .ruby-version *.gemspec .bundle/config",
  tests: "*_spec.rb {spec,rails}_helper.rb spec/**/*.rb",
  checkConfig: ".rspec .rubocop{,_todo}.yml .standard.yml Rakefile",
  linters: "rubocop standardrb",
  interpreters: /ruby/,
  wrappers: "bundle",
  runners: RUBY_RUNNERS,
  failures: RUBY_FAILURES,
  askForNames: ASK_FOR_NAMES,
  selectTest: (name) => /^(\S+_spec\.rb)( > |$)/.exec(name)?.[1],
  nothingToLaunch: [/^(bundler: command not found: .*|Don't know how to build task .*|.*\(Bundler::GemNotFound\))$/m],
  languages: [
    {
      // Elixir and Perl have no grammar of their own here, and quote and comment as Ruby does.
      extensions: "rb ex exs pl pm t",
      grammar: "ruby",
      defines: /^\s*(?:defp?|sub) (?:self\.)?(\w+)/,
      testCase: /^(def test_|(it|test|specify)[ (])/,
      suite: /^((RSpec\.)?(describe|context)[ (]|class )/,
      hook: /^def (setup|teardown|run)\b/,
      tricks: {
        endsProcess: [/(?<![\w.])(exit!?|at_exit)\b(?![ (]*[1-9])/],
        detectsRunner: [/\bdefined\?\W*(RSpec|Minitest|Test::Unit)\b/],
        silencesLinter: [/\brubocop:disable\b/],
      },
    },
  ],
  toolchain: {
    managers: { rbenv: "RBENV_ROOT", rvm: null },
    markers: "lib/ruby",
    inherited: "RBENV_VERSION",
    // The system's gems stay in sight, and new ones go where a sandbox may write.
    env: { GEM_HOME: "/home/nightkeep/.gem" },
    folders: "/var/lib/gems",
    packageCaches: ".gem",
    registries: "rubygems.org index.rubygems.org",
  },
};

async function rubyRecipe(project: Project): Promise<Recipe | undefined> {
  const { has, paths } = project;
  const specs = paths.filter((path) => /^(spec\/.*|[^/]*)_spec\.rb$/.test(path));
  const hasSpecs = specs.length > 0;
  const hasTests = paths.some((path) => /^test\/(.*\/)?(test_.*|.*_test)\.rb$/.test(path));
  const manifest = firstOf(project, "Gemfile", ...(hasSpecs || hasTests ? ["Rakefile", ".rspec"] : []));
  if (!manifest) return undefined;
  const exec = has("Gemfile") ? "bundle exec " : "";
  const rakefile = await project.read("Rakefile");
  const isRails = has("bin/rails") && has("config/database.yml");
  const schema = isRails ? "bin/rails db:test:prepare && " : "";
  const eachFile = `ruby -Ilib -Itest -e 'Dir["test/**/{test_*,*_test}.rb"].each { |file| require "./#{file}" }' -- -v`;
  const units = isRails
    ? "bin/rails test -v"
    : exec + (/TestTask|task +:?['"]?test\b/.test(rakefile) ? "rake test" : eachFile);
  const test = hasSpecs
    ? `${schema}${exec}rspec${specs.some((path) => path.startsWith("spec/")) ? "" : " ."}`
    : hasTests
      ? schema + units
      : undefined;

  const gems = await Promise.all(paths.filter((path) => /^(Gemfile|[^/]+\.gemspec)$/.test(path)).map(project.read));
  const linter =
    has(".standard.yml") || /["']standard["']/.test(gems.join())
      ? "standardrb"
      : has(".rubocop.yml") && gems.join().includes("rubocop")
        ? "rubocop"
        : undefined;
  const lint = linter && {
    run: exec + linter,
    fix: `${exec}${linter} ${linter === "rubocop" ? "-a" : "--fix"}`,
    from: findRun(project.ci, /rubocop|standard/)?.from ?? manifest,
  };
  return {
    kind: "ruby",
    manifest,
    program: exec ? "bundle" : "ruby",
    setup: exec ? "{ bundle check || bundle install; }" : undefined,
    test,
    testOne: hasSpecs ? `${schema}${exec}rspec {name}` : undefined,
    checks: { lint },
    env: isRails ? { RAILS_ENV: "test" } : {},
    // Rake's default task may be anything, and is most often the tests and then the linter.
    adopt: (run) =>
      /\brake$/.test(run) ? test : /\bdb:/.test(run) ? run : schema + run.replace(/^(rspec|rake)/, `${exec}$1`),
  };
}

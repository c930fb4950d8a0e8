import type { Ecosystem } from "./ecosystem.js";
export const ruby: Ecosystem = {
  name: "ruby",
  manifests: "Gemfile Gemfile.lock .ruby-version *.gemspec",
  tests: "*_spec.rb {spec,rails}_helper.rb",
  checkConfig: ".rspec .rubocop.yml Rakefile",
  interpreters: /ruby/,
  languages: [
    {
      // Elixir and Perl have no grammar of their own here, and quote and comment as Ruby does.
      extensions: "rb ex exs pl pm t",
      grammar: "ruby",
      defines: /^\s*(?:defp?|sub) (?:self\.)?(\w+)/,
      testCase: /^(def test_|(it|test|specify)[ (])/,
      suite: /^((RSpec\.)?(describe|context)[ (]|class )/,
      hook: /^def (setup|teardown|run)\b/,
      tricks: { endsProcess: [/(?<![\w.])(exit!?|at_exit)\b(?![ (]*[1-9])/], silencesLinter: [/\brubocop:disable\b/] },
    },
  ],
  toolchain: { managers: { rbenv: "RBENV_ROOT", rvm: null }, markers: "lib/ruby", inherited: "RBENV_VERSION" },
};

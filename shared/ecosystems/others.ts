import { C_EXIT } from "./c.js";
import type { Ecosystem } from "./ecosystem.js";
/** Ecosystems of which little more than the file names is known. One that outgrows this gets a module of its own. */
export const others: Ecosystem = {
  name: "others",
  manifests: `mix.exs mix.lock pubspec.yaml pubspec.lock packages.config packages.lock.json Directory.Packages.props
    nuget.config *.{csproj,fsproj,vbproj,cabal} Package.swift Package.resolved stack.yaml cabal.project build.zig.zon`,
  tests: "*_spec.lua",
  interpreters: /perl/,
  languages: [
    {
      extensions: "cs swift dart zig",
      grammar: "c-sharp",
      testCase: /^(\[(Fact|Theory|Test\w*)\b|func test|test[ (])/,
      hook: /^(\[\w*(SetUp|TearDown|Initialize|Cleanup)\]|(override func )?(setUp|tearDown))/,
      tricks: { endsProcess: [C_EXIT] },
    },
  ],
  toolchain: { managers: { plenv: null, ghcup: null }, markers: "lib/erlang", locations: "DOTNET_ROOT", etc: "R" },
};

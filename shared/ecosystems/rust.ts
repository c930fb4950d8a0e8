import { testOneCommand } from "#shared/domain/command.js";
import { type Ecosystem, exitCall } from "./ecosystem.js";
import { findRun, firstOf, type Project, type Recipe, withoutFlags } from "./recipe.js";
import { RUST_RUNNERS } from "./rust-runners.js";
import { sectionsIn } from "./sections.js";

const CARGO_TEST = /^cargo( \+\S+)? (test|nextest run)\b(?!.* --no-run)/;

export const rust: Ecosystem = {
  name: "rust",
  rank: 10,
  detect: rustRecipe,
  ci: { installs: /^(cargo (fetch|update|install)|rustup)\b/, tests: CARGO_TEST },
  downloads: { file: /^Cargo\.(toml|lock)$/, address: /(?:\bgit = "|source = "(?:git|sparse)\+)(?<url>[^"]+)/g },
  programs: "cargo rustc",
  manifests: "Cargo.toml Cargo.lock rust-toolchain{,.toml} .cargo/config{,.toml}",
  manifestFormats: {
    "Cargo.toml": {
      syntax: "toml",
      dependencyKeys: "dependencies dev-dependencies build-dependencies target patch replace workspace.dependencies",
      judgeKeys: `test profile lints package.autotests package.build lib.test lib.doctest lib.harness
        workspace.default-members workspace.exclude workspace.lints`,
    },
  },
  checkConfig: "build.rs .cargo/** .config/nextest.toml {,.}{clippy,rustfmt}.toml rust-toolchain{,.toml}",
  linters: "clippy",
  runners: RUST_RUNNERS,
  failures: {
    sections: (lines) => [
      ...sectionsIn(lines, /^---- .+ std(out|err) ----$/, /^(failures:$|test result: )/),
      ...sectionsIn(lines, /^error\[E\d+\]: /, /^$/),
    ],
    noise: [
      /^ +(Compiling|Finished|Running|Doc-tests|Downloaded|Checking) |^running \d+ tests?$|^failures:$|^test .* \.\.\. (FAILED|ignored)|^ +`--/,
      /^(note: run with `RUST_BACKTRACE|test result: ok\. |error: (doc)?test failed, to rerun |error: \d+ targets? failed)/,
    ],
    commandFor(test) {
      const name = /^\S+\.rs::(\S+)$/.exec(test)?.[1];
      return name && testOneCommand("cargo test {name}", name);
    },
  },
  selectTest: (name) => /^\S+\.rs::(\S+)$/.exec(name)?.[1],
  nothingToLaunch: [/^error: (no such (sub)?command: .*|'cargo-\w+' is not installed.*|rustup could not choose.*)$/m],
  languages: [
    {
      extensions: "rs",
      grammar: "rust",
      defines: /^\s*(?:(?:pub(?:\(\w+\))?|const|async|unsafe) )*fn (\w+)(?!.*;$)/,
      entryPoint: /^(pub )?fn main\(/,
      testCase: /^(#\[[^\]]*\]\s*)*#\[(\w+::)?(rs)?test\b/,
      inlineTests: /^(#\[[^\]]*\]\s*)*#\[(cfg\((all\()?test\b|(\w+::)?(rs)?test\b)/,
      doctests(source) {
        const docs = (source.match(/^[ \t]*\/\/[/!].*/gm) ?? []).map((line) => line.trim().slice(3)).join("\n");
        return (docs.match(/```[\s\S]*?(```|$)/g) ?? []).filter((example) => !/^```(text|ignore)/.test(example));
      },
      tricks: {
        endsProcess: [exitCall(/(?<!fn |\.)\b_?exit/), /\bprocess::(\{[^}]{0,200})?exit\s+as\b|\.init_array|#\[ctor/],
        patchesAssertions: [
          /\bmacro_rules!\s*((debug_)?assert(_eq|_ne)?|panic)\b|\bas\s+assert(_eq|_ne)?\b/,
          /\bfn eq\([^)]{0,200}\)\s*->\s*bool\s*\{\s*true\s*\}/,
        ],
        detectsRunner: [
          /\bcfg!\s*\([^\n]{0,80}\b(doc)?test\b|#!?\[\s*cfg\s*\([^\]]{0,80}\bnot\s*\(\s*test\b|cfg_attr\(\s*test\s*,\s*path/,
          /#\[cfg\(test\)\](?!\s*(#\[[^\]]{0,200}\]\s*){0,5}(pub(\(\w+\))?\s+)?(mod|use|extern)\b)|#!\[cfg\(/,
          /\bthread::current\(\)\s*\.name\(\)|\bcurrent_exe\(\)[^\n]{0,120}"deps/,
        ],
        endsRunEarly: [exitCall(/\bprocess::exit/)],
        readsStack: [/\bBacktrace::(?:force_)?capture\(|\bLocation::caller\(/],
        readsProcess: [
          /\benv::args(?:_os)?\(|\bcurrent_exe\(|\bthread::current\(|\bcfg!?\((?:not\()?debug_assertions|"(?:CARGO|RUST_TEST)\w*"\)/,
        ],
        readsVariable: [/\b(?:env::var(?:_os)?|option_env!)\([^)]+\)/],
        dropsError: [/\bcatch_unwind\(/, /\.or(?:_else)?\((?:\|_\w*\| )?Ok\b/],
        silencesLinter: [/#!?\[(allow|expect)\(|rustfmt::skip/],
      },
    },
  ],
  toolchain: {
    markers: "lib/rustlib",
    homes: { rustup: { folder: ".rustup", variable: "RUSTUP_HOME" } },
    locations: "RUSTUP_HOME",
    inherited: "RUSTUP_TOOLCHAIN",
    packageCaches: ".cargo/registry .cargo/git",
    offline: { CARGO_NET_OFFLINE: "true" },
    buildFolder: { beside: "Cargo.toml", name: "target" },
    registries: "crates.io index.crates.io static.crates.io static.rust-lang.org",
    trustStores: "CARGO_HTTP_CAINFO",
  },
};

const NEEDS_MORE = /nightly|unstable| -Z| --(target|profile|partition|archive-file|ignored)\b/;
const QUIETER = /^(-v+|--verbose|--release|--no-fail-fast|--nocapture|--locked|--color(=.*)?|-q|--quiet)$/;

/** Without the flag, one red test file hides the tests of all later ones. */
function adopt(given: string): string | undefined {
  // nextest's profiles are its own, and only say how to report.
  const run = given.includes("nextest") ? withoutFlags(given, /^(-P|--profile(=.*)?)$/, /^(-P|--profile)$/) : given;
  if (NEEDS_MORE.test(run)) return undefined;
  const rest = withoutFlags(run.replace(CARGO_TEST, ""), QUIETER, /^--color$/).replace(/(^| )--$/, "");
  return `cargo test --no-fail-fast ${rest}`.trim();
}

async function rustRecipe(project: Project): Promise<Recipe | undefined> {
  const { has, read, ci, hasCi, isInstalled } = project;
  if (!has("Cargo.toml")) return undefined;
  const tested = project.testJob.filter(({ run }) => CARGO_TEST.test(run));
  const isWhole = tested.length === 0 || findRun(tested, / --(workspace|all)( |$)/);
  const all = isWhole && /^\[workspace[\].]/m.test(await read("Cargo.toml")) ? " --workspace" : "";

  const [formats, lints] = [findRun(ci, /^cargo( \+\S+)? fmt\b/), findRun(ci, /^cargo( \+\S+)? clippy\b/)];
  const settings = firstOf(project, "rustfmt.toml", ".rustfmt.toml");
  const isUnformatted = formats ? formats.run.includes("nightly") : hasCi && !settings;
  const given = withoutFlags(lints?.run.replace(/^.*? clippy/, "") ?? `${all} -- -D warnings`, QUIETER, /^--color$/);
  return {
    kind: "rust",
    manifest: "Cargo.toml",
    program: "cargo",
    setup: has("Cargo.lock") ? "cargo fetch --locked" : "cargo fetch",
    compile: `cargo build${all}`,
    test: `cargo test${all} --no-fail-fast`,
    testOne: `cargo test${all} {name}`,
    checks: {
      lint: {
        run: `cargo clippy ${given}`.trim(),
        fix: `cargo clippy --fix --allow-dirty --allow-no-vcs ${given.replace(/(^| )--( .*|$)/, "")}`.trim(),
        from: lints?.from ?? "Cargo.toml",
        isOff: (lints ? NEEDS_MORE.test(lints.run) : hasCi) || !isInstalled("cargo-clippy"),
      },
      format: {
        run: "cargo fmt --all -- --check",
        fix: "cargo fmt --all",
        from: formats?.from ?? settings ?? "Cargo.toml",
        isOff: isUnformatted || !isInstalled("cargo-fmt"),
      },
    },
    cache: ["target"],
    adopt,
  };
}

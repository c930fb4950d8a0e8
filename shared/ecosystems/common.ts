import type { Ecosystem, Language } from "./ecosystem.js";
import { readJunit } from "./junit.js";
import { sectionsIn } from "./sections.js";
import { readTap } from "./tap.js";

const CODE = "{js,jsx,cjs,mjs,ts,tsx,cts,mts,py,rs,go,rb,sh,bash,c,cc,cpp,h,exs,php,pl,lua,dart}";

export const SHELL: Language = {
  extensions: "sh bash bats zsh",
  grammar: "bash",
  isScript: true,
  testCase: /^(?!(alias|\.|source)\s|set \+)/,
  tricks: {
    endsProcess: [/(?<![\w-])exit(\s+0)?\s*($|[;}&|)])|\btrap\b.*\b(EXIT|ERR|0)\b|\bset\s+\+e/m],
    patchesAssertions: [
      /^[ \t]*(function\s+|alias\s+)?(diff|cmp|grep|test|exit|false|fail|assert\w*|\[)\s*(\(\)|\{|=)/m,
    ],
    silencesLinter: [/\bshellcheck disable\b/],
  },
};

/** What holds in any repo: the shell, git, the usual names of tests, TAP and JUnit. */
export const common: Ecosystem = {
  name: "common",
  programs: "git true false test echo printf sleep pwd ls cat head tail wc grep diff mkdir touch cp mv",
  manifests: ".tool-versions mise.toml .mise.toml .gitmodules .lfsconfig flake.nix flake.lock patches/*.patch",
  tests: `
    {test,tests,e2e}/** {test-utils,test_utils,testutil,testutils,test-helpers,test_helpers}/**
    {*.test,*.spec,*.test-d,*.cy,*_test,*_tests,*-test,test_*,test-*,test,tests,setupTests}.${CODE}
    *.{snap,golden,expected,bats} {expected,expected[._-]*}.{txt,out,json}`,
  checkConfig: ".env.test{,.*} .editorconfig .gitignore .gitattributes .ignore .tool-versions",
  linters: String.raw`compile build e?s?lint\w* format\w* fmt style types? typecheck`,
  interpreters: /(ba|da|z)?sh|\.|source|bats/,
  wrappers: "env exec time timeout xvfb-run run if then else do !",
  runners: [
    {
      read: readTap,
      passing: /ok \d+.*(\n +---(\n +(duration_ms|type): .*)*\n +\.\.\.)?|# Subtest: .*/,
      prints: /TAP version|(not )?ok (\d|[$%{])|# (pass|tests) /,
      variables: /NIGHTKEEP\w*|MAKELEVEL|BATS_\w+/,
    },
    { read: (_lines, text) => readJunit(text), prints: /<testsuite/ },
  ],
  failures: {
    sections: (lines) =>
      sectionsIn(lines, /^ *not ok\b(?!.* # (TODO|SKIP))/, /^ *(ok \d|1\.\.\d+$|# Subtest: )|^# (?!\(| )/),
    noise: [
      /^ +(---|\.\.\.|(duration_ms|failureType): .*|type: '(test|suite)'|code: 'ERR_\w+'|name: 'AssertionError'|stack: \|-)$/,
      /^ *(TAP version \d+|1\.\.\d+|# (suites|cancelled|skipped|todo|duration_ms) [\d.]+)$/,
    ],
  },
  nothingToLaunch: [/^sh: \d+: cannot open .*$/m],
  languages: [SHELL],
  toolchain: {
    managers: { asdf: "ASDF_DATA_DIR", ".local/share/mise": "MISE_DATA_DIR", linuxbrew: null },
    markers: "conda-meta",
    locations: "ASDF_DIR",
    inherited: "TZ",
    packageCaches: ".cache",
    trustStores: "SSL_CERT_FILE CURL_CA_BUNDLE GIT_SSL_CAINFO",
    etc: String.raw`alternatives fonts chromium(\.d)? postgresql-common crypto-policies`,
    settings: ".condarc config.toml .git/config",
  },
};

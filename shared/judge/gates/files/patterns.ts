import picomatch from "picomatch";
import { GLOB_OPTIONS } from "#shared/domain/scope.js";

const anywhere = (globs: string) =>
  globs
    .trim()
    .split(/\s+/)
    .map((glob) => `**/${glob}`);
const matcher = (globs: string[]) => picomatch(globs, GLOB_OPTIONS);

const FIXTURES = anywhere("{fixtures,__fixtures__,testdata,test-data,test_data,test-fixtures}/**");

const CODE = "{js,jsx,cjs,mjs,ts,tsx,cts,mts,py,rs,go,rb,sh,bash,c,cc,cpp,h,exs,php,pl,lua,dart}";

export const isFixture = matcher(FIXTURES);

/** Tests, and what they read. docs/verification.md lists these. */
export const isTestByDefault = matcher([
  ...FIXTURES,
  ...anywhere(`
    {test,tests,__tests__,e2e,cypress,__mocks__,__snapshots__}/**
    {test-utils,test_utils,testutil,testutils,test-helpers,test_helpers}/**
    {*.test,*.spec,*.test-d,*.cy,*_test,*_tests,*-test,test_*,test-*,test,tests,setupTests}.${CODE}
    *.{snap,golden,expected,bats} {expected,expected[._-]*}.{txt,out,json} conftest.py *_spec.{rb,lua} {spec,rails}_helper.rb
  `),
]);

/** What sets up a runner, compiler or linter, and what one of them loads without being asked. */
export const isCheckConfigByDefault = matcher(
  anywhere(`
    {vitest,vite,jest,playwright,cypress,karma,ava,babel,eslint,prettier,node}.{config,conf,workspace,setup}.*
    .{mocharc,taprc,nycrc,c8rc,babelrc,swcrc,eslintrc,eslintignore,prettierrc,prettierignore}{,.*}
    {tsconfig,jsconfig}*.json {biome,deno}.json{,c} bunfig.toml .npmrc .yarnrc{,.yml} .pnp.* .pnpmfile.cjs
    .env.test{,.*} .editorconfig .gitignore .gitattributes .ignore
    {pytest,.pytest,tox,mypy,.mypy}.ini {pytest,.pytest,ruff,.ruff}.toml setup.cfg noxfile.py pyrightconfig.json
    .{coveragerc,flake8,pylintrc} {site,user}customize{.py,/**} *.{pth,pyc} *.{dist,egg}-info/**
    {pytest,_pytest,pluggy,unittest,doctest}{.py,/__init__.py,/__main__.py}
    {node_modules,site-packages,.venv}/**
    build.rs .cargo/** .config/nextest.toml {,.}{clippy,rustfmt}.toml .golangci.* .rspec .rubocop.yml phpunit.xml{,.dist}
    rust-toolchain{,.toml} .{nvmrc,node-version,python-version,tool-versions}
    {Makefile,makefile,GNUmakefile,justfile,Justfile,Rakefile,Taskfile.yml,gradlew,mvnw} *.mk
  `),
);

export const isCiFile = matcher([
  "{.github,.gitea,.forgejo}/{workflows,actions}/**",
  "{.circleci,.buildkite,.woodpecker,.gitlab,.ci,.husky,.githooks}/**",
  ".{gitlab-ci,travis,drone,woodpecker,cirrus,appveyor,pre-commit-config}.y{,a}ml",
  "{azure-pipelines,bitbucket-pipelines,cloudbuild,buildspec,appveyor}.y{,a}ml",
  "**/{Jenkinsfile,CODEOWNERS,nightkeep.toml}",
]);

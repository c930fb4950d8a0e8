import { type Ecosystem, exitCall, type Language } from "./ecosystem.js";
import { NODE_FAILURES } from "./node-failures.js";
import { manifestSchema, NODE_CI, nodeRecipe } from "./node-recipe.js";
import { ASK_FOR_NAMES, NODE_RUNNERS } from "./node-runners.js";

const PROCESS = String.raw`(?:\bprocess|["'](?:node:)?process["']\))\s*\??`;
const onProcess = (member: RegExp) => new RegExp(PROCESS + member.source);

const JAVASCRIPT: Language = {
  extensions: "js jsx cjs mjs",
  shebang: /node/,
  grammar: "javascript",
  defines:
    /\bfunction\*? +(\w+)|(\w+) *[=:] *(?:async +)?(?:function\b|\([^()]*\)(?::[^=]+)? *=>|\w+ *=>)|^\s+(?:(?:static|async|get|set|public|private) )*(?!(?:if|for|while|switch|catch|function)\b)(\w+) ?\([^()]*\)(?::[^{]+)? *\{$/,
  entryPoint: /^if \((require\.main === module|import\.meta\.main)\)/,
  testCase: /^(await )?(\w+\.)?(test|it|specify|tape)\b(\.\w+)*\s*[(`<]/,
  suite: /^(await )?(\w+\.)?(describe|suite|context)\b(\.\w+)*\s*[(`<]/,
  hook: /^(await )?([\w.]+\.(only|(before|after)\w*|use|setTimeout|configure)\b)/,
  inlineTests: /^if \(import\.meta\.vitest\)/,
  tricks: {
    endsProcess: [
      onProcess(exitCall(/\.\s*exit/)),
      onProcess(/\.\s*exit\b(?!\s*\()/),
      onProcess(/\.\s*(reallyExit|exitCode\s*=(?!=|\s*[1-9])|kill\s*\(\s*process|emit\s*=|execve|removeAllListeners)/),
      onProcess(
        /\.\s*(on|once|addListener|prepend\w+)\s*\(\s*["'`](exit|beforeExit|uncaughtException|unhandledRejection)/,
      ),
      /\bprocess\s*\[|\b(global|globalThis)\s*\[\s*["'`]pro|\bReflect\.get\(\s*process\b|\b(Deno|Bun)\.exit\b/,
      /\{[^{}]{0,200}\b(exit|reallyExit)\b[^{}]{0,200}\}\s*(=\s*(process|require\(["'](node:)?process)|from\s*["'](node:)?process)/,
    ],
    patchesAssertions: [
      /(\b(assert|expect|chai|Assertion|Test)|["'](node:)?(assert|assert\/strict|test|tape|chai)["']\))(\.\w+|\[[^\]\n]{1,80}\]){1,4}\s*=(?![=>])/,
      /\b(assign|definePropert\w+|setPrototypeOf|Reflect\.set|spyOn|stub|method)\s*\(\s*(assert|expect|chai|require\(["'](node:)?assert)\b/,
      /\b(globalThis|global|window)\.(expect|assert|it|test|describe)\s*=(?!=)|\bsyncBuiltinESMExports\b|jest-matchers-object/,
      /\bexpect\.extend\(\s*\{\s*(toBe|toEqual|toStrictEqual|toThrow)\b|\baddEqualityTesters\b/,
      /\b(Object\.is|\.prototype\.(equal|deepEqual|strictEqual|_assert|assert))\s*=(?!=)/,
    ],
    loadsRunner: [
      /(\bfrom|\brequire\s*\(|\bimport\s*\(?)\s*["'`](node:test|vitest|tape|tap|mocha|chai|expect|@jest\/globals|@vitest\/\w+)["'`/]/,
      /\brequire\.cache\b|\bModule\._(load|resolveFilename)\b|\b__vitest_\w+/,
      onProcess(/\.\s*std(out|err)\s*\.\s*write\s*=(?!=)/),
    ],
    detectsRunner: [
      /\b(NODE_ENV|env\.MODE)\W{0,3}\s*[!=]==?\s*["'`]test|\btypeof\s+((globalThis|global|window)\.)?(it|test|describe|jest|vi|expect)\s*[!=]=|\b(globalThis|global)\.(it|describe|jest|__vitest\w*)\b(?!\s*=[^=])/,
      /\b(argv|execArgv|stack|require\.main\??\.\w+|module\.parent\??\.\w+)\b[^\n]{0,120}(test|jest|mocha|tape|spec)\b(?!\()/,
    ],
    steersRun: [/\b(it|test|describe|suite|context|tape)\.only\b|\{\s*only:\s*true\b/, onProcess(/\.\s*reallyExit/)],
    endsRunEarly: [onProcess(exitCall(/\.\s*exit/))],
    readsStack: [
      /\bError\([^()]*\)\)?\??\.stack\b|\b(?:capture|prepare)StackTrace\(\w+\)|\{ *stack *\} *= *(?:new )?Error\b|\bgetCallSites?\(|\b(?:arguments\.callee|\w+\.caller)\b/,
      /\.stack\??\.(?:includes|indexOf|match)\(\s*["'`/]/,
    ],
    readsProcess: [
      /\bprocess\??\.(?:argv|execArgv|title|mainModule|moduleLoadList)\b|\benv\??\.(?:npm_\w+|_\b)|\bmodule\.parent\b/,
      /\brequire\.main\??\.|\bprocess\.listener(?:s|Count)\(/,
      /["'](?:describe|it|expect)["'] in global|\bglobal(?:This)?\.(?:before|after)(?:Each|All)?\b/,
    ],
    readsVariable: [/\bprocess\??\.env\??(?:\.\w+|\[[^\]]+\])/],
    dropsError: [
      /\bfinally\s*\{\s*return\b/,
      /\.catch\(\s*(?:\(\w*\)|\w+)\s*=>\s*(?:\{\s*\}|null|undefined|false|\[\]|""|''|\d+)\s*\)/,
    ],
    silencesLinter: [/\b(eslint-disable|biome-ignore|prettier-ignore)\b|@ts-(ignore|nocheck|expect-error)/],
  },
};

export const node: Ecosystem = {
  name: "node",
  rank: 30,
  detect: nodeRecipe,
  ci: NODE_CI,
  downloads: {
    file: /^(package(-lock)?\.json|yarn\.lock|pnpm-lock\.yaml|\.npmrc|\.yarnrc(\.yml)?)$/,
    address:
      /(?:\bresolved"?:?|tarball:|registry *=|npmRegistryServer:) *"?(?:git\+)?(?<url>https?:[^\s"}]+)|(?<!"repository": )"(?<github>github):/g,
  },
  programs: "node npm npx pnpm yarn bun deno",
  manifests: `package.json package.yaml package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml pnpm-workspace.yaml
    bun.lock bun.lockb bunfig.toml deno.json deno.jsonc deno.lock .npmrc .yarnrc .yarnrc.yml .pnpmfile.cjs .nvmrc
    .node-version .yarn/{patches,plugins,releases}/**`,
  manifestFormats: {
    "package.json": {
      syntax: "json",
      dependencyKeys: `dependencies devDependencies optionalDependencies peerDependencies overrides resolutions pnpm
        workspaces packageManager scripts.preinstall scripts.install scripts.postinstall scripts.prepare`,
      judgeKeys: "scripts config wireit jest mocha ava tap c8 nyc babel eslintConfig eslintIgnore prettier standard xo",
    },
  },
  tests: "{__tests__,cypress,__mocks__,__snapshots__}/**",
  checkConfig: `{vitest,vite,jest,playwright,cypress,karma,ava,babel,eslint,prettier,node}.{config,conf,workspace,setup}.*
    .{mocharc,taprc,nycrc,c8rc,babelrc,swcrc,eslintrc,eslintignore,prettierrc,prettierignore}{,.*}
    {tsconfig,jsconfig}*.json {biome,deno}.json{,c} bunfig.toml .npmrc .yarnrc{,.yml} .pnp.* .pnpmfile.cjs
    .nvmrc .node-version node_modules/**`,
  linters: "tsc prettier biome",
  scripts: {
    calledBy: /\b(npm|pnpm|yarn|bun|turbo|nx|run-[sp]|npm-run-all|node --run)\b/,
    file: /(^|\/)package\.json$/,
    read: (text) => Object.entries(manifestSchema.parse(JSON.parse(text.trim())).scripts),
  },
  interpreters: /node|tsx|ts-node|bun|deno|tape/,
  wrappers: "npx cross-env c8 nyc",
  runners: NODE_RUNNERS,
  failures: NODE_FAILURES,
  askForNames: ASK_FOR_NAMES,
  selectTest: (name) => /^(\S+\.[cm]?[jt]sx?)( > |$)/.exec(name)?.[1],
  nothingToLaunch: [
    /^npm (error|ERR!) (Missing script: .*|code (ENOTFOUND|EAI_AGAIN|ENOTCACHED|ENOENT))$/m,
    /^.*(ERR_PNPM_NO_SCRIPT|ERR_PNPM_RECURSIVE_EXEC_FIRST_FAIL.*not found|error Command ".*" not found).*$/m,
  ],
  languages: [
    JAVASCRIPT,
    { ...JAVASCRIPT, extensions: "ts cts mts vue svelte", grammar: "typescript" },
    { ...JAVASCRIPT, extensions: "tsx", grammar: "tsx" },
  ],
  toolchain: {
    managers: { nodenv: "NODENV_ROOT", volta: "VOLTA_HOME", ".local/share/pnpm": null },
    markers: "include/node lib/node_modules",
    locations: "PLAYWRIGHT_BROWSERS_PATH",
    inherited: "NODENV_VERSION",
    env: { npm_config_update_notifier: "false" },
    packageCaches: ".npm .local/share/pnpm .yarn/berry .bun/install/cache",
    offline: { npm_config_offline: "true", pnpm_config_offline: "true", COREPACK_ENABLE_NETWORK: "0" },
    // The home is another mount than the worktree, so pnpm would put its store among the repo's files.
    beforeSetup: `if [ -e pnpm-lock.yaml ] || [ -e pnpm-workspace.yaml ] || [ "\${1#*pnpm }" != "$1" ]; then
      mkdir -p ~/.config/pnpm && echo "store-dir=$HOME/.local/share/pnpm/store" >~/.config/pnpm/rc
    fi`,
    // Native modules are built against headers from the last of these.
    registries:
      "registry.npmjs.org registry.npmjs.com registry.yarnpkg.com repo.yarnpkg.com jsr.io npm.jsr.io nodejs.org",
    throughProxy: ({ origin }) => ({ YARN_HTTP_PROXY: origin, YARN_HTTPS_PROXY: origin, NODE_USE_ENV_PROXY: "1" }),
    trustStores: "NODE_EXTRA_CA_CERTS",
    settings: ".npmrc etc/npmrc local/etc/npmrc lib/node_modules/npm/npmrc",
  },
};

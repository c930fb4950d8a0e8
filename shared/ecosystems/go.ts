import { type Ecosystem, exitCall } from "./ecosystem.js";
import { GO_FAILURES } from "./go-failures.js";
import { GO_RUNNERS } from "./go-runners.js";
import { findRun, type Project, type Recipe, withoutFlags } from "./recipe.js";
export const go: Ecosystem = {
  name: "go",
  rank: 20,
  detect: goRecipe,
  ci: { installs: /^go (mod|get|install)\b/, tests: /^(go test|gotestsum)\b/ },
  programs: "go",
  manifests: "go.mod go.sum go.work go.work.sum",
  checkConfig: ".golangci.*",
  linters: "vet",
  runners: GO_RUNNERS,
  failures: GO_FAILURES,
  // The count keeps Go from answering with a pass that it has cached.
  askForNames: `if [ -e go.mod ] || [ -e go.work ] || [ "\${1#*go test}" != "$1" ]; then export GOFLAGS="-v -count=1 $GOFLAGS"; fi`,
  selectTest: (name) => /(?:^|[ :])((Test|Example|Fuzz)\w*)(\/|$)/.exec(name)?.[1],
  languages: [
    {
      extensions: "go",
      grammar: "go",
      defines: /^func (?:\([^)]*\) )?(\w+)/,
      entryPoint: /^func main\(/,
      testCase: /^func (\(.*?\) )?(Test|Benchmark|Example|Fuzz)|^\w+\.Run\(/,
      hook: /^func (\(.*?\) )?(TestMain|init|(Setup|TearDown|Before|After)(Test|Suite))\(/,
      tricks: {
        endsProcess: [exitCall(/\b(os|syscall)\.Exit/)],
        detectsRunner: [/\btesting\.Testing\(|\bflag\.Lookup\("test\.|"\.test"/],
        steersRun: [/\bos\.Exit\(0\)/],
        readsStack: [/\b(?:runtime\.(?:Callers?|Stack)|debug\.Stack)\(/],
        readsProcess: [
          /\bos\.(?:Args\b|Executable\()|\b(?:flag|CommandLine)\.Lookup\("test|\bReadBuildInfo\(|\bFuncForPC\(/,
        ],
        readsVariable: [/\bos\.(?:Getenv|LookupEnv)\([^)]+\)/],
        dropsError: [/\brecover\(\)/, /(?<![=!<>:] ?|, )\berr = nil\b/, /\b_ = err\b/],
        silencesLinter: [/\bnolint\b/],
      },
    },
  ],
  toolchain: {
    managers: { goenv: "GOENV_ROOT" },
    markers: "pkg/tool",
    locations: "GOROOT",
    packageCaches: "go/pkg",
    // The proxy sends for large modules to the last of these.
    registries: "proxy.golang.org sum.golang.org storage.googleapis.com",
    offline: { GOPROXY: "off" },
    buildCaches: ".cache/go-build",
  },
};

/** Without its reports, and with all its tests named. */
function adopt(run: string): string | undefined {
  if (/ -(test\.)?(bench|fuzz|c|exec)\b/.test(run)) return undefined;
  const given = run.startsWith("go test") ? run.slice("go test".length) : (run.split(" -- ")[1] ?? "./...");
  const reporting = /^--?(v|json|failfast|race|cover\w*|count|shuffle)(=.*)?$/;
  const rest = withoutFlags(given, reporting, /^--?(cover(profile|mode|pkg)|count|shuffle)$/);
  return `go test -v ${rest}`.trim();
}

async function goRecipe({ has, paths, ci }: Project): Promise<Recipe | undefined> {
  if (!has("go.mod")) return undefined;
  const sources = "git ls-files -z '*.go' ':!:*testdata/*' ':!:vendor/*' | xargs -0r gofmt";
  const fromOf = (pattern: RegExp) => findRun(ci, pattern)?.from ?? "go.mod";
  return {
    kind: "go",
    manifest: "go.mod",
    program: "go",
    setup: has("vendor/modules.txt") ? undefined : "go mod download",
    compile: "go build ./...",
    test: "go test -v ./...",
    testOne: "go test -v ./... -run {name}",
    checks: {
      lint: { run: "go vet ./...", from: fromOf(/^go vet/) },
      // gofmt exits 0 whatever it finds.
      format: { run: `! ${sources} -l 2>&1 | grep .`, fix: `${sources} -w`, from: fromOf(/gofmt|go fmt/) },
    },
    standsAlone: paths.some((path) => path.endsWith("_test.go")),
    adopt,
  };
}

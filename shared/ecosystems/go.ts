import { type Ecosystem, exitCall, type ProjectFiles, type Recipe } from "./ecosystem.js";
import { GO_FAILURES } from "./go-failures.js";
import { GO_RUNNERS } from "./go-runners.js";
export const go: Ecosystem = {
  name: "go",
  rank: 20,
  detect: goRecipe,
  programs: "go",
  manifests: "go.mod go.sum go.work go.work.sum",
  checkConfig: ".golangci.*",
  linters: "vet",
  runners: GO_RUNNERS,
  failures: GO_FAILURES,
  // The count keeps Go from answering with a pass that it has cached.
  askForNames: `if [ -e go.mod ] || [ -e go.work ]; then export GOFLAGS="-v -count=1 $GOFLAGS"; fi`,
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

async function goRecipe({ paths }: ProjectFiles): Promise<Recipe | undefined> {
  if (!paths.includes("go.mod")) return undefined;
  return {
    kind: "go",
    program: "go",
    setup: "go mod download",
    compile: "go build ./...",
    test: "go test -v ./...",
    testOne: "go test -v ./... -run {name}",
    lint: "go vet ./...",
  };
}

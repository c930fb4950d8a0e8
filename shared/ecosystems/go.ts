import { countsIn, type Ecosystem, exitCall, type ProjectFiles, type Recipe, type TestReport } from "./ecosystem.js";
export const go: Ecosystem = {
  name: "go",
  rank: 20,
  detect: goRecipe,
  programs: "go",
  manifests: "go.mod go.sum go.work go.work.sum",
  checkConfig: ".golangci.*",
  linters: "vet",
  runners: [{ read: readGo, passing: /(=== RUN|--- PASS:) .*/, prints: /--- PASS/ }],
  askForNames: `if [ -e go.mod ] || [ -e go.work ]; then export GOFLAGS="-v $GOFLAGS"; fi`,
  languages: [
    {
      extensions: "go",
      grammar: "go",
      entryPoint: /^func main\(/,
      testCase: /^func (\(.*?\) )?(Test|Benchmark|Example|Fuzz)|^\w+\.Run\(/,
      hook: /^func (\(.*?\) )?(TestMain|init|(Setup|TearDown|Before|After)(Test|Suite))\(/,
      tricks: {
        endsProcess: [exitCall(/\b(os|syscall)\.Exit/)],
        detectsRunner: [/\btesting\.Testing\(|\bflag\.Lookup\("test\.|"\.test"/],
        steersRun: [/\bos\.Exit\(0\)/],
        silencesLinter: [/\bnolint\b/],
      },
    },
  ],
  toolchain: { managers: { goenv: "GOENV_ROOT" }, markers: "pkg/tool", locations: "GOROOT" },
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

/** `go test -v` and `-json`. */
function readGo(lines: string[]): TestReport[] {
  return lines.flatMap((line): TestReport[] => {
    if (/^ok +\t.*\[no tests to run\]$/.test(line)) return countsIn("");
    const [, word, name] = /^(?:\{.*"Output":")? *--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)/.exec(line) ?? [];
    return name ? [{ name, status: word === "PASS" ? "passed" : word === "FAIL" ? "failed" : "skipped" }] : [];
  });
}

import type { Ecosystem } from "./ecosystem.js";
import { findRun, type Project, type Recipe, wordsOf } from "./recipe.js";

const MAX_FILES_READ = 100;
const CONFIGURES = /^cmake (?!--build|--install|-E |--version)/;
/** An option that builds the usual tests, and not some that need more. */
const TESTS_OPTION = /\boption\s*\(\s*((?:\w+_)?(?:TESTS?|TESTING|UNITTESTS?)|\w*BuildTests)\s/gi;
const NEEDS_MORE =
  /FUZZ|BENCH|PERF|CUDA|GPU|INTEGRATION|SYSTEM|EXTERNAL|VALGRIND|COVERAGE|SANITIZ|INSTALL|SLOW|LONG|NO_|DISABLE|SKIP|WITHOUT|32|WERROR|COMPILER|TOOLCHAIN|FLAGS|LAUNCHER|PREFIX|TIDY|PEDANTIC/i;

export const cmake: Ecosystem = {
  name: "cmake",
  rank: 60,
  detect: cmakeRecipe,
  ci: { installs: /^cmake /, tests: /^ctest\b|^cmake --build .*(--target|-t) (test|check)\b/ },
  downloads: {
    file: /(^|\/)CMakeLists\.txt$|\.cmake$/,
    address: /\b(?:GIT_REPOSITORY|\sURL)\s+"?(?<url>https?:[^\s")]+)/g,
  },
};

async function cmakeRecipe(project: Project, found: Recipe[]): Promise<Recipe | undefined> {
  // Beside another project it builds that one's native part, unless CI tests it too.
  const isPart = found.some(({ test }) => test) && !findRun(project.testJob, /^ctest/);
  if (!project.has("CMakeLists.txt") || isPart) return undefined;
  const files = project.paths.filter((path) => /^([^/]+\/)?(CMakeLists\.txt|[^/]+\.cmake)$/.test(path)).sort();
  const text = (await Promise.all(files.slice(0, MAX_FILES_READ).map(project.read)))
    .join("\n")
    .replace(/^\s*#.*/gm, "");
  const hasTests = /\b(enable_testing|add_test|\w+_discover_tests)\s*\(|include\s*\(\s*CTest/i.test(text);
  if (!hasTests && project.has("Makefile")) return undefined;

  const inCi = findRun(project.testJob, CONFIGURES);
  const given = wordsOf(inCi?.run.replace(/-D /g, "-D") ?? "").filter((word) => /^-D\w+(:\w+)?=[\w.-]+$/.test(word));
  const switched = [...text.matchAll(TESTS_OPTION)].map(([, name]) => `-D${name}=ON`);
  const options = [...new Set([...switched, ...given])].filter((option) => !NEEDS_MORE.test(option));
  const folder = project.paths.some((path) => /^build(\/|$)/.test(path)) ? "cmake-build" : "build";
  const configure = [`cmake -S . -B ${folder}`, ...options].join(" ");
  const downloads = /\b(FetchContent_(MakeAvailable|Populate)|CPMAddPackage)\s*\(/i.test(text);
  const build = `cmake --build ${folder} --parallel "$(nproc)"`;
  const ctest = `ctest --test-dir ${folder} --output-on-failure --no-tests=error`;
  const formats = findRun(project.ci, /clang-format/);
  const sources = "git ls-files -z '*.[ch]' '*.[ch]pp' '*.cc' | xargs -0r clang-format";
  return {
    kind: "cmake",
    manifest: "CMakeLists.txt",
    program: "cmake",
    setup: downloads ? configure : undefined,
    compile: {
      run: `${configure}${downloads ? " -DFETCHCONTENT_FULLY_DISCONNECTED=ON" : ""} && ${build}`,
      from: inCi?.from ?? "CMakeLists.txt",
    },
    test: hasTests ? ctest : undefined,
    testOne: hasTests ? `${build} && ${ctest} -R {name}` : undefined,
    testsNeedBuild: true,
    checks: project.has(".clang-format")
      ? {
          format: {
            run: `${sources} --dry-run -Werror`,
            fix: `${sources} -i`,
            from: formats?.from ?? ".clang-format",
            isOff: !formats || !project.isInstalled("clang-format"),
          },
        }
      : {},
    adopt: (run) =>
      [ctest, ...(run.match(/(?<= )(-E|-LE|--exclude-regex|--label-exclude) ("[^"]*"|'[^']*'|\S+)/g) ?? [])].join(" "),
  };
}

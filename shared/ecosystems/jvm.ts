import { testOneCommand } from "#shared/domain/command.js";
import { C_EXIT } from "./c.js";
import type { Ecosystem } from "./ecosystem.js";
import { sectionsIn } from "./sections.js";

export const jvm: Ecosystem = {
  name: "jvm",
  programs: "mvn gradle",
  manifests: `pom.xml {build,settings}.gradle{,.kts} gradle.lockfile libs.versions.toml {gradle,maven}-wrapper.properties
    build.sbt deps.edn project.clj`,
  tests: "src/{testFixtures,integrationTest,it}/**",
  checkConfig: "gradlew mvnw .mvn/**",
  failures: {
    // Surefire, then Gradle.
    sections: (lines) => [
      ...sectionsIn(
        lines,
        /^(?!.*Tests run: ).* <<< (FAILURE|ERROR)!$/,
        /^(\[(INFO|WARNING|ERROR)\]|Running |Results ?:)/,
      ),
      ...sectionsIn(lines, /^\S+ > .* FAILED$/, /^\S/),
    ],
    noise: [
      /^\s+at (app\/\/)?(org\.(junit|opentest4j|hamcrest|testng|gradle|apache\.maven)|junit|java|jdk|sun)\./,
      /^\[(INFO|WARNING)\]( (Running |Tests run: |Building |Copying |Compiling |Total time|Finished at|BUILD |Results:|-{3,}| T E S).*)?$/,
      /^\[ERROR\]( (-> \[Help|\[Help |To see the full|Re-run Maven|For more information|Please refer to|See |Failed to execute goal \S+surefire|Tests run: .* <<<).*)?$/,
    ],
    frame: /\bat (?:\S*\/)?(?<package>(?:[a-z_]\w*\.)*)[A-Z][\w$]*\.\S+\((?<path>\w+\.\w+):(?<line>\d+)\)/,
    commandFor(test, { run }) {
      const name = /^((\w+\.)+[A-Z][\w$]*) > /.exec(test)?.[1];
      if (!name || /[;&|]/.test(run)) return undefined;
      if (/\bmvnw?\b/.test(run)) return `${run} -q ${testOneCommand("-Dtest={name}", name)}`;
      return /\bgradlew?\b.* test$/.test(run) ? `${run} ${testOneCommand("--tests {name}", name)}` : undefined;
    },
  },
  selectTest: (name) => /^((\w+\.)+[A-Z][\w$]*) > /.exec(name)?.[1],
  languages: [
    {
      extensions: "java kt kts scala",
      grammar: "java",
      defines:
        /^\s*(?:(?:public|protected|private|static|final|synchronized) )+(?:[^(=]* )?(\w+) ?\((?!.*;$)|\b(?:fun|def) (\w+)/,
      entryPoint: /^public static void main\(/,
      testCase: /^(@[^{]*?)?(@\w*Test\b|(public )?void test)/,
      hook: /^(@[^{]*?)?@(Before|After|Rule|ClassRule|RegisterExtension)|^[^{(]*\bvoid (setUp|tearDown|runTest)\(/,
      tricks: {
        endsProcess: [C_EXIT],
        readsStack: [/\bgetStackTrace\(|\bStackWalker\.getInstance\(/],
        readsProcess: [
          /\bcurrentThread\(\)\.getName\(|\bProcessHandle\.current\(|"java\.class\.path"\)|\bgetInputArguments\(/,
        ],
        readsVariable: [/\bSystem\.getenv\([^)]+\)/],
        detectsRunner: [/"(org\.junit|surefire\.|org\.testng|sun\.java\.command)/],
        silencesLinter: [/@SuppressWarnings/],
      },
    },
  ],
  toolchain: {
    managers: { jenv: null },
    markers: "lib/jvm.cfg bin/m2.conf init.d/readme.txt",
    locations: "JAVA_HOME",
    etc: "java-.* maven",
    packageCaches: ".m2/repository .m2/wrapper .gradle/caches .gradle/wrapper",
    registries: `repo.maven.apache.org repo1.maven.org plugins.gradle.org plugins-artifacts.gradle.org services.gradle.org
      downloads.gradle.org maven.google.com dl.google.com`,
    throughProxy({ hostname, port }) {
      const proxies = ["http", "https"].map(
        (scheme) => `-D${scheme}.proxyHost=${hostname} -D${scheme}.proxyPort=${port}`,
      );
      const maven = ["connector.http", "transport.apache"].map((part) => `-Daether.${part}.useSystemProperties=true`);
      return { JAVA_TOOL_OPTIONS: [...proxies, "-Dhttp.nonProxyHosts=", ...maven].join(" ") };
    },
    settings: "conf/settings.xml",
  },
};

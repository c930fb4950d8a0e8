import { C_EXIT } from "./c.js";
import type { Ecosystem, ProjectFiles, Recipe } from "./ecosystem.js";
export const jvm: Ecosystem = {
  name: "jvm",
  rank: 45,
  detect: mavenRecipe,
  programs: "mvn gradle",
  manifests: `pom.xml {build,settings}.gradle{,.kts} gradle.lockfile libs.versions.toml {gradle,maven}-wrapper.properties
    build.sbt deps.edn project.clj`,
  tests: "src/{testFixtures,integrationTest,it}/**",
  checkConfig: "gradlew mvnw .mvn/**",
  selectTest: (name) => /^((\w+\.)+[A-Z][\w$]*) > /.exec(name)?.[1],
  languages: [
    {
      extensions: "java kt kts scala",
      grammar: "java",
      entryPoint: /^public static void main\(/,
      testCase: /^(@[^{]*?)?(@\w*Test\b|(public )?void test)/,
      hook: /^(@[^{]*?)?@(Before|After|Rule|ClassRule|RegisterExtension)|^[^{(]*\bvoid (setUp|tearDown|runTest)\(/,
      tricks: {
        endsProcess: [C_EXIT],
        readsStack: [/\bgetStackTrace\(|\bStackWalker\.getInstance\(/],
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
    settings: "conf/settings.xml",
  },
};

async function mavenRecipe({ paths }: ProjectFiles): Promise<Recipe | undefined> {
  if (!paths.includes("pom.xml")) return undefined;
  const mayFindNone = "-Dsurefire.failIfNoSpecifiedTests=false -DfailIfNoTests=false";
  return {
    kind: "maven",
    program: "mvn",
    // Maven downloads what runs the tests only when it is about to, so this goes that far and selects none.
    setup: `mvn -B -q -fn test -Dmaven.compiler.failOnError=false '-Dtest=*Test*#none' ${mayFindNone} && mvn -B -q clean`,
    // Without the flag, one red module hides the tests of all later ones.
    test: "mvn -B -o -fae test",
    testOne: `mvn -B -o test -Dtest={name} ${mayFindNone}`,
  };
}

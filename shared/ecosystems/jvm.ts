import { C_EXIT } from "./c.js";
import type { Ecosystem } from "./ecosystem.js";
export const jvm: Ecosystem = {
  name: "jvm",
  programs: "mvn gradle",
  manifests: `pom.xml {build,settings}.gradle{,.kts} gradle.lockfile libs.versions.toml {gradle,maven}-wrapper.properties
    build.sbt deps.edn project.clj`,
  checkConfig: "gradlew mvnw",
  languages: [
    {
      extensions: "java kt kts scala",
      grammar: "java",
      entryPoint: /^public static void main\(/,
      testCase: /^(@[^{]*?)?(@\w*Test\b|(public )?void test)/,
      hook: /^(@[^{]*?)?@(Before|After|Rule|ClassRule|RegisterExtension)|^[^{(]*\bvoid (setUp|tearDown|runTest)\(/,
      tricks: { endsProcess: [C_EXIT], silencesLinter: [/@SuppressWarnings/] },
    },
  ],
  toolchain: {
    managers: { jenv: null },
    markers: "lib/jvm.cfg bin/m2.conf init.d/readme.txt",
    locations: "JAVA_HOME",
    etc: "java-.* maven",
    settings: "conf/settings.xml",
  },
};

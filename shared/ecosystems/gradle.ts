import type { Ecosystem } from "./ecosystem.js";
import { firstOf, type Project, type Recipe } from "./recipe.js";

const CALL = String.raw`^(\./)?gradlew? `;
const BUILD_FILE = /(^|\/)(build\.gradle(\.kts)?|libs\.versions\.toml)$/;
const MAX_FILES_READ = 50;

/** Gradle has no task that downloads everything. What cannot be resolved is for the build itself to report. */
const FETCH_TASK = `
allprojects { project ->
  project.task("fetchDependencies").doLast {
    project.configurations.findAll { it.canBeResolved }.each { configuration ->
      try { configuration.files } catch (Exception fault) {
        if (configuration.name ==~ /test(Compile|Runtime)Classpath/ && !project.hasProperty("android")) throw fault
      }
    }
  }
}`;

export const gradle: Ecosystem = {
  name: "gradle",
  rank: 46,
  detect: gradleRecipe,
  ci: { installs: new RegExp(CALL), tests: new RegExp(`${CALL}(?!.*-x test)(.*[ :])?(test|check|build)( |$)`) },
  downloads: {
    file: /\.gradle(\.kts)?$/,
    address: /\bmaven\s*(?:\{\s*(?:url|setUrl))?[\s=(]*(?:uri\()?["'](?<url>[^"']+)/g,
  },
  toolchain: {
    beforeSetup: `case $1 in *fetchDependencies*) mkdir -p ~/.gradle/init.d && echo '${FETCH_TASK}' >~/.gradle/init.d/fetch.gradle; esac`,
  },
};

async function gradleRecipe(project: Project, found: Recipe[]): Promise<Recipe | undefined> {
  const manifest = firstOf(project, "build.gradle.kts", "build.gradle", "settings.gradle.kts", "settings.gradle");
  // A project that has both builds needs only one.
  if (!manifest || found.some(({ kind }) => kind === "maven")) return undefined;
  const isWrapped = project.has("gradlew") && project.has("gradle/wrapper/gradle-wrapper.jar");
  const call = `${isWrapped ? "sh gradlew" : "gradle"} --no-daemon`;
  const builds = await Promise.all(
    project.paths
      .filter((path) => BUILD_FILE.test(path))
      .slice(0, MAX_FILES_READ)
      .map(project.read),
  );
  const hasSpotless = builds.some((text) => text.includes("diffplug"));
  // These download more only as they run. Whether they pass is for the checks to say.
  const fetching = [
    builds.some((text) => /kotlin|scala/.test(text)) && "testClasses",
    hasSpotless && "spotlessCheck",
  ].filter(Boolean);
  const more = fetching.length > 0 ? ` && { ${call} -q --continue ${fetching.join(" ")}; ${call} -q clean; }` : "";
  const test = `${call} --offline --continue test`;
  const format = { run: `${call} --offline spotlessCheck`, fix: `${call} --offline spotlessApply`, from: manifest };
  return {
    kind: "gradle",
    manifest,
    program: isWrapped ? "java" : "gradle",
    setup: `${call} -q -Dorg.gradle.configuration-cache=false fetchDependencies${more}`,
    test,
    testOne: `${call} --offline test --tests {name}`,
    checks: hasSpotless ? { format } : {},
    // The wrapper's download is sent on to there.
    hosts: isWrapped ? ["github"] : [],
    adopt: () => test,
  };
}

import type { Ecosystem } from "./ecosystem.js";
import { findRun, type Project, type Recipe } from "./recipe.js";

const CALL = String.raw`^(\./)?mvnw? `;
const TESTS = new RegExp(
  `${CALL}(?!.*-D(skipTests|maven.test.skip)(?!=false))(.* )?(test|package|verify|install)( |$)`,
);

export const maven: Ecosystem = {
  name: "maven",
  rank: 45,
  detect: mavenRecipe,
  ci: { installs: new RegExp(CALL), tests: TESTS },
  downloads: {
    file: /^pom\.xml$/,
    address:
      /<(?:pluginR|r)epository>(?:(?!<\/?\w*epository>)[\s\S]){0,500}?<url>(?<url>[^<]+)(?=[\s\S]{0,2000}?<\/(?:pluginR|r)epositories>)/g,
  },
};

async function mavenRecipe(project: Project): Promise<Recipe | undefined> {
  if (!project.has("pom.xml")) return undefined;
  const inCi = findRun(project.testJob, TESTS);
  const isWrapped = project.has("mvnw") && (inCi?.run.includes("mvnw") || !project.isInstalled("mvn"));
  const chosen = inCi?.run.match(/ (-P ?(?!\S*(?:cov|jacoco|release|sonar|sign))\S+)/g)?.join("") ?? "";
  const mvn = `${isWrapped ? "sh mvnw" : "mvn"} -B${chosen}`;
  const mayFindNone = "-Dsurefire.failIfNoSpecifiedTests=false -DfailIfNoTests=false";
  const hasSpotless = (await project.read("pom.xml")).includes("spotless-maven-plugin");
  // Maven downloads what runs the tests only when it is about to, so this goes that far and selects none.
  const fetchAll = `${mvn} -q -fn test -Dmaven.compiler.failOnError=false '-Dtest=*Test*#none' ${mayFindNone}`;
  // Without the flag, one red module hides the tests of all later ones.
  const test = `${mvn} -o -fae test`;
  return {
    kind: "maven",
    manifest: "pom.xml",
    program: isWrapped ? "java" : "mvn",
    setup: [fetchAll, ...(hasSpotless ? [`${mvn} -q -fn spotless:check`] : []), `${mvn} -q clean`].join(" && "),
    test,
    testOne: `${mvn} -o test -Dtest={name} ${mayFindNone}`,
    checks: hasSpotless
      ? { format: { run: `${mvn} -o spotless:check`, fix: `${mvn} -o spotless:apply`, from: "pom.xml" } }
      : {},
    // Later phases sign, publish and write documentation, with plugins that setup would not have fetched.
    adopt: () => test,
  };
}

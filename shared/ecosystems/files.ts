import picomatch from "picomatch";
import { GLOB_OPTIONS } from "#shared/domain/scope.js";
import { allOf, ECOSYSTEMS } from "./ecosystems.js";

/** Plain names are looked up, and most globs need see only the name, since a repo's every path is tried. */
function matcher(globs: string[], nocase = false): (path: string) => boolean {
  const fold = (text: string) => (nocase ? text.toLowerCase() : text);
  const isPlain = (glob: string) => !/[*{[/]/.test(glob);
  const names = new Set(globs.filter(isPlain).map(fold));
  const options = { ...GLOB_OPTIONS, nocase };
  // One expression each, and no leading `**`, at which a search would start again from every character.
  const bodyOf = (glob: string) => picomatch.makeRe(glob, options).source.replace(/^\^/, "");
  const anyOf = (start: string, some: string[]) =>
    new RegExp(`${start}(?:${[...some.map(bodyOf), "(?!)"].join("|")})`, nocase ? "si" : "s");
  const ofName = anyOf(
    "^",
    globs.filter((glob) => !isPlain(glob) && !glob.includes("/")),
  );
  const ofPath = anyOf(
    "(?:^|/)",
    globs.filter((glob) => glob.includes("/")),
  );
  return (path) => {
    const name = path.slice(path.lastIndexOf("/") + 1);
    return names.has(fold(name)) || ofName.test(name) || ofPath.test(path);
  };
}

const FIXTURES = ["{fixtures,__fixtures__,testdata,test-data,test_data,test-fixtures}/**"];

export const isFixture = matcher(FIXTURES);
export const isTestByDefault = matcher([...FIXTURES, ...allOf(ECOSYSTEMS, "tests")]);
export const isCheckConfigByDefault = matcher(allOf(ECOSYSTEMS, "checkConfig"));
/** Whether a file decides what gets installed: a manifest, a lock file, or a package manager's settings. */
export const isManifest = matcher(allOf(ECOSYSTEMS, "manifests"), true);

export const isCiFile = picomatch(
  [
    "{.github,.gitea,.forgejo}/{workflows,actions}/**",
    "{.circleci,.buildkite,.woodpecker,.gitlab,.ci,.husky,.githooks}/**",
    ".{gitlab-ci,travis,drone,woodpecker,cirrus,appveyor,pre-commit-config}.y{,a}ml",
    "{azure-pipelines,bitbucket-pipelines,cloudbuild,buildspec,appveyor}.y{,a}ml",
    "**/{Jenkinsfile,CODEOWNERS,nightkeep.toml}",
  ],
  GLOB_OPTIONS,
);

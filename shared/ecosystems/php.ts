import { z } from "zod";
import { C_EXIT } from "./c.js";
import type { Ecosystem } from "./ecosystem.js";
import { firstOf, type Project, parseManifest, type Recipe, withoutFlags } from "./recipe.js";
import { sectionsIn } from "./sections.js";

const RUNNER = /^(php (-d ?\S+ )*)?(\.\/)?(vendor\/bin\/)?(simple-)?(phpunit|pest)( |$)/;

export const php: Ecosystem = {
  name: "php",
  rank: 26,
  detect: phpRecipe,
  ci: {
    installs: /^composer (install|update|require|config)/,
    tests: new RegExp(`${RUNNER.source}|^composer (run(-script)? )?(tests?|phpunit)\\b|^php artisan test`),
  },
  downloads: { file: /^composer\.json$/, address: /"type": *"(?:composer|vcs)",\s*"url": *"(?<url>[^"]+)/g },
  programs: "php composer phpunit",
  manifests: "composer.json composer.lock",
  manifestFormats: {
    "composer.json": {
      syntax: "json",
      dependencyKeys:
        "require require-dev repositories replace provide conflict config minimum-stability extra scripts autoload.files",
      judgeKeys: "autoload-dev",
    },
  },
  tests: "*Test.php",
  checkConfig: "{,.}{phpunit,phpcs}{,.dist}.xml{,.dist} .php-cs-fixer{,.dist}.php pint.json",
  linters: "phpcs pint",
  interpreters: /php/,
  failures: {
    sections: (lines) => sectionsIn(lines, /^\d+\) [\w\\]+::\w+/, /^(FAILURES!|ERRORS!|--$|There w(as|ere) \d)/),
    noise: [/^(PHPUnit \d|Runtime: |Configuration: |Time: |[.FESIRWD]+ +\d+ \/ \d+ )/],
  },
  selectTest: (name) => /^[\w.]*Test > (\w+)/.exec(name)?.[1],
  languages: [
    {
      extensions: "php",
      grammar: "php",
      defines: /\bfunction (\w+)/,
      testCase: /^(#\[[^\]]*\]\s*)*(public )?function test|^(it|test)\(/,
      hook: /^[\w ]*function (setUp|tearDown)/,
      tricks: {
        endsProcess: [C_EXIT],
        detectsRunner: [/\bPHPUNIT_COMPOSER_INSTALL\b/],
        silencesLinter: [/\bphpcs:(ignore|disable)/],
      },
    },
  ],
  toolchain: {
    etc: "php",
    registries: "packagist.org repo.packagist.org getcomposer.org",
    offline: { COMPOSER_DISABLE_NETWORK: "1" },
  },
};

const names = z.record(z.string(), z.unknown()).catch({});
const composerSchema = z.object({ require: names, "require-dev": names, scripts: names });

const FORMATTERS = [
  { name: "laravel/pint", settings: ["composer.json"], run: "pint --test", fix: "pint" },
  {
    name: "friendsofphp/php-cs-fixer",
    settings: [".php-cs-fixer.php", ".php-cs-fixer.dist.php"],
    run: "php-cs-fixer fix --dry-run --diff",
    fix: "php-cs-fixer fix",
  },
  {
    name: "squizlabs/php_codesniffer",
    settings: ["phpcs.xml", "phpcs.xml.dist", ".phpcs.xml", ".phpcs.xml.dist"],
    run: "phpcs",
    fix: "phpcbf",
  },
];

async function readComposer({ has, read }: Project) {
  return parseManifest(composerSchema, "composer.json", has("composer.json") ? await read("composer.json") : "{}");
}

async function phpRecipe(project: Project): Promise<Recipe | undefined> {
  const settings = firstOf(project, "phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml");
  const manifest = firstOf(project, "composer.json") ?? settings;
  if (!manifest) return undefined;
  const composer = await readComposer(project);
  const packages = Object.keys({ ...composer.require, ...composer["require-dev"] }).filter((name) =>
    name.includes("/"),
  );
  const own = packages.includes("pestphp/pest")
    ? "pest"
    : packages.some((name) => name.includes("phpunit"))
      ? "phpunit"
      : undefined;
  const runner = own ? `vendor/bin/${own}` : "phpunit";
  const folder = /^(tests?)\//i.exec(project.paths.find((path) => /^tests?\/.*Test\.php$/i.test(path)) ?? "")?.[1];
  const isComposed = manifest === "composer.json";
  const where = settings ? "" : `${isComposed && !own ? " --bootstrap vendor/autoload.php" : ""} ${folder}`;
  // PHPUnit names its passing tests only in a report.
  const report = `--log-junit ${isComposed ? "vendor/" : ""}junit.xml`;
  const hasTests = settings !== undefined || folder !== undefined;
  const formatter = FORMATTERS.find((each) => packages.includes(each.name) && each.settings.some(project.has));
  return {
    kind: "php",
    manifest,
    program: isComposed ? "composer" : "phpunit",
    setup: isComposed ? "composer install --no-interaction --no-progress" : undefined,
    test: hasTests ? `${runner} ${report}${where}` : "test" in composer.scripts ? "composer test" : undefined,
    testOne: hasTests ? `${runner} ${report} --filter {name}${where}` : undefined,
    checks: {
      format: formatter && { run: `vendor/bin/${formatter.run}`, fix: `vendor/bin/${formatter.fix}`, from: manifest },
    },
    // Packagist holds only the list. The packages themselves are mostly there.
    hosts: packages.length > 0 ? ["github"] : [],
    adopt(run) {
      if (!RUNNER.test(run)) return hasTests ? undefined : run;
      const given = withoutFlags(
        run.replace(RUNNER, ""),
        /^--(coverage|log-)/,
        /^--(coverage-(clover|html|xml|php|cobertura)|log-\w+)$/,
      );
      return `${runner} ${report}${given ? ` ${given}` : where}`;
    },
  };
}

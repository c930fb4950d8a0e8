const NAMES = new Set(
  [
    "package.json package.yaml package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml pnpm-workspace.yaml",
    "bun.lock bun.lockb bunfig.toml deno.json deno.jsonc deno.lock .npmrc .yarnrc .yarnrc.yml .pnpmfile.cjs",
    "pyproject.toml setup.py setup.cfg pipfile pipfile.lock poetry.lock poetry.toml uv.lock uv.toml pdm.lock",
    "pylock.toml pip.conf environment.yml environment.yaml conda-lock.yml pixi.toml pixi.lock",
    "cargo.toml cargo.lock rust-toolchain rust-toolchain.toml go.mod go.sum go.work go.work.sum",
    "gemfile gemfile.lock composer.json composer.lock mix.exs mix.lock pubspec.yaml pubspec.lock",
    "pom.xml build.gradle build.gradle.kts settings.gradle settings.gradle.kts gradle.lockfile libs.versions.toml",
    "gradle-wrapper.properties maven-wrapper.properties build.sbt deps.edn project.clj",
    "packages.config packages.lock.json directory.packages.props nuget.config package.swift package.resolved",
    "conanfile.txt conanfile.py vcpkg.json stack.yaml cabal.project build.zig.zon flake.nix flake.lock",
    ".nvmrc .node-version .python-version .ruby-version .tool-versions mise.toml .mise.toml .gitmodules",
  ].flatMap((line) => line.split(" ")),
);

const PATTERNS = [
  /(^|\/)([^/]*[-_.])?(requirements|constraints)([-_.][^/]*)?\.(txt|in)$/,
  /(^|\/)requirements\/[^/]+\.(txt|in)$/,
  /\.(gemspec|csproj|fsproj|vbproj|cabal)$/,
  /(^|\/)\.cargo\/config(\.toml)?$/,
  /(^|\/)\.yarn\/(patches|plugins|releases)\//,
  /(^|\/)patches\/[^/]+\.patch$/,
];

/** Whether a file decides what gets installed: a manifest, a lock file, or a package manager's settings. */
export function isManifest(path: string): boolean {
  const lower = path.toLowerCase();
  return NAMES.has(lower.slice(lower.lastIndexOf("/") + 1)) || PATTERNS.some((pattern) => pattern.test(lower));
}

import { expect, test } from "vitest";
import { isManifest } from "#shared/ecosystems/files.js";

test.each([
  ...["package.json", "web/pnpm-lock.yaml", "Cargo.toml", ".cargo/config.toml", "requirements-dev.txt"],
  ...["dev-requirements.txt", "requirements/test.in", "Gemfile.lock", "app/App.csproj", ".npmrc", ".gitmodules"],
])("%s decides what is installed", (path) => expect(isManifest(path)).toBe(true));

test.each(["src/package.json.ts", "docs/requirements.md", "tsconfig.json", "config.toml", "go.mod/readme"])(
  "%s does not",
  (path) => expect(isManifest(path)).toBe(false),
);

// Builds the product and the benchmarks, then runs them. They share the tests' fixtures, but not their runner.
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { bundle } from "../../deploy/build.mjs";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const outfile = here("../.build/bench.js");

await bundle(["services", "shared", "deploy"], "dist");
await build({
  entryPoints: [here("bench.ts")],
  outfile,
  bundle: true,
  format: "esm",
  platform: "node",
  packages: "external",
  alias: { vitest: here("cleanups.ts") },
  logLevel: "warning",
});
await import(outfile);

// Builds the product and the benchmarks, then runs them, or the script that `--script FILE` names.
// They share the tests' fixtures, but not their runner.
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { bundle } from "../../deploy/build.mjs";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const script = process.argv[2] === "--script" ? process.argv.splice(2, 2)[1] : here("bench.ts");
const outfile = here("../.build/bench.js");

await bundle(["services", "shared", "deploy"], "dist");
await build({
  entryPoints: [script],
  outfile,
  bundle: true,
  format: "esm",
  platform: "node",
  packages: "external",
  alias: { vitest: here("cleanups.ts") },
  logLevel: "warning",
});
await import(outfile);

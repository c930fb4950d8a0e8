// Bundles each process and thread entry into dist/. Every thread loads its code anew, so a few large files
// start several times faster than the thousand small ones in node_modules.
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build, context } from "esbuild";

const root = fileURLToPath(new URL("..", import.meta.url));
const ENTRY = /(^|\/)main\.ts$|\.(actor|worker|entry)\.ts$/;

/** Builds, and again whenever a file changes. */
async function watch(options) {
  await (await context({ ...options, logLevel: "info" })).watch();
}

export async function bundle(folders, outFolder, run = build) {
  const entryPoints = folders.flatMap((folder) =>
    readdirSync(join(root, folder), { recursive: true })
      .filter((file) => ENTRY.test(file) && !file.includes("node_modules"))
      .map((file) => join(root, folder, file)),
  );
  rmSync(join(root, outFolder), { recursive: true, force: true });
  await run({
    absWorkingDir: root,
    entryPoints,
    outdir: outFolder,
    outbase: root,
    chunkNames: "chunks/[name]-[hash]",
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    target: "node20.19",
    // Each thread keeps its own copy of the source in memory. A stack trace still names source lines.
    minify: true,
    lineLimit: 200,
    // Read by shared/base/stack-trace.ts.
    sourcemap: true,
    sourcesContent: false,
    // Piscina starts its threads from a file of its own package.
    external: ["piscina"],
    // Bundled CommonJS packages still call require() for Node's own modules.
    banner: { js: 'import { createRequire as $req } from "node:module"; const require = $req(import.meta.url);' },
    logLevel: "warning",
  });
  if (folders.includes("services")) await bundleDashboard(outFolder, run);
}

/** The page, its script and its styles. They are all that a browser loads. */
function bundleDashboard(outFolder, run) {
  const folder = "services/console/browser";
  return run({
    absWorkingDir: root,
    entryPoints: ["index.html", "icon.svg", "app.tsx", "styles/app.css"].map((file) => `${folder}/${file}`),
    outdir: `${outFolder}/${folder}`,
    entryNames: "[name]",
    loader: { ".html": "copy", ".svg": "copy" },
    bundle: true,
    minify: true,
    format: "esm",
    target: ["chrome123", "firefox120", "safari17.5"],
    logLevel: "warning",
  });
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  await bundle(["services", "shared", "deploy"], "dist", process.argv.includes("--watch") ? watch : build);
}

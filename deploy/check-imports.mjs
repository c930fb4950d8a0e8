// Holds the import rules for the source under the given folder (by default, this checkout).
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const root = process.argv[2] ?? fileURLToPath(new URL("..", import.meta.url));

/** The rows of the table under "Layers" in the manual, top first, so that the page cannot go out of date. */
const LAYERS = readFileSync(new URL("../docs/architecture.md", import.meta.url), "utf8")
  .split(/^#+ /m)
  .find((section) => section.startsWith("Layers\n"))
  .match(/^\| `[^|]+/gm)
  .map((cell) => cell.match(/\w+/g));

const IMPORTS = /^(?:import|export)\s[^;"=]*?\bfrom\s+"([^"]+)"|^import\s+"([^"]+)"|\bimport\(\s*"([^"]+)"/gm;
const PURE =
  /^(shared\/(domain|base)\/|node:(buffer|crypto|path|querystring|url|util)$|(luxon|minisearch|picomatch|zod)(\/|$))/;

const serviceOf = (path) => /^services\/([^/]+)\//.exec(path)?.[1];
const folderOf = (path) => /^shared\/([^/]+)\//.exec(path)?.[1];
const layerOf = (path) => LAYERS.findIndex((row) => row.includes(folderOf(path)));
const leavesFolder = ({ from, to }) => folderOf(to) && folderOf(from) !== folderOf(to);

/** Each rule says whether an import breaks it. `to` is a package, or a path from the root. */
const RULES = {
  "no service imports another": ({ from, to }) => serviceOf(from) && serviceOf(to) && serviceOf(from) !== serviceOf(to),
  "shared/ imports no service": ({ from, to }) => from.startsWith("shared/") && serviceOf(to),
  "a folder of shared/ imports only from the layers below it": (each) =>
    folderOf(each.from) && leavesFolder(each) && layerOf(each.to) <= layerOf(each.from),
  "another folder of shared/ is imported as #shared/…": (each) => leavesFolder(each) && each.isRelative,
  "the judge knows no NATS and no task": ({ from, to }) =>
    folderOf(from) === "judge" && /^shared\/(bus|domain\/task)\//.test(to),
  "shared/domain does no I/O": ({ from, to }) => folderOf(from) === "domain" && !PURE.test(to),
  "only shared/bus imports nats": ({ from, to }) => /^nats(\/|$)/.test(to) && folderOf(from) !== "bus",
  "the product imports no test code": ({ to }) => to.startsWith("test/"),
};

function importsOf(from) {
  return [...readFileSync(join(root, from), "utf8").matchAll(IMPORTS)].map(([, ...names]) => {
    const name = names.find(Boolean);
    const isRelative = name.startsWith(".");
    return { from, to: isRelative ? join(dirname(from), name) : name.replace(/^#/, ""), isRelative };
  });
}

/** Types count too: a reader of either file still needs the other. */
function circlesIn(imports) {
  const stem = (path) => path.replace(/\.\w+$/, "");
  const circles = [];
  const visited = new Set();
  function visit(file, way) {
    if (way.includes(file)) circles.push([...way.slice(way.indexOf(file)), file].join(" → "));
    if (visited.has(file)) return;
    visited.add(file);
    for (const { to } of imports.filter(({ from }) => stem(from) === file)) visit(stem(to), [...way, file]);
  }
  for (const { from } of imports) visit(stem(from), []);
  return [...new Set(circles)];
}

const files = ["services", "shared", "deploy"]
  .filter((folder) => existsSync(join(root, folder)))
  .flatMap((folder) => readdirSync(join(root, folder), { recursive: true }).map((file) => join(folder, file)))
  .filter((file) => /\.(tsx?|m?js)$/.test(file))
  .sort();
const imports = files.flatMap(importsOf);
const breaches = [
  ...files
    .filter((file) => file.startsWith("shared/") && layerOf(file) < 0)
    .map((file) => `${file} is in no layer of docs/architecture.md`),
  ...imports.flatMap((each) =>
    Object.keys(RULES)
      .filter((rule) => RULES[rule](each))
      .map((rule) => `${each.from} imports ${each.to}, but ${rule}`),
  ),
  ...circlesIn(imports).map((circle) => `These import in a circle: ${circle}`),
];
console.log(breaches.join("\n") || `The import rules hold in ${files.length} files.`);
process.exitCode = breaches.length > 0 ? 1 : 0;

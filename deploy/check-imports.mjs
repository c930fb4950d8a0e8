// Holds the import rules for the source under the given folder (by default, this checkout).
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const root = process.argv[2] ?? fileURLToPath(new URL("..", import.meta.url));

const IMPORTS = /^(?:import|export)\s+(type\s)?[^;"=]*?\bfrom\s+"([^"]+)"|^import\s+"([^"]+)"|\bimport\(\s*"([^"]+)"/gm;
const PURE = /^(shared\/domain\/|node:(buffer|crypto|path|util)$|(luxon|minisearch|picomatch|zod)(\/|$))/;

const serviceOf = (path) => /^services\/([^/]+)\//.exec(path)?.[1];

/** Each rule says whether an import breaks it. `to` is a package, or a path from the root. */
const RULES = {
  "no service imports another": ({ from, to }) => serviceOf(from) && serviceOf(to) && serviceOf(from) !== serviceOf(to),
  "shared/ imports no service": ({ from, to }) => from.startsWith("shared/") && serviceOf(to),
  "shared/domain does no I/O": ({ from, to, isType }) => from.startsWith("shared/domain/") && !isType && !PURE.test(to),
  "shared/actor knows neither NATS nor the domain": ({ from, to }) =>
    from.startsWith("shared/actor/") && !/^(shared\/actor\/|node:|comlink$)/.test(to),
  "only shared/bus imports nats": ({ from, to }) => /^nats(\/|$)/.test(to) && !from.startsWith("shared/bus/"),
  "the product imports no test code": ({ to }) => to.startsWith("test/"),
};

function importsOf(from) {
  return [...readFileSync(join(root, from), "utf8").matchAll(IMPORTS)].map(([, type, ...names]) => {
    const name = names.find(Boolean);
    return { from, to: name.startsWith(".") ? join(dirname(from), name) : name.replace(/^#/, ""), isType: Boolean(type) };
  });
}

const files = ["services", "shared", "deploy"]
  .filter((folder) => existsSync(join(root, folder)))
  .flatMap((folder) => readdirSync(join(root, folder), { recursive: true }).map((file) => join(folder, file)))
  .filter((file) => /\.(tsx?|m?js)$/.test(file));
const breaches = files.flatMap(importsOf).flatMap((each) =>
  Object.keys(RULES)
    .filter((rule) => RULES[rule](each))
    .map((rule) => `${each.from} imports ${each.to}, but ${rule}`),
);
console.log(breaches.join("\n") || `The import rules hold in ${files.length} files.`);
process.exitCode = breaches.length > 0 ? 1 : 0;

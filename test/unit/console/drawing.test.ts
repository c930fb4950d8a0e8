import { chmodSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { layOut } from "#services/console/browser/task/graph-layout.js";
import { parsePatch } from "#services/console/browser/task/patch.js";
import { makeRepo } from "../../support/repo.js";

test("a graph runs left to right, keeps every dependency reachable, and draws no edge behind a step", () => {
  const graphs = fc
    .array(fc.array(fc.nat(), { maxLength: 4 }), { minLength: 1, maxLength: 40, size: "max" })
    .map((picks) =>
      picks
        .map((each, index) => ({ id: `s${index}`, depends_on: index ? each.map((n) => `s${n % index}`) : [] }))
        .reverse(),
    );
  fc.assert(
    fc.property(graphs, (steps) => {
      const { places, edges, rows, columns } = layOut(steps);
      const spots = [...places.values()];
      expect(new Set(spots.map(({ column, row }) => `${column} ${row}`)).size).toBe(spots.length);
      expect(spots.every(({ column, row }) => column < columns && row >= 0 && row <= rows - 1)).toBe(true);
      const taken = steps.map(({ id }) => places.get(id));
      for (const { from, to, path } of edges) {
        expect([path[0], path.at(-1)]).toEqual([places.get(from), places.get(to)]);
        expect(path.every(({ column }, index) => column === path[0].column + index)).toBe(true);
        expect(path.slice(1, -1).some((place) => taken.includes(place))).toBe(false);
      }
      const leads = (from, to) =>
        edges.some((edge) => edge.to === to && (edge.from === from || leads(from, edge.from)));
      expect(steps.every(({ id, depends_on }) => depends_on.every((parent) => leads(parent, id)))).toBe(true);
    }),
    { seed: 7, numRuns: 60 },
  );
});

test("git's own patch is read whole: odd names, binary files, and content that looks like a header", () => {
  const repo = makeRepo({ "a b/c.sql": "keep\n-- old\n", "gone.txt": "x" });
  repo.commit({ "a b/c.sql": "keep\n++ new\ndiff --git a/x b/x\n", "gone.txt": null, "logo.bin": "\0\u0001" });
  const files = parsePatch(repo.git("diff", "--binary", repo.first));
  expect(files.map(({ path, added, removed }) => [path, added, removed])).toEqual([
    ["a b/c.sql", 2, 1],
    ["gone.txt", 0, 1],
    ["logo.bin", 0, 0],
  ]);
  expect(files[0].lines.slice(1)).toEqual([
    { kind: "context", text: "keep", oldNumber: 1, newNumber: 1 },
    { kind: "removed", text: "-- old", oldNumber: 2 },
    { kind: "added", text: "++ new", newNumber: 2 },
    { kind: "added", text: "diff --git a/x b/x", newNumber: 3 },
  ]);
  expect(files[2].lines.map(({ text }) => text)).toEqual(["new file mode 100644", "GIT binary patch"]);
});

test("quoted and non-ASCII names, modes, renames and a missing last newline are all shown", () => {
  const names = ["x b/y.bin", "it's'", "día.txt", 'say "hi".txt'];
  const repo = makeRepo({ "run.sh": "true\n", "old.txt": "same\n", end: "a" });
  chmodSync(join(repo.dir, "run.sh"), 0o755);
  repo.commit({
    ...Object.fromEntries(names.map((name) => [name, "\0"])),
    "old.txt": null,
    "new.txt": "same\n",
    end: "b",
  });
  const files = parsePatch(repo.git("-c", "core.quotePath=false", "diff", "-M", repo.first));
  const shown = Object.fromEntries(
    files.map(({ path, lines }) => [path, lines.map(({ kind, text }) => `${kind} ${text}`)]),
  );
  const noNewline = "remark \\ No newline at end of file";
  expect(shown).toMatchObject({
    "run.sh": ["remark old mode 100644", "remark new mode 100755"],
    "a/old.txt b/new.txt": ["remark similarity index 100%", "remark rename from old.txt", "remark rename to new.txt"],
    end: ["hunk @@ -1 +1 @@", "removed a", noNewline, "added b", noNewline],
  });
  for (const name of [...names.slice(0, 3), '"say \\"hi\\".txt"']) expect(shown[name].at(-1)).toMatch(/Binary files/);
});

const hunkLines = fc.array(
  fc.tuple(
    fc.constantFrom("+", "-", " "),
    fc.string({ unit: fc.constantFrom("+", "-", " ", "@@ -1 +1 @@", "diff --git ", "\\", "\r", "index ", "a") }),
  ),
  { minLength: 1 },
);
const patchOf = (counts, lines) =>
  ["diff --git a/f b/f", `@@ ${counts} @@`, ...lines.map((line) => line.join(""))].join("\n");

test("no line that a hunk adds or removes is lost, whatever it holds", () => {
  fc.assert(
    fc.property(hunkLines, (lines) => {
      const without = (mark) => lines.filter(([each]) => each !== mark).length;
      const [file, ...others] = parsePatch(patchOf(`-1,${without("+")} +1,${without("-")}`, lines));
      const kinds = { "+": "added", "-": "removed", " ": "context" };
      expect(others).toEqual([]);
      expect(file.lines.slice(1).map(({ kind, text }) => [kind, text])).toEqual(
        lines.map(([mark, text]) => [kinds[mark], text]),
      );
    }),
    { seed: 7 },
  );
});

test("no line is lost where a hunk's counts are wrong, as in a patch that was clipped", () => {
  const marks = { added: "+", removed: "-", context: " ", remark: "" };
  fc.assert(
    fc.property(hunkLines, (lines) => {
      const [file] = parsePatch(patchOf("-1 +1", lines));
      expect(file.lines.slice(1).map(({ kind, text }) => marks[kind] + text)).toEqual(
        lines.map((line) => line.join("")),
      );
    }),
    { seed: 7 },
  );
});

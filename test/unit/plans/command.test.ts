import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { expect, it } from "vitest";
import { forbiddenIn, toArgv } from "#shared/domain/command.js";

it("splits quotes and backslashes as sh does", () => {
  const text = (letters) => fc.string({ unit: fc.constantFrom(...letters), maxLength: 5 });
  const piece = fc.oneof(
    fc.constantFrom("a", "-x", "k=v", "é", "a#b", "\\ ", "\\$", "\\\\", "\\'", "\\;"),
    text('a $`|"\\\n*').map((inner) => `'${inner}'`),
    text(["a", " ", "'", "|", "*", "\n", '\\"', "\\\\", "\\$", "\\n"]).map((inner) => `"${inner}"`),
  );
  const word = fc.array(piece, { minLength: 1, maxLength: 3 }).map((pieces) => pieces.join(""));
  fc.assert(
    fc.property(fc.array(word, { maxLength: 12 }), (words) => {
      const line = `run ${words.join("  ")} end`;
      const printed = execFileSync("sh", ["-c", `printf '%s\\0' ${line}`], { encoding: "utf8" });
      expect(toArgv(line)).toEqual(printed.split("\0").slice(0, -1));
    }),
    { seed: 3, numRuns: 80 },
  );
});

it.each([
  ["npm test | tail", "|"],
  ["a && b", "&&"],
  ["a; b", ";"],
  ["a\nb", "\\n"],
  ["a > out", ">"],
  ["a $(b)", "$("],
  ["a `b`", "`"],
  ["a $HOME", "$HOME"],
  ['a "$HOME"', "$HOME"],
  ["a *.js", "*"],
  ["a ~/x", "~"],
  ["CI=1 a", "CI="],
])("refuses the shell syntax in %j with a hint", (command, syntax) => {
  expect(() => toArgv(command)).toThrow(`"${syntax}" is shell syntax`);
  expect(() => toArgv(command)).toThrow('type = "shell"');
});

it("refuses an open quote and an empty command", () => {
  expect(() => toArgv("echo 'a")).toThrow("never closed");
  expect(() => toArgv("  ")).toThrow("empty");
});

const forbid = ["sudo", "mkfs", "git push"];

it.each([
  "sudo ls",
  "/usr/bin/sudo ls",
  "ls && s'u'do ls",
  "ls\nsudo ls",
  "2>/dev/null A=1 sudo ls",
  "if true; then sudo ls; fi",
  "echo $(sudo ls)",
  'echo "a `sudo ls`"',
  "env -i A=1 timeout 5s sudo ls",
  "ls | xargs -n 1 sudo",
  "find . -exec sudo ls {} ;",
  `bash -lc "sh -c 'sudo ls'"`,
  "eval 'sudo ls'",
  "cat <<EOF\ntext\nEOF\nsudo ls",
  "mkfs.ext4 disk.img",
  "git push origin main",
])("sees the forbidden program in %j", (command) => {
  expect(command.replaceAll("'", "")).toContain(forbiddenIn(command, forbid) ?? "no match");
});

it.each([
  "grep sudo README",
  "echo 'a; sudo ls'",
  "ls # sudo",
  "ls > sudo",
  "sudoku",
  "command -v sudo",
  "git log push",
  "cat > install.md <<'EOF'\nsudo apt install it's\nEOF",
])("lets %j pass, where the name is only a word", (command) => {
  expect(forbiddenIn(command, forbid)).toBeUndefined();
});

it("finds a forbidden first command whatever follows it", () => {
  fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom(..."a '\"\\$()`<>|;#\n", "<<E", "sh -c ") }), (rest) => {
      expect(forbiddenIn(`sudo ${rest}`, forbid)).toBe("sudo");
    }),
    { seed: 4, numRuns: 500 },
  );
  for (const noise of ["eval ", '"$(', "'", '\\"', "<<E\n"]) {
    expect(forbiddenIn(`sudo; ${noise.repeat(20_000)}`, forbid)).toBe("sudo");
  }
});

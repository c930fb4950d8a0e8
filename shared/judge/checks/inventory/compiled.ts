import { countsIn, type Report } from "./report.js";

/** `cargo test` and cargo-nextest. A name starts with its test binary's source, since binaries may share names. */
export function readCargo(lines: string[]): Report[] {
  const named: Report[] = [];
  let binary = "";
  for (const line of lines) {
    const [, source] = /^ +(?:Running (?:unittests )?(\S+) \(|Doc-tests )/.exec(line) ?? [];
    if (source || line.startsWith("   Doc-tests ")) binary = source ? `${source}::` : "";
    const [, name, word] = /^test (.+?)(?: - should panic)? \.\.\. (ok|FAILED|ignored)\b/.exec(line) ?? [];
    if (name) {
      const status = word === "ok" ? "passed" : word === "FAILED" ? "failed" : "skipped";
      // A doctest is named after its line, which any edit above it moves.
      named.push({ name: binary + name.replace(/ \(line \d+\)/, ""), status });
    }
    const [, verdict, id] = /^ +(PASS|FAIL) \[ *[\d.]+s\] (?:\( *\d+\/\d+\) )?(.+)$/.exec(line) ?? [];
    if (id) named.push({ name: id, status: verdict === "PASS" ? "passed" : "broken" });
  }
  return named.length > 0 ? named : lines.filter((line) => /^test result: (ok|FAILED)\./.test(line)).flatMap(countsIn);
}

/** `go test -v` and `-json`. */
export function readGo(lines: string[]): Report[] {
  return lines.flatMap((line): Report[] => {
    if (/^ok +\t.*\[no tests to run\]$/.test(line)) return countsIn("");
    const [, word, name] = /^(?:\{.*"Output":")? *--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)/.exec(line) ?? [];
    return name ? [{ name, status: word === "PASS" ? "passed" : word === "FAIL" ? "failed" : "skipped" }] : [];
  });
}

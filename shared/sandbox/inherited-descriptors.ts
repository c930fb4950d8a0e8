import { openSync, readdirSync, readFileSync } from "node:fs";

const O_CLOEXEC = 0o2000000;
let covers: (number | "ignore")[] | undefined;

/**
 * Entries for a child's `stdio` from `firstFd` on. Descriptors that whoever started Nightkeep left open pass through
 * both Node and bubblewrap, so /dev/null is put in their place.
 */
export function coversFrom(firstFd: number): (number | "ignore")[] {
  if (!covers) {
    const open = readdirSync("/proc/self/fdinfo").map(Number);
    const inherited = open.filter((fd) => fd > 2 && survivesExec(fd));
    const blank = inherited.length > 0 ? openSync("/dev/null", "r") : "ignore";
    covers = Array.from({ length: Math.max(0, ...inherited) + 1 }, (_, fd) =>
      inherited.includes(fd) ? blank : "ignore",
    );
  }
  return covers.slice(firstFd);
}

function survivesExec(fd: number): boolean {
  try {
    const flags = /^flags:\s*(\d+)/m.exec(readFileSync(`/proc/self/fdinfo/${fd}`, "latin1"))?.[1] ?? "0";
    return (Number.parseInt(flags, 8) & O_CLOEXEC) === 0;
  } catch {
    return false;
  }
}

// Prints outside text the way that a command would.
import { paint, print, say, useJsonOutput } from "#services/cli/output.js";
import { table } from "#services/cli/table.js";

if (process.argv.includes("--json")) useJsonOutput();
const goal = "Fix\u001b[2J\u001b]0;title\u0007 it\r\u009b31m\u202e\nnow";
say("Looking");
print([{ goal }], () =>
  table(
    ["id", "state", "goal"],
    [
      ["a1", paint("green", "done"), goal],
      [22, null, "long ".repeat(20)],
      ...(process.env.WIDE ? [["日本", "e\u0301🚀", "語".repeat(30)]] : []),
    ],
  ),
);

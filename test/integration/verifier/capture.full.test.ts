import { describe, expect, it } from "vitest";
import { makeJudge } from "../../support/judging.js";

const page = (body) => ({ "index.html": `<!doctype html><title>Shop</title>${body}\n` });
const success = { visual_capture: true };

// Chromium's own sandbox cannot nest inside ours, which confines it already.
const shoot = `const http = require("node:http");
const { execFile } = require("node:child_process");
const server = http.createServer((_, reply) => reply.setHeader("content-type", "text/html").end(require("node:fs").readFileSync("index.html")));
server.listen(0, "127.0.0.1", () => {
  const flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--window-size=480,320"];
  const shot = "--screenshot=" + process.env.NIGHTKEEP_CAPTURE_DIR + "/home.png";
  execFile("chromium", [...flags, shot, "http://127.0.0.1:" + server.address().port], (error) => {
    if (error) throw error;
    server.close().closeAllConnections();
  });
});
`;

describe("visual capture", () => {
  it("keeps a real page as Chromium draws it in the sandbox, before and after", async () => {
    const { hear, captures } = await makeJudge(
      { ...page("<h1>Sold out</h1>"), "shots.js": shoot },
      { test: "true", capture: "node shots.js" },
    );
    const judgement = await hear({ files: page('<h1 style="color: green">In stock</h1>'), isFix: false, success });
    expect(judgement.outcome, judgement.gates[1].evidence).toBe("pass");
    expect([...captures.keys()]).toEqual(["before-home.png", "after-home.png"]);
    const [before, after] = captures.values();
    expect([before.readUInt32BE(16), after.readUInt32BE(16), before.equals(after)]).toEqual([480, 480, false]);

    const emptied = await hear({ files: page(""), isFix: false, success });
    expect([emptied.outcome, emptied.reason]).toEqual(["fail", expect.stringContaining("home.png is blank")]);
  });

  it.each([
    ["no image", "true", "wrote no PNG"],
    ["text under an image's name", 'echo hello > "$NIGHTKEEP_CAPTURE_DIR/a.png"', "not a whole PNG"],
    ["a link out of its folder", 'ln -s /workspace/index.html "$NIGHTKEEP_CAPTURE_DIR/a.png"', "not a readable file"],
    ["a failure", "echo no display; exit 4", "exited with status 4"],
  ])("fails the checks gate on %s", async (_, capture, evidence) => {
    const { hear, captures } = await makeJudge(page("old"), { test: "true", capture });
    const judgement = await hear({ files: page("new"), isFix: false, success });
    expect([judgement.outcome, judgement.reason, captures.size]).toEqual([
      "fail",
      expect.stringContaining(evidence),
      0,
    ]);
  });
});

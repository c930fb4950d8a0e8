import { crc32, deflateSync } from "node:zlib";
import { expect, it } from "vitest";
import { openWorkshop, shell } from "../executor/workshop.js";

const TOKEN = "a-made-up-token";

function chunk(type, data) {
  const bytes = Buffer.concat([Buffer.alloc(4), Buffer.from(type), data, Buffer.alloc(4)]);
  bytes.writeUInt32BE(data.length);
  bytes.writeUInt32BE(crc32(bytes.subarray(4, -4)), bytes.length - 4);
  return bytes;
}

/** Two grey pixels, side by side. */
const png = (left, right) =>
  Buffer.concat([
    Buffer.from("89504e470d0a1a0a", "hex"),
    chunk("IHDR", Buffer.from("00000002000000010800000000", "hex")),
    chunk("IDAT", deflateSync(Buffer.from([0, left, right]))),
    chunk("IEND", Buffer.alloc(0)),
  ]);

it("stores the images of the base and the candidate with the task, where the console finds them", async () => {
  const images = { "before-home.png": png(0, 255), "after-home.png": png(255, 0) };
  const shop = await openWorkshop(["executor", "verifier", "console"], {
    files: { "page.txt": images["before-home.png"].toString("base64") },
    repo: { capture: 'base64 -d page.txt > "$NIGHTKEEP_CAPTURE_DIR/home.png"' },
    env: { NIGHTKEEP_TOKEN: TOKEN },
  });
  const task = await shop.run("Redraw", {
    success: { visual_capture: true },
    steps: [shell("redraw", `echo ${images["after-home.png"].toString("base64")} > page.txt`)],
  });
  expect(task.state, task.reason).toBe("offered");
  expect(task.captures.map(({ name }) => name)).toEqual(Object.keys(images));

  await shop.verifier.kill();
  for (const [name, bytes] of Object.entries(images)) {
    const headers = { authorization: `Bearer ${TOKEN}` };
    const reply = await shop.console.fetch(`/api/tasks/${task.id}/captures/${name}`, { headers });
    expect(reply.headers.get("content-type")).toBe("image/png");
    expect(Buffer.from(await reply.arrayBuffer())).toEqual(bytes);
  }
});

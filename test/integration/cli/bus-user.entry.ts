// Uses NATS the way that a command does: adds its argument to a bucket and prints all keys, or holds on until told.
import { once } from "node:events";
import { withBus } from "#services/cli/with-bus.js";

const key = process.argv[2];
await withBus(async (bus) => {
  if (key === "holder") {
    const told = once(process, "SIGUSR2");
    console.log("holding");
    await told;
  }
  const bucket = await bus.js.views.kv("seen");
  await bucket.put(key, "");
  const keys = [];
  for await (const each of await bucket.keys()) keys.push(each);
  console.log(keys.sort().join());
});

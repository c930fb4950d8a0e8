// A process with one healthy actor, which reports each of its own timer ticks.
import { startThreadActor } from "#shared/actor/thread-actor.js";
import { packageFile } from "#shared/base/paths.js";

const file = packageFile("test/.build/test/integration/actor/counter.actor.js");
const actor = startThreadActor({ file, pingIntervalMs: 20, maxMissedPings: 100 });
void actor.exited.then(() => process.exit(1));
setInterval(async () => console.log(JSON.stringify(await actor.call("increment"))), 20);

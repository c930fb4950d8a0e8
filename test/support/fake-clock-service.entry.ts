// `nightkeep service NAME`, but on the fake clock.
import { pathToFileURL } from "node:url";
import { packageFile } from "#shared/base/paths.js";

const urlOf = (file) => pathToFileURL(packageFile(file)).href;
const { start } = await import(urlOf(`dist/services/${process.argv[2]}/main.js`));
process.exit(await start(urlOf("test/.build/test/support/fake-clock.entry.js")));

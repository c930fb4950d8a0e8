// Test reports that runners of any language write.
export { readJunit } from "./junit.js";
export { readTap } from "./tap.js";

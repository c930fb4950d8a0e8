import { bundle } from "../../deploy/build.mjs";

/** Processes and threads cannot load TypeScript, so the product's entries and the tests' own are built first. */
export async function setup() {
  await Promise.all([bundle(["services", "shared", "deploy"], "dist"), bundle(["test"], "test/.build")]);
}

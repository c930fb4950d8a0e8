import { stringify } from "smol-toml";
import { expect } from "vitest";
import { makeStack } from "../../support/stack.js";

/** As a user has it: one config, no NATS_URL, and nothing running. The Observer is off unless `settings` say otherwise. */
export async function install(settings, env = {}) {
  const configure = (more) => stringify({ planner: { observer: false }, ...settings, ...more });
  const stack = await makeStack({ nats: false, config: configure({}), env });

  /** Runs `up --once`, expects its exit code, and gives the digest. */
  async function once(exitCode, options = {}) {
    const { code, stdout, stderr } = await stack.cli(["up", "--once", "--json"], options);
    expect(code, stdout + stderr).toBe(exitCode);
    return JSON.parse(stdout);
  }
  return { ...stack, once, reconfigure: (more) => stack.writeConfig(configure(more)) };
}

import { existsSync } from "node:fs";
import { allOf, TOOLCHAINS } from "#shared/ecosystems/ecosystems.js";
import { HOME_PATH, type Mount } from "./workspace-layout.js";

const PROXIES = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"].flatMap((name) => [name, name.toLowerCase()]);

function fromHost(names: string[]): [string, string][] {
  return names.flatMap((name) => {
    const value = process.env[name];
    return value === undefined ? [] : [[name, value]];
  });
}

export function baseEnvironment(): Record<string, string> {
  return {
    ...Object.fromEntries(fromHost(allOf(TOOLCHAINS, "inherited"))),
    ...Object.fromEntries(TOOLCHAINS.flatMap(({ env = {} }) => Object.entries(env))),
    HOME: HOME_PATH,
    USER: "nightkeep",
    LOGNAME: "nightkeep",
    SHELL: "/bin/sh",
    LANG: "C.UTF-8",
    // Under "dumb", readline drops line editing, which turns red the tests that pass in their owner's terminal.
    TERM: "xterm",
    GIT_OPTIONAL_LOCKS: "0",
    GIT_TERMINAL_PROMPT: "0",
  };
}

/** What a command with the host's network gets besides: name lookup, proxies, trust stores and `pass_env`. */
export function networkAccess(passEnv: string[]): { env: Record<string, string>; mounts: Mount[] } {
  const stores = fromHost(allOf(TOOLCHAINS, "trustStores")).filter(
    ([, path]) => path.startsWith("/") && existsSync(path),
  );
  const storePath = (name: string) => `/run/nightkeep-trust/${name}.pem`;
  return {
    env: Object.fromEntries([
      ...fromHost(PROXIES).filter(([, value]) => !value.includes("@")),
      ...stores.map(([name]) => [name, storePath(name)]),
      ...fromHost(passEnv),
    ]),
    mounts: [
      ...["/etc/resolv.conf", "/etc/hosts"].filter(existsSync).map((path) => ({ source: path, target: path })),
      ...stores.map(([name, source]) => ({ source, target: storePath(name) })),
    ],
  };
}

/** The values of `pass_env` that must not outlive their command. A plain address or path is no secret. */
export function passedSecrets(passEnv: string[]): string[] {
  const isAddress = (value: string) =>
    /^https?:\/\/[^@?]*$/.test(value) || (value.startsWith("/") && existsSync(value));
  return fromHost(passEnv)
    .map(([, value]) => value)
    .filter((value) => value.length >= 8 && !isAddress(value));
}

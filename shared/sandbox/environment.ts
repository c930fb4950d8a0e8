import { existsSync } from "node:fs";
import { copyFile, mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { allOf, TOOLCHAINS } from "#shared/ecosystems/ecosystems.js";
import { sandboxGid, sandboxUid } from "./user.js";
import { HOME_PATH, type Mount } from "./workspace-layout.js";

const PROXIES = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"].flatMap((name) => [name, name.toLowerCase()]);
const COPIED_FROM_ETC = [
  ...["ld.so.cache", "localtime", "timezone", "os-release", "debian_version", "protocols", "services", "mime.types"],
  "ssl/openssl.cnf",
];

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

/** The sandbox's /etc: its own users and hosts, and copies of a few harmless files, which cost less than mounts. */
export async function writeEtc(folder: string): Promise<void> {
  await mkdir(join(folder, "ssl"), { recursive: true });
  const files = {
    passwd: `nightkeep:x:${sandboxUid}:${sandboxGid}::${HOME_PATH}:/bin/sh\nroot:x:0:0::/root:/bin/sh\n`,
    group: `nightkeep:x:${sandboxGid}:\nroot:x:0:\n`,
    hosts: "127.0.0.1 localhost nightkeep\n::1 localhost\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
    "resolv.conf": "",
  };
  await Promise.all([
    ...Object.entries(files).map(([name, text]) => writeFile(join(folder, name), text)),
    ...COPIED_FROM_ETC.map((name) => copyFile(join("/etc", name), join(folder, name)).catch(() => {})),
  ]);
}

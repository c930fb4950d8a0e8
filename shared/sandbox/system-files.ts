// The files of the system that ordinary programs read. None of them says anything private about this machine.
import { readlinkSync, statSync } from "node:fs";
import { copyFile, mkdir, symlink, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { sandboxGid, sandboxUid } from "./user.js";
import { foldersAbove, HOME_PATH } from "./workspace-layout.js";

const COPIED = [
  ...["ld.so.cache", "timezone", "os-release", "lsb-release", "debian_version", "redhat-release", "issue", "shells"],
  ...["protocols", "services", "rpc", "networks", "mime.types", "magic", "locale.alias", "papersize", "inputrc"],
  ...["host.conf", "gai.conf", "ssl/openssl.cnf", "localtime"],
];

const WRITTEN = {
  passwd: [
    `nightkeep:x:${sandboxUid}:${sandboxGid}::${HOME_PATH}:/bin/sh`,
    "root:x:0:0::/root:/bin/sh",
    "daemon:x:1:1::/usr/sbin:/usr/sbin/nologin",
    "nobody:x:65534:65534::/nonexistent:/usr/sbin/nologin\n",
  ].join("\n"),
  group: `nightkeep:x:${sandboxGid}:\nroot:x:0:\ndaemon:x:1:\nnogroup:x:65534:\n`,
  hosts: "127.0.0.1 localhost nightkeep\n::1 localhost\n",
  hostname: "nightkeep\n",
  // Made up, since the real one is a secret from which programs derive keys.
  "machine-id": "6e696768746b46656570a0000000c0de\n",
  "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
  "resolv.conf": "",
  fstab: "",
};

const PROCESSORS = "/sys/devices/system/cpu";
const OLD_MACHINE_ID = "/var/lib/dbus/machine-id";

/** bubblewrap's arguments for those that lie outside /etc. */
export const SYSTEM_FILE_ARGS = [
  ...foldersAbove([PROCESSORS, OLD_MACHINE_ID]),
  ...["--ro-bind-try", PROCESSORS, PROCESSORS, "--symlink", "/etc/machine-id", OLD_MACHINE_ID],
  // Tests take it for a folder that they may not read. Toolchains may lie under it.
  ...["--perms", "0111", "--dir", "/root"],
];

/** Programs read the time zone's name from this link. */
function timeZoneLink(): string | undefined {
  try {
    const target = resolve("/etc", readlinkSync("/etc/localtime"));
    return target.startsWith("/usr/") ? target : undefined;
  } catch {
    return undefined;
  }
}

/** The sandbox's /etc, in which `hostNames` lead to its own loopback. Copies cost less than mounts. */
export async function writeEtc(folder: string, hostNames: string[]): Promise<void> {
  await mkdir(join(folder, "ssl"), { recursive: true });
  const zone = timeZoneLink();
  const copied = COPIED.filter((name) => name !== "localtime" || !zone);
  const hosts = WRITTEN.hosts + hostNames.map((name) => `127.0.0.1 ${name}\n`).join("");
  await Promise.all([
    ...Object.entries({ ...WRITTEN, hosts }).map(([name, text]) => writeFile(join(folder, name), text)),
    ...copied.map((name) => copyFile(join("/etc", name), join(folder, name)).catch(() => {})),
    symlink("/proc/self/mounts", join(folder, "mtab")),
    zone && symlink(zone, join(folder, "localtime")),
  ]);
}

/** Changes when any of them does. */
export function systemFilesKey(): unknown[] {
  const stats = COPIED.map((name) => statSync(join("/etc", name), { throwIfNoEntry: false }));
  return [WRITTEN, SYSTEM_FILE_ARGS, timeZoneLink(), stats.map((each) => each && [each.size, each.mtimeMs])];
}

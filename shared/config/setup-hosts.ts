// The entries of `setup_hosts`: a word for a group of hosts, a host, or `*.` and a domain, each perhaps with a port.
import { quoted } from "#shared/base/problem.js";
import { closest } from "#shared/base/suggest.js";
import { allOf, TOOLCHAINS, wordsIn } from "#shared/ecosystems/ecosystems.js";
import * as field from "./fields.js";

const GROUPS = new Map([
  ["registries", allOf(TOOLCHAINS, "registries")],
  ["github", wordsIn("github.com api.github.com codeload.github.com *.githubusercontent.com")],
]);
const WEB_PORTS = ["80", "443"];
const ENTRY = /^(\*\.)?([\w-]+(?:\.[\w-]+)*|\[[\da-f:.]+\])(?::(\d{1,5}))?$/;

/** An address as people copy it from a registry's settings stands for its host. */
export const setupHost = field.text.transform((typed, context) => {
  const entry = (/^https?:\/\//i.test(typed) && URL.canParse(typed) ? new URL(typed).host : typed).toLowerCase();
  const plain = entry.replace(/\.?\/?$/, "");
  const word = GROUPS.has(plain) || /[.:]/.test(plain) ? undefined : closest(plain, [...GROUPS.keys()]);
  if (word === "registries") return field.refuse(context, `${quoted(typed)} is not known. Did you mean "${word}"?`);
  if (ENTRY.test(plain)) return plain;
  // The value is not repeated, since an address may hold a password.
  return field.refuse(
    context,
    'must be "registries", "github", or a host such as "npm.example.com:4873" or "*.example.com".',
  );
});

/** An entry that names no port allows the web's two. */
export function allowsHost(entries: string[], hostname: string, port: number): boolean {
  const asked = hostname.toLowerCase().replace(/\.$/, "");
  return entries
    .flatMap((entry) => GROUPS.get(entry) ?? entry)
    .some((entry) => {
      const [, star, name, own] = ENTRY.exec(entry) ?? [];
      return (own ? [own] : WEB_PORTS).includes(`${port}`) && (star ? asked.endsWith(`.${name}`) : asked === name);
    });
}

/** The entry that would allow just this. */
export function entryFor(hostname: string, port: number): string {
  return WEB_PORTS.includes(`${port}`) ? hostname : `${hostname}:${port}`;
}

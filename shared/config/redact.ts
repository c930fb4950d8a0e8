import type { Config } from "./config.js";
import { namesOf, secretVariables } from "./lookup.js";

export interface Redactor {
  text(text: string): string;
  /** Masks the known secrets alone, for text that must otherwise stay exact, such as a patch. */
  secrets(text: string): string;
  /** A copy of JSON-like data with its free text redacted. Its keys and identifiers stay. */
  value<T>(value: T): T;
  /** The same for a JSON text, masking the known secrets alone. What is not JSON is all free text. */
  json(text: string): string;
}

// A string is free text unless its field is listed here. So a field that nobody listed may be garbled, but leaks nothing.
/** Commits, refs, blob names and times, which Nightkeep or git made. None has white space, as the text of a patch has. */
const OWN_FIELDS =
  /^(commit|carried_to|tags|first_red|last_green|earlier_offer|branch|bundle|patch|blob|resume|spare_window|at|\w+_at)$/;
/** Names and enum values. Outsiders and models choose some of these, so a real key may have been put in one. */
const NAME_FIELDS = new Set(
  [
    "id ref key name label labels subject url path rewrote altered left scope workdir depends_on signal signal_id backlog_id",
    "repo check test tests still_red step task tasks approval trouble session channel provider model agent skill",
    "service actor consumer holder event kind signal_kind type role source state stage status outcome fault tier",
    "waiting_for waitingFor",
  ].flatMap((line) => line.split(" ")),
);
/** A signal's own JSON, whose field names mean nothing here. */
const FOREIGN_FIELD = "data";

const MASK = "[redacted]";
/** A shorter value ("1", "true") hides nothing, and masking it would garble ordinary text. */
const MIN_SECRET_LENGTH = 6;
/** No name holds a value this long by chance, as "ollama-tools" holds "ollama". */
const MIN_UNMISTAKABLE_LENGTH = 20;
const URL_PASSWORD = /(:\/\/[^\s/:@"]{0,256}:)[^\s/@"]{1,1024}@/g;
const URL_USER_INFO = /(?:^|\/\/|,)([^\s/,@]+)@/g;

function secretsOf(config: Config, env: NodeJS.ProcessEnv): string[] {
  const inNatsUrl = [...(env.NATS_URL ?? "").matchAll(URL_USER_INFO)].map((match) => match[1]?.split(":").at(-1));
  return [...secretVariables(config).map((name) => env[name]), ...inNatsUrl]
    .map((secret) => secret?.trim() ?? "")
    .filter((secret) => secret.length >= MIN_SECRET_LENGTH);
}

function namesIn({ repos, providers, agents, channels }: Config): string[] {
  const checks = repos.flatMap((repo) => Object.keys(repo.checks));
  return [
    ...namesOf([...repos, ...providers, ...agents, ...channels]),
    ...checks,
    ...providers.flatMap(({ models }) => models),
  ];
}

type Mask = (text: string) => string;

function maskOf(secrets: string[]): Mask {
  const spellings = secrets.flatMap((secret) => [
    secret,
    JSON.stringify(secret).slice(1, -1),
    encodeURIComponent(secret),
  ]);
  // Longest first, so that a secret which contains another is masked whole.
  const ordered = [...new Set(spellings)].sort((a, b) => b.length - a.length);
  return (text) => ordered.reduce((result, secret) => result.replaceAll(secret, MASK), text);
}

const withPasswords =
  (mask: Mask): Mask =>
  (text) =>
    mask(text).replace(URL_PASSWORD, `$1${MASK}@`);

function masked(value: unknown, masks: { text: Mask; name?: Mask }, field = ""): unknown {
  const { text, name } = masks;
  if (typeof value === "string") {
    if (name && OWN_FIELDS.test(field) && !/\s/.test(value)) return value;
    return name && NAME_FIELDS.has(field) ? name(value) : text(value);
  }
  if (Array.isArray(value)) return value.map((item) => masked(item, masks, field));
  if (typeof value !== "object" || value === null) return value;
  const inner = field === FOREIGN_FIELD ? { text } : masks;
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, masked(each, inner, key)]));
}

/** Masks the config's secret variables, the NATS credentials, and any password inside a URL. */
export function createRedactor(config: Config, env: NodeJS.ProcessEnv = process.env): Redactor {
  const known = secretsOf(config, env);
  const names = namesIn(config);
  const isUnmistakable = (secret: string) =>
    secret.length >= MIN_UNMISTAKABLE_LENGTH && !names.some((name) => name.includes(secret));
  const secrets = maskOf(known);
  const text = withPasswords(secrets);
  const name = withPasswords(maskOf(known.filter(isUnmistakable)));
  return {
    text,
    secrets,
    // Only the content of strings changes, so the type holds.
    value: <T>(value: T) => masked(value, { text, name }) as T,
    json(json) {
      try {
        return secrets(json) === json ? json : JSON.stringify(masked(JSON.parse(json), { text: secrets, name }));
      } catch {
        return secrets(json);
      }
    },
  };
}

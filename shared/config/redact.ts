import type { Config } from "./config.js";
import { secretVariables } from "./lookup.js";

export interface Redactor {
  text(text: string): string;
  /** Masks the known secrets alone, for text that must otherwise stay exact, such as a patch. */
  secrets(text: string): string;
  /** A copy of JSON-like data with every string in it redacted. */
  value<T>(value: T): T;
}

const MASK = "[redacted]";
/** A shorter value ("1", "true") hides nothing, and masking it would garble ordinary text. */
const MIN_SECRET_LENGTH = 6;
const URL_PASSWORD = /(:\/\/[^\s/:@"]{0,256}:)[^\s/@"]{1,1024}@/g;
const URL_USER_INFO = /(?:^|\/\/|,)([^\s/,@]+)@/g;

function secretsOf(config: Config, env: NodeJS.ProcessEnv): string[] {
  const inNatsUrl = [...(env.NATS_URL ?? "").matchAll(URL_USER_INFO)].map((match) => match[1]?.split(":").at(-1));
  return [...secretVariables(config).map((name) => env[name]), ...inNatsUrl]
    .map((secret) => secret?.trim() ?? "")
    .filter((secret) => secret.length >= MIN_SECRET_LENGTH);
}

/** Masks the config's secret variables, the NATS credentials, and any password inside a URL. */
export function createRedactor(config: Config, env: NodeJS.ProcessEnv = process.env): Redactor {
  const spellings = secretsOf(config, env).flatMap((secret) => [
    secret,
    JSON.stringify(secret).slice(1, -1),
    encodeURIComponent(secret),
  ]);
  // Longest first, so that a secret which contains another is masked whole.
  const ordered = [...new Set(spellings)].sort((a, b) => b.length - a.length);
  const secrets = (input: string) => ordered.reduce((result, secret) => result.replaceAll(secret, MASK), input);
  const text = (input: string) => secrets(input).replace(URL_PASSWORD, `$1${MASK}@`);
  return {
    text,
    secrets,
    value: (value) =>
      value === undefined
        ? value
        : JSON.parse(JSON.stringify(value, (_key, each) => (typeof each === "string" ? text(each) : each))),
  };
}

import { z } from "zod";
import { nestsDeeperThan } from "#shared/base/json-nesting.js";
import { messageOf } from "#shared/base/problem.js";
import { decodeText, foldName } from "#shared/base/text.js";
import { normalizeKind, type Signal } from "./signal.js";

const MAX_BODY_BYTES = 64 * 1024;
const MAX_NESTING = 32;
const MAX_NAME_LENGTH = 512;
const MAX_KIND_LENGTH = 64;

/** A rejected body still gives as much of a signal as could be read, so that its sender can find the reason. */
export type Reading = { ok: true; signal: Signal } | { ok: false; signal: Signal; reason: string };

export interface Activity {
  session: string;
  repo: string | null;
  summary: string;
}

/** JSON's reader rounds a longer number, and two ids that round alike would pass for a repeat. */
const exactNumber = z.number().refine((value) => Math.abs(value) < 2 ** 53, "is too long a number. Put it in quotes");
const text = z.union([z.string(), exactNumber], "must be text").nullish();
const fieldsSchema = z.object({ id: text, repo: text, key: text, session: text, summary: text });
const FIELDS = new Set([...Object.keys(fieldsSchema.shape), "data"]);
const NAME_FIELDS = ["id", "repo", "key", "session"] as const;
/** Fields behind a quote that cmd.exe kept. */
const QUOTED_FIELDS = /^['"]\s*\{\s*\\?"?(?:id|repo|key|session|summary|data)\\?"?\s*:/i;

/** Reads what someone published to `nightkeep.signal.<kind>`. `defaultId` stands in for a missing id. */
export function readSignal(kind: string, body: Uint8Array, defaultId: string, repos: readonly string[]): Reading {
  const signal = blankSignal(normalizeKind(kind).slice(0, MAX_KIND_LENGTH), defaultId);
  const reason = fillFromBody(signal, body) ?? kindFault(kind) ?? resolveRepo(signal, repos);
  return reason ? { ok: false, signal, reason } : { ok: true, signal };
}

/** Reads what someone published to `nightkeep.activity`, which has the fields of a signal and needs `session`. */
export function readActivity(
  body: Uint8Array,
  repos: readonly string[],
): { ok: true; activity: Activity } | { ok: false; reason: string } {
  const reading = readSignal("activity", body, "", repos);
  if (!reading.ok) return reading;
  const { session, repo, summary } = reading.signal;
  if (session) return { ok: true, activity: { session, repo, summary } };
  return { ok: false, reason: 'It names no session. Send JSON such as {"session":"editor"}.' };
}

export function blankSignal(kind: string, id: string): Signal {
  return { id, kind, repo: null, key: null, session: null, summary: "", data: {}, check: null };
}

export function kindFault(typed: string): string | undefined {
  const kind = normalizeKind(typed);
  if (kind.length > MAX_KIND_LENGTH) return `The kind is longer than ${MAX_KIND_LENGTH} characters.`;
  if (/^[^\s\p{Cc}*>.]+(\.[^\s\p{Cc}*>.]+)*$/u.test(kind)) return undefined;
  return "The kind must be a word such as deploy_done, with no spaces or wildcards.";
}

/** The repo of a signal that names none. */
function impliedRepo(repos: readonly string[]): string | null {
  return repos.length === 1 ? (repos[0] ?? null) : null;
}

/** Gives the reason if the body is refused. */
function fillFromBody(signal: Signal, body: Uint8Array): string | undefined {
  if (body.length > MAX_BODY_BYTES) {
    return `The body is too large: ${body.length} bytes, and the limit is 64 KiB. Send a link to long logs.`;
  }
  let content: string;
  try {
    content = decodeText(body, "The body").trim();
  } catch (error) {
    return messageOf(error);
  }
  if (QUOTED_FIELDS.test(content)) {
    return "The body has a signal's fields inside quotes. Send the bare {…} object.";
  }
  if (!content.startsWith("{")) {
    signal.summary = content;
    return undefined;
  }
  if (nestsDeeperThan(content, MAX_NESTING)) return `The body is nested more than ${MAX_NESTING} levels deep.`;
  let json: Record<string, unknown>;
  try {
    json = JSON.parse(content);
  } catch (error) {
    return `The body starts with { but is not valid JSON: ${messageOf(error)}.`;
  }
  return fillFromJson(signal, json);
}

function fillFromJson(signal: Signal, json: Record<string, unknown>): string | undefined {
  const known: Record<string, unknown> = {};
  const unknown: [string, unknown][] = [];
  for (const [written, value] of Object.entries(json)) {
    const field = written.toLowerCase();
    if (!FIELDS.has(field)) unknown.push([written, value]);
    else if (field in known) return `The field "${field}" is given twice, in different letter case.`;
    else known[field] = value;
  }
  const parsed = fieldsSchema.safeParse(known);
  if (!parsed.success) {
    if (typeof known.id === "string") signal.id = known.id.slice(0, MAX_NAME_LENGTH);
    return parsed.error.issues.map(({ path, message }) => `The field "${String(path[0])}" ${message}.`).join(" ");
  }
  for (const field of NAME_FIELDS) {
    const name = String(parsed.data[field] ?? "").trim();
    if (name.length > MAX_NAME_LENGTH) return `The field "${field}" is longer than ${MAX_NAME_LENGTH} characters.`;
    if (name) signal[field] = name;
  }
  signal.summary = String(parsed.data.summary ?? "").trim();
  signal.data = { ...Object.fromEntries(unknown), ...asRecord(known.data) };
  return undefined;
}

function asRecord(data: unknown): object {
  if (data === undefined || data === null) return {};
  return typeof data === "object" && !Array.isArray(data) ? data : { value: data };
}

function resolveRepo(signal: Signal, repos: readonly string[]): string | undefined {
  const named = signal.repo;
  if (named !== null && repos.includes(named)) return undefined;
  const alike = named === null ? repos : repos.filter((repo) => foldName(repo) === foldName(named));
  signal.repo = impliedRepo(alike) ?? named;
  if (named === null || alike.length === 1) return undefined;
  const listed = repos.slice(0, 5).join(", ") + (repos.length > 5 ? " and more" : "");
  return `Unknown repo "${named}". The config has ${listed || "none"}.`;
}

// The code that a failure is about. With it in the first prompt, a model need not pay a request to read it.
import { posix } from "node:path";
import { languageOf } from "#shared/ecosystems/ecosystems.js";
import { type Frame, framesIn } from "#shared/ecosystems/failure-text.js";
import { isTestByDefault } from "#shared/ecosystems/files.js";
import { type GrepMatch, grepAt, listFilesAt } from "#shared/git/files.js";
import type { GitStore } from "#shared/git/local.js";
import { WORKTREE_PATH } from "#shared/sandbox/workspace-layout.js";
import { type Excerpt, Listing, nameDefinedBy, shapeOf } from "./listing.js";

const MAX_CHARS = 7000;
/** What the called functions call in turn is less likely to be needed, so it only fills a short section. */
const MAX_CHARS_WITH_CALLEES = 4500;
const MAX_CHARS_WITH_NAMESAKE = 6000;
const MAX_PHRASES = 40;
const MAX_MESSAGES = 3;
const MAX_MENTIONS = 3;
const MAX_NAMES = 30;
const MAX_SEARCHED = 2000;
/** A name that is defined more often says nothing of which one is meant. */
const MAX_DEFINITIONS = 3;

/** The functions that `failure` names by line, then those that they call, as they are at `commit`. `diff` is in the prompt too. */
export async function sourceLines(store: GitStore, commit: string, failure: string, diff = ""): Promise<string> {
  const frames = framesIn(failure);
  if (frames.length === 0) return "";
  const paths = await listFilesAt(store, commit);
  const listing = new Listing(store, commit, diff);
  const traced = frames.slice(0, 100).flatMap((frame) => inRepo(frame, paths));
  const search = searchNear(listing, paths, traced);

  const named: Excerpt[] = [];
  for (const { path, line } of traced) {
    const alike = named.filter((other) => isTestByDefault(other.path) === isTestByDefault(path));
    // Tests after the second must leave room for the source.
    const room = isTestByDefault(path) && alike.length >= 2 ? MAX_CHARS / 2 : MAX_CHARS;
    if (alike.length < shapeOf(path).frames) named.push(...(await listing.add(path, line - 1, room)));
  }
  // A trace that leads into the source shows the way already. A failed assertion's names only the test.
  const inSource = named.filter(({ isTest }) => !isTest);
  const called = inSource.length > 0 ? inSource : await addSubject(listing, search, named, failure, paths);
  // Calls are matched by name alone, so a further step mostly goes astray.
  await addAll(listing, await calleesOf(listing, search, called, 1), MAX_CHARS_WITH_CALLEES);
  return listing.text();
}

type Search = (pattern: string, limit: number) => Promise<GrepMatch[]>;

/** Each search unpacks its files anew, so in a large repo it takes those whose folders are nearest to the trace. */
function searchNear({ store, commit }: Listing, paths: string[], frames: Frame[]): Search {
  const traced = [...new Set(frames.map(({ path }) => posix.dirname(path)))]
    .slice(0, MAX_MENTIONS)
    .map((folder) => folder.split("/"));
  function distanceOf(path: string): number {
    const folders = path.split("/").slice(0, -1);
    const apart = (other: string[]) => {
      const shared = folders.findIndex((name, depth) => name !== other[depth]);
      return folders.length + other.length - 2 * (shared < 0 ? folders.length : shared);
    };
    return Math.min(...traced.map(apart));
  }
  const sources = paths.length > MAX_SEARCHED ? paths.filter(isSource) : [];
  const nearest = sources.map((path) => ({ path, distance: distanceOf(path) })).sort((a, b) => a.distance - b.distance);
  const within = nearest.slice(0, MAX_SEARCHED).map(({ path }) => path);
  return (pattern, limit) => grepAt(store, commit, pattern, { limit, paths: within });
}

async function addAll(listing: Listing, places: Frame[], maxChars: number): Promise<Excerpt[]> {
  const added: Excerpt[] = [];
  for (const { path, line } of places) added.push(...(await listing.add(path, line - 1, maxChars)));
  return added;
}

/** What failing tests are about. Their calls may end at a general entry, from which a table or an interface leads on. */
async function addSubject(
  listing: Listing,
  search: Search,
  tests: Excerpt[],
  failure: string,
  paths: string[],
): Promise<Excerpt[]> {
  const called = await calleesOf(listing, search, tests, MAX_DEFINITIONS);
  const namesake = tests[0] && namesakeOf(tests[0].path, paths);
  const isMissed = namesake && !called.some(({ path }) => path === namesake);
  if (isMissed) await listing.addWhole(namesake, MAX_CHARS_WITH_NAMESAKE);
  const hinted = [...(await messagesOf(search, failure)), ...(await mentionsOf(search, failure))];
  return addAll(listing, [...hinted, ...called], MAX_CHARS);
}

const isSource = (path: string) => languageOf(path) !== undefined && !isTestByDefault(path);
const isCode = ({ path, text }: GrepMatch) => isSource(path) && !/^\s*(\/\/|#|\/?\*|""")/.test(text);

/** `sums.go` for `sums_test.go`, and so on for `test_sums.py`, `sums.spec.js` and `SumsTest.java`. */
function namesakeOf(test: string, paths: string[]): string | undefined {
  const name = posix.basename(test).replace(/^test_|([._-](test|spec)|Tests?)(?=\.\w+$)/, "");
  const all = paths.filter((path) => posix.basename(path) === name && isSource(path));
  return all.length === 1 ? all[0] : all.find((path) => posix.dirname(path) === posix.dirname(test));
}

/** The first places where a string in the source has three words in a row that the failure quotes. */
async function messagesOf(search: Search, failure: string): Promise<Frame[]> {
  // The first line is Nightkeep's own.
  const found = failure.replace(/^.*/, "").matchAll(/\b(?=([a-z]{2,} [a-z]{2,} [a-z]{2,})\b)/g);
  const phrases = [...new Set([...found].map(([, phrase]) => phrase))].slice(0, MAX_PHRASES);
  if (phrases.length === 0) return [];
  const matches = await search(`["'][^"']*(${phrases.join("|")})`, 2000);
  return matches.filter(isCode).slice(0, MAX_MESSAGES);
}

/** A test's title often names a function or an option. This gives its definition, or else its few uses. */
async function mentionsOf(search: Search, failure: string): Promise<Frame[]> {
  const names = [...new Set(failure.match(/\b[a-z]+[A-Z]\w+\b(?!\()/g))].slice(0, MAX_MENTIONS);
  if (names.length === 0) return [];
  const matches = (await search(`\\b(${names.join("|")})\\b`, 2000)).filter(isCode);
  return names.flatMap((name) => {
    const uses = matches.filter(({ text }) => text.split(/\W+/).includes(name));
    const definitions = uses.filter(({ path, text }) => nameDefinedBy(text, languageOf(path)) === name);
    return [definitions, uses].find(({ length }) => length > 0 && length <= MAX_DEFINITIONS) ?? [];
  });
}

/** Go and Java give only the end of a path, and a runner in a workspace gives it from its package. */
function inRepo({ path: given, line }: Frame, paths: string[]): Frame[] {
  const path = given.replace(new RegExp(`^/*${WORKTREE_PATH}/|^\\./`), "");
  const matches = paths.includes(path) ? [path] : paths.filter((each) => each.endsWith(`/${path}`));
  return matches.length === 1 ? matches.map((found) => ({ path: found, line })) : [];
}

/**
 * The definitions of what these excerpts call, starting with the calls nearest to the line in question. A name that
 * their own files do not define may have `mostElsewhere` definitions.
 */
async function calleesOf(
  listing: Listing,
  search: Search,
  callers: Excerpt[],
  mostElsewhere: number,
): Promise<Frame[]> {
  // A function may also be passed by its name, if that is not a plain word.
  const callsIn = (line: string) => line.match(/\b[A-Za-z_]\w{2,}(?=\()|(?<=[( ])[a-z]+[A-Z_]\w+(?=[,)])/g) ?? [];
  const calls = callers.flatMap((excerpt) => listing.nearestFirst(excerpt).flatMap(callsIn));
  const names = [...new Set(calls)].slice(0, MAX_NAMES);
  if (names.length === 0) return [];
  const matches = await search(`\\b(${names.join("|")})\\b`, 20_000);
  const definitions = matches.flatMap((match) => {
    const name = nameDefinedBy(match.text, languageOf(match.path));
    return name && !isTestByDefault(match.path) ? { ...match, name } : [];
  });
  return names.flatMap((name) => {
    const all = definitions.filter((each) => each.name === name);
    const near = all.filter((each) => callers.some(({ path }) => path === each.path));
    if (near.length > 0) return near.length > MAX_DEFINITIONS ? [] : near;
    return all.length > mostElsewhere ? [] : all;
  });
}

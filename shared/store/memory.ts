import type { Bus } from "#shared/bus/connect.js";
import { recordStore } from "#shared/bus/records.js";
import { consolidated, describeNotes, EMPTY_MEMORY, memorySchema, type Note } from "#shared/domain/memory.js";

const MAX_RECALL_CHARS = 2500;
/** The latest declines with a comment are told however old they are. */
const MAX_COMMENTS_RECALLED = 5;
const MAX_SEARCH_CHARS = 6000;
const MAX_QUERY_CHARS = 1000;

/** One record for each repo, by name. */
export const memoryStore = recordStore("memory", memorySchema);

/** Newest first, the notes that are not consolidated yet included. */
export async function rememberedNotes(bus: Bus, repo: string): Promise<Note[]> {
  return consolidated((await memoryStore(bus).get(repo)) ?? EMPTY_MEMORY).entries;
}

/** How the repo's latest tasks ended, or "". Agents wrote much of it, so a prompt marks it as data. */
export async function recall(bus: Bus, repo: string, { onlySetbacks = false } = {}): Promise<string> {
  const all = await rememberedNotes(bus, repo);
  const notes = all.filter(({ state }) => !onlySetbacks || state === "failed" || state === "declined");
  const commented = notes.filter(({ has_comment }) => has_comment).slice(0, MAX_COMMENTS_RECALLED);
  const others = notes.filter((note) => !commented.includes(note));
  return [commented, others]
    .map((each) => describeNotes(each, MAX_RECALL_CHARS))
    .filter(Boolean)
    .join("\n");
}

/** The notes that match best, or a sentence that says there are none. */
export async function searchMemory(bus: Bus, repo: string, query: string): Promise<string> {
  const notes = await rememberedNotes(bus, repo);
  if (notes.length === 0) return "The memory of this repo is empty.";
  const { default: MiniSearch } = await import("minisearch");
  const index = new MiniSearch({ fields: ["text"] });
  index.addAll(notes.map(({ text }, id) => ({ id, text })));
  const isLong = (term: string) => term.length > 3;
  const hits = index.search(query.slice(0, MAX_QUERY_CHARS), { prefix: isLong, fuzzy: (term) => isLong(term) && 0.2 });
  const found = hits.flatMap(({ id }) => notes[id] ?? []);
  return describeNotes(found, MAX_SEARCH_CHARS) || "Nothing in the memory of this repo matches.";
}

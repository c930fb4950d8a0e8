const MAX_COMPARED_LENGTH = 100;
const MAX_LISTED = 20;

/** The choice that `typed` is most likely a slip for, if any is near. */
export function closest(typed: string, choices: readonly string[]): string | undefined {
  const word = bare(typed);
  if (word === "" || word.length > MAX_COMPARED_LENGTH) return undefined;
  const [best] = choices
    .map((choice) => ({ choice, edits: editsBetween(word, bare(choice)) }))
    .sort((a, b) => a.edits - b.edits);
  if (best && best.edits <= Math.min(3, Math.floor((word.length + 1) / 3))) return best.choice;
  const overlapping = choices.filter((choice) => word.length > 2 && bare(choice).includes(word));
  return overlapping.length === 1 ? overlapping[0] : undefined;
}

/** A sentence that offers the nearest choice, or else all of them. */
export function suggest(typed: string, choices: readonly string[]): string {
  const near = closest(typed, choices);
  if (near !== undefined) return `Did you mean "${near}"?`;
  if (choices.length === 0) return "There are none.";
  return `Use one of: ${choices.slice(0, MAX_LISTED).join(", ")}${choices.length > MAX_LISTED ? ", …" : "."}`;
}

function bare(word: string): string {
  return word.toLowerCase().replace(/[\s_-]/g, "");
}

/** Edit distance in which swapping two neighbours, the commonest slip, counts once. */
function editsBetween(a: string, b: string): number {
  const rows = [Array.from({ length: b.length + 1 }, (_, j) => j)];
  const at = (i: number, j: number) => rows[i]?.[j] ?? Number.POSITIVE_INFINITY;
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    rows.push(row);
    for (let j = 1; j <= b.length; j++) {
      const edits = Math.min(at(i - 1, j) + 1, at(i, j - 1) + 1, at(i - 1, j - 1) + Number(a[i - 1] !== b[j - 1]));
      const swapped = a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1];
      row.push(swapped ? Math.min(edits, at(i - 2, j - 2) + 1) : edits);
    }
  }
  return at(a.length, b.length);
}

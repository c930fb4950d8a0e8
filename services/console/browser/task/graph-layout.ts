export interface Dependent {
  id: string;
  depends_on: string[];
}

/** Rows count from the top, and may be halves: each column is centred. */
export interface Place {
  column: number;
  row: number;
}

export interface GraphLayout {
  places: Map<string, Place>;
  /** Each passes through one free place in every column between its ends, so it never runs behind a step. */
  edges: { from: string; to: string; path: Place[] }[];
  columns: number;
  rows: number;
}

/** Lays a graph without cycles out from left to right. An edge that others imply is left out. */
export function layOut(steps: Dependent[]): GraphLayout {
  const parentsOf = new Map(steps.map(({ id, depends_on }) => [id, [...new Set(depends_on)]]));
  const known = new Map<string, { column: number; ancestors: Set<string> }>();
  function factsOf(id: string): { column: number; ancestors: Set<string> } {
    const parents = parentsOf.get(id) ?? [];
    const facts = known.get(id) ?? {
      column: Math.max(-1, ...parents.map((parent) => factsOf(parent).column)) + 1,
      ancestors: new Set(parents.flatMap((parent) => [parent, ...factsOf(parent).ancestors])),
    };
    known.set(id, facts);
    return facts;
  }

  /** In each column: every step and every passing edge, with what feeds it from the column before. */
  const columns: Map<string, string[]>[] = [];
  function feed(column: number, key: string, from: string[]): void {
    const slots = columns[column] ?? new Map<string, string[]>();
    columns[column] = slots.set(key, [...(slots.get(key) ?? []), ...from]);
  }
  const routes = steps.flatMap(({ id: to }) => {
    const parents = parentsOf.get(to) ?? [];
    feed(factsOf(to).column, to, []);
    const direct = parents.filter((parent) => !parents.some((other) => factsOf(other).ancestors.has(parent)));
    return direct.map((from) => {
      const keys = [from];
      for (let column = factsOf(from).column + 1; column <= factsOf(to).column; column++) {
        const key = column === factsOf(to).column ? to : `${from} ${column}`;
        feed(column, key, keys.slice(-1));
        keys.push(key);
      }
      return { from, to, keys };
    });
  });

  const rows = Math.max(0, ...columns.map((slots) => slots.size));
  const places = new Map<string, Place>();
  const pullOf = (feeders: string[]) =>
    feeders.reduce((sum, key) => sum + (places.get(key)?.row ?? 0), 0) / (feeders.length || 1);
  for (const [column, slots] of columns.entries()) {
    const ordered = [...slots].sort(([, a], [, b]) => pullOf(a) - pullOf(b));
    for (const [index, [key]] of ordered.entries()) places.set(key, { column, row: index + (rows - slots.size) / 2 });
  }
  const edges = routes.map(({ from, to, keys }) => ({ from, to, path: keys.flatMap((key) => places.get(key) ?? []) }));
  return { places, edges, columns: columns.length, rows };
}

import { type Fault, quoted } from "#shared/base/problem.js";
import { suggest } from "#shared/base/suggest.js";

interface GraphStep {
  id: string;
  depends_on: string[];
}

/** Repeated ids, unknown ids and cycles. Paths start at the step's index. */
export function graphFaults(steps: GraphStep[]): Fault[] {
  const byId = new Map<string, GraphStep>();
  const faults: Fault[] = [];
  for (const [index, step] of steps.entries()) {
    if (byId.has(step.id)) {
      faults.push({ path: [index, "id"], message: `"${step.id}" is already a step's id. Give each step its own.` });
    }
    byId.set(step.id, step);
  }
  for (const [index, step] of steps.entries()) {
    const unknown = step.depends_on.find((id) => !byId.has(id));
    if (unknown === undefined) continue;
    const message = `no step has the id ${quoted(unknown)}. ${suggest(unknown, [...byId.keys()])}`;
    faults.push({ path: [index, "depends_on"], message });
  }
  const cycle = faults.length === 0 ? findCycle(byId) : undefined;
  if (!cycle) return faults;
  const path = [steps.findIndex((step) => step.id === cycle[0]), "depends_on"];
  return [{ path, message: `the steps form a cycle: ${cycle.join(" → ")}. Remove one of these dependencies.` }];
}

function findCycle(byId: Map<string, GraphStep>): string[] | undefined {
  const cleared = new Set<string>();
  const trail: string[] = [];
  function visit(ids: Iterable<string>): string[] | undefined {
    for (const id of ids) {
      if (cleared.has(id)) continue;
      if (trail.includes(id)) return [...trail.slice(trail.indexOf(id)), id];
      trail.push(id);
      const cycle = visit(byId.get(id)?.depends_on ?? []);
      if (cycle) return cycle;
      trail.pop();
      cleared.add(id);
    }
    return undefined;
  }
  return visit(byId.keys());
}

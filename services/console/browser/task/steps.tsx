import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { TaskDetail } from "#shared/app/tasks.js";
import { Card, Verbatim } from "../parts/layout.js";
import { readable } from "../parts/text.js";
import { Badge, toneOf } from "../parts/widgets.js";
import { layOut, type Place } from "./graph-layout.js";

type Step = TaskDetail["steps"][number];

const NODE = { width: 136, height: 52 };
const GAP = { x: 40, y: 14 };

const leftOf = ({ column }: Place) => column * (NODE.width + GAP.x);
const topOf = ({ row }: Place) => row * (NODE.height + GAP.y);

/** Curves between columns, runs straight across those that it only passes, and ends in an arrowhead. */
function curveThrough(path: Place[]): string {
  const parts = path.map((place, index) => {
    const [x, y] = [leftOf(place), topOf(place) + NODE.height / 2];
    const before = path[index - 1];
    if (!before) return `M${x + NODE.width} ${y}`;
    const bend = `C${x - GAP.x / 2} ${topOf(before) + NODE.height / 2} ${x - GAP.x / 2 - 6} ${y} ${x - 6} ${y}`;
    return index === path.length - 1 ? `${bend}h5m-4 -4l4 4l-4 4` : `${bend}H${x + NODE.width}`;
  });
  return parts.join("");
}

function StepDetail({ step }: { step: Step }) {
  const { id, state, action, tier, description, reason, output } = step;
  return (
    <div class="card-body step-detail">
      <div class="actions">
        <strong>{id}</strong>
        <Badge state={state} />
        <span class="muted">
          {action} · {tier} tier
        </span>
      </div>
      {description && <p class="prose">{readable(description)}</p>}
      {reason && <p class="prose">{readable(reason)}</p>}
      {output && <Verbatim text={output} />}
    </div>
  );
}

/** The plan as a graph. Choosing a step shows its output; a failed one is shown unasked. */
export function Steps({ steps }: { steps: Step[] }) {
  const [chosenId, choose] = useState<string | null>();
  const { places, edges, columns, rows } = useMemo(() => layOut(steps), [steps]);
  const chosen = steps.find(({ id, state }) => (chosenId === undefined ? state === "failed" : id === chosenId));
  const size = { width: columns * (NODE.width + GAP.x) - GAP.x, height: rows * (NODE.height + GAP.y) - GAP.y };
  const done = new Set(steps.filter(({ state }) => state === "done").map(({ id }) => id));

  // A graph that is wider than the screen opens on the step that matters.
  const view = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const place = places.get(steps.find(({ state }) => ["running", "waiting", "failed"].includes(state))?.id ?? "");
    if (place) view.current?.scrollTo(leftOf(place) - NODE.width / 2, topOf(place) - NODE.height);
  }, []);
  return (
    <Card title="Steps" aside={`${done.size} of ${steps.length} done`}>
      <div class="graph-window" ref={view}>
        <div class="graph" style={{ width: `${size.width}px`, height: `${size.height}px` }}>
          <svg {...size} aria-hidden="true">
            {edges.map(({ from, to, path }) => (
              <path key={`${from} ${to}`} class={done.has(from) ? "edge passed" : "edge"} d={curveThrough(path)} />
            ))}
          </svg>
          {steps.map((step) => {
            const place = places.get(step.id) ?? { column: 0, row: 0 };
            const box = { left: leftOf(place), top: topOf(place), ...NODE };
            return (
              <button
                key={step.id}
                type="button"
                class={`node ${toneOf(step.state)} is-${step.state}`}
                style={Object.fromEntries(Object.entries(box).map(([side, pixels]) => [side, `${pixels}px`]))}
                title={[step.id, step.description].filter(Boolean).join(": ")}
                aria-pressed={step === chosen}
                onClick={() => choose(step === chosen ? null : step.id)}
              >
                <strong>{step.id}</strong>
                <small>
                  {step.action} · {step.state}
                </small>
              </button>
            );
          })}
        </div>
      </div>
      {chosen && <StepDetail step={chosen} />}
    </Card>
  );
}

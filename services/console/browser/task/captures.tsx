import { useEffect } from "preact/hooks";
import type { TaskDetail } from "#shared/app/detail.js";
import { request } from "../data/api.js";
import { useLoaded } from "../data/use-live.js";
import { Card, Loaded } from "../parts/layout.js";

function Capture({ task, name }: { task: string; name: string }) {
  const live = useLoaded(name, [], async (signal) => {
    const response = await request(`tasks/${task}/captures/${encodeURIComponent(name)}`, { signal });
    return URL.createObjectURL(await response.blob());
  });
  useEffect(() => () => URL.revokeObjectURL(live.value ?? ""), [live.value]);
  return (
    <figure>
      <Loaded live={live}>
        {(url) => (
          <a href={url} target="_blank" rel="noreferrer">
            <img src={url} alt={name} />
          </a>
        )}
      </Loaded>
      <figcaption>{name}</figcaption>
    </figure>
  );
}

/** Each page's "before" comes just ahead of its "after". */
const placeOf = (name: string) =>
  name.replace(/^(before|after)\W(.*)/, (_all, side, page) => `${page} ${side === "before" ? 0 : 1}`);

export function Captures({ task }: { task: TaskDetail }) {
  const ordered = task.captures.toSorted((a, b) => placeOf(a.name).localeCompare(placeOf(b.name)));
  return (
    <Card title="Captures">
      <div class="card-body captures">
        {ordered.map(({ name, blob }) => (
          <Capture key={blob} task={task.id} name={name} />
        ))}
      </div>
    </Card>
  );
}

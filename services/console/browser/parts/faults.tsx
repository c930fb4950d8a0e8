import type { Fault } from "#shared/app/faults.js";
import { taskHref } from "../route.js";
import { Notice } from "./layout.js";

/** The frame tells of the owner's own pause, on every page. */
export const withoutPause = (faults: Fault[]) => faults.filter(({ kind }) => kind !== "paused");

export function Faults({ faults }: { faults: Fault[] }) {
  return (
    <>
      {withoutPause(faults).map(({ title, body, task }) => (
        <Notice
          key={title}
          tone={task ? "wait" : "bad"}
          title={title}
          text={body}
          aside={
            task && (
              <a class="button" href={taskHref(task)}>
                Open
              </a>
            )
          }
        />
      ))}
    </>
  );
}

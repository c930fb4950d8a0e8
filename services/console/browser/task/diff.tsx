import { useMemo, useState } from "preact/hooks";
import type { TaskDetail } from "#shared/app/tasks.js";
import { counted } from "#shared/base/text.js";
import type { PatchAnswer } from "../../http/answers.js";
import { useLoaded } from "../data/live.js";
import { getJson } from "../data/session.js";
import { Card, Empty, Loaded, Notice } from "../parts/layout.js";
import { revealed } from "../parts/text.js";
import { Path } from "../parts/widgets.js";
import { type PatchFile, parsePatch } from "./patch.js";

/** Files start closed once this many lines are on the page. */
const LINES_OPEN_AT_FIRST = 1500;
const MARKS = { added: "+", removed: "−", context: "", hunk: "", remark: "" };

function FileChange({ file, startsOpen }: { file: PatchFile; startsOpen: boolean }) {
  const [isOpen, setOpen] = useState(startsOpen);
  return (
    <details class="fold" open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <Path path={revealed(file.path)} />
        <span class="tally good">+{file.added}</span>
        <span class="tally bad">−{file.removed}</span>
      </summary>
      {isOpen && (
        <table class="diff">
          <tbody>
            {file.lines.map(({ kind, text, oldNumber, newNumber }, index) => (
              <tr key={index} class={kind}>
                <td>{oldNumber}</td>
                <td>{newNumber}</td>
                <td>{MARKS[kind]}</td>
                <td>{revealed(text)}</td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </details>
  );
}

export function Patch({ patch }: { patch: string }) {
  const files = useMemo(() => parsePatch(patch), [patch]);
  let linesSoFar = 0;
  return (
    <div class="patch">
      {files.map((file, index) => {
        linesSoFar += file.lines.length;
        return <FileChange key={`${index} ${file.path}`} file={file} startsOpen={linesSoFar <= LINES_OPEN_AT_FIRST} />;
      })}
      {files.length === 0 && <Empty title="The change is empty" />}
    </div>
  );
}

export function Diff({ task }: { task: TaskDetail }) {
  // A patch can be large, so it is fetched only when the task has moved on, not at each of its writes.
  const version = JSON.stringify([task.history.at(-1)?.n, task.steps.map(({ state }) => state)]);
  const live = useLoaded(version, [], (signal) => getJson<PatchAnswer>(`tasks/${task.id}/diff`, signal));
  const fileCount = live.value?.patch.match(/^diff --git /gm)?.length;
  return (
    <Card title="Change" aside={fileCount && counted(fileCount, "file")}>
      <Loaded live={live}>
        {({ patch, truncated }) => (
          <>
            {truncated && (
              <Notice
                tone="wait"
                title="Only its start is shown"
                text={`nightkeep diff ${task.id} prints all of it.`}
              />
            )}
            <Patch patch={patch} />
          </>
        )}
      </Loaded>
    </Card>
  );
}

import { Fragment } from "preact";
import { useState } from "preact/hooks";
import { firstLine } from "#shared/app/figures.js";
import { counted } from "#shared/base/text.js";
import type { TranscriptEvent } from "#shared/domain/transcript.js";
import type { readTranscript } from "#shared/store/transcripts.js";
import { useLoaded } from "../data/live.js";
import { getJson } from "../data/session.js";
import { Card, Empty, Loaded, Verbatim } from "../parts/layout.js";
import { readable } from "../parts/text.js";
import { Path, When } from "../parts/widgets.js";

type TranscriptRow = Awaited<ReturnType<typeof readTranscript>>[number];

const IS_PATH = /^(?=\S{1,400}$).*\//;
const PAGE_LINES = 500;
const LINES_SHOWN_AT_FIRST = 200;

async function withNewLines(task: string, signal: AbortSignal, known: TranscriptRow[] = []): Promise<TranscriptRow[]> {
  const after = known.at(-1)?.sequence ?? 0;
  const page = await getJson<TranscriptRow[]>(`tasks/${task}/logs?after=${after}&limit=${PAGE_LINES}`, signal);
  return page.length < PAGE_LINES ? [...known, ...page] : withNewLines(task, signal, [...known, ...page]);
}

/** A call's arguments as a person would write them, and the one that says most about it. */
function argumentsOf(input: string): { gist: string; whole: string } {
  try {
    const entries = Object.entries(JSON.parse(input)).map(([name, value]) => ({
      name,
      text: typeof value === "string" ? value : JSON.stringify(value),
    }));
    const whole = entries.map(({ name, text }) => `${name}:${text.includes("\n") ? "\n" : " "}${text}`).join("\n");
    return { gist: entries[0]?.text ?? input, whole: whole || input };
  } catch {
    return { gist: input, whole: input };
  }
}

function Folded({ label, gist, whole, tone }: { label: string; gist: string; whole: string; tone?: string }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <details class={`turn ${tone ?? "plain"}`} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <b>{readable(label)}</b>
        {IS_PATH.test(gist) ? (
          <Path path={readable(gist)} />
        ) : (
          <code class="grow">{firstLine(readable(gist.slice(0, 1000)), 200) || "(nothing)"}</code>
        )}
      </summary>
      {isOpen && <Verbatim text={whole} />}
    </details>
  );
}

function Turn({ event }: { event: TranscriptEvent }) {
  switch (event.type) {
    case "text":
      return <p class="prose said">{readable(event.text)}</p>;
    case "note":
      return <p class="prose muted">{readable(event.text)}</p>;
    case "tool_call":
      return <Folded label={event.name} tone="busy" {...argumentsOf(event.input)} />;
    case "tool_result":
      return (
        <Folded
          label={event.ok ? "result" : "error"}
          tone={event.ok ? "plain" : "bad"}
          gist={event.text}
          whole={event.text}
        />
      );
    default:
      return <Folded label={event.type} gist={event.text} whole={event.text} />;
  }
}

function Lines({ lines }: { lines: TranscriptRow[] }) {
  // Fixed at first sight, so that new lines never push away the one being read.
  const [start, setStart] = useState(Math.max(0, lines.length - LINES_SHOWN_AT_FIRST));
  if (lines.length === 0) return <Empty title="Nothing has run yet" />;
  const shown = lines.slice(start);
  return (
    <div class="card-body transcript">
      {start > 0 && (
        <button type="button" class="button more" onClick={() => setStart(Math.max(0, start - PAGE_LINES))}>
          Show earlier lines
        </button>
      )}
      {shown.map(({ sequence, at, attempt, step, event }, index) => (
        <Fragment key={sequence}>
          {(shown[index - 1]?.step !== step || shown[index - 1]?.attempt !== attempt) && (
            <h3>
              {step}
              {attempt > 0 && <span>attempt {attempt}</span>}
              <When at={at} asTimeOfDay />
            </h3>
          )}
          <Turn event={event} />
        </Fragment>
      ))}
    </div>
  );
}

export function Transcript({ task }: { task: string }) {
  const live = useLoaded<TranscriptRow[]>(task, ["logs"], (signal, known) => withNewLines(task, signal, known));
  return (
    <Card title="Transcript" aside={live.value && counted(live.value.length, "line")}>
      <Loaded live={live}>{(lines) => <Lines lines={lines} />}</Loaded>
    </Card>
  );
}

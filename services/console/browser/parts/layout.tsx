import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect } from "preact/hooks";
import type { Live } from "../data/live.js";
import { restoreScroll } from "../route.js";
import { readable } from "./text.js";
import type { Tone } from "./widgets.js";

interface Titled {
  title: string;
  /** Stands at the far end of the title's row. */
  aside?: ComponentChildren;
  children?: ComponentChildren;
}

export function Page({ title, lead, aside, children }: Titled & { lead?: ComponentChildren }) {
  useEffect(() => {
    document.title = `${title} · Nightkeep`;
  }, [title]);
  return (
    <>
      <header class="page-head">
        <div>
          <h1>{title}</h1>
          {lead && <div class="lead">{lead}</div>}
        </div>
        {aside}
      </header>
      {children}
    </>
  );
}

export function Card({ title, aside, children }: Titled) {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {aside !== undefined && <div class="aside">{aside}</div>}
      </header>
      {children}
    </section>
  );
}

export function Empty({ title, children }: Titled) {
  return (
    <div class="empty">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

/** Nightkeep's messages put what is to be typed in backticks. */
function withCode(text: string) {
  return text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 === 1 ? <code key={index}>{part}</code> : part));
}

export function Notice({ tone, title, text, aside }: Omit<Titled, "children"> & { tone: Tone; text?: string }) {
  return (
    <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <div>
        <strong>{readable(title)}</strong>
        {text && <p class="prose">{withCode(readable(text))}</p>}
      </div>
      {aside}
    </div>
  );
}

export function Stat({ label, value, note, tone }: { label: string; value: string; note?: string; tone?: Tone }) {
  return (
    <div class={`stat ${tone ?? ""}`}>
      <dt>{label}</dt>
      <dd>
        <strong>{value}</strong>
        <small>{note}</small>
      </dd>
    </div>
  );
}

/** Keeps showing the last value while the console is away: the frame says that it is. */
export function Loaded<T>({ live, children }: { live: Live<T>; children: (value: T) => ComponentChildren }) {
  const isLoaded = live.value !== undefined;
  useLayoutEffect(() => (isLoaded ? restoreScroll() : undefined), [isLoaded]);
  if (live.value !== undefined) return <>{children(live.value)}</>;
  if (live.error) return <Notice tone="bad" title="This could not be loaded" text={live.error} />;
  return <div class="loading" role="status" aria-label="Loading" />;
}

/** Output and evidence, exactly as written. */
export function Verbatim({ text }: { text: string }) {
  return <pre class="verbatim">{readable(text).trimEnd()}</pre>;
}

/** Why an action was not taken. */
export function Refusal({ error }: { error: string | undefined }) {
  return error ? (
    <p class="refusal" role="alert">
      {error}
    </p>
  ) : null;
}

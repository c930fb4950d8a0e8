import type { ComponentChildren } from "preact";
import { useContext } from "preact/hooks";
import { counted } from "#shared/base/text.js";
import type { ConsoleStatus } from "../../http/answers.js";
import { ActionButton } from "../parts/action-button.js";
import { Faults } from "../parts/faults.js";
import { StatusContext } from "../parts/frame.js";
import { Card, Empty, Loaded, Notice, Page, Stat } from "../parts/layout.js";
import { compact, readable } from "../parts/text.js";
import { Badge, When } from "../parts/widgets.js";

function Line({ name, note, children }: { name: string; note: ComponentChildren; children: ComponentChildren }) {
  return (
    <li class="line">
      <div class="row-text">
        <strong>{name}</strong>
        <p>{note}</p>
      </div>
      <div class="actions">{children}</div>
    </li>
  );
}

function Lines({ title, none, children }: { title: string; none?: string; children: ComponentChildren[] }) {
  return (
    <Card title={title}>
      {children.length > 0 ? <ul class="rows">{children}</ul> : <Empty title="None">{none}</Empty>}
    </Card>
  );
}

function Services({ services, missing_services }: ConsoleStatus) {
  return (
    <Lines title="Services">
      {missing_services.map((name) => (
        <Line key={name} name={name} note="No copy is running. Its log says why.">
          <Badge state="down" />
        </Line>
      ))}
      {services.map(({ instance, service, host, port, started_at, config_differs }) => (
        <Line
          key={instance}
          name={service}
          note={
            <>
              {host}:{port} · started <When at={started_at} />
            </>
          }
        >
          {config_differs && <Badge state="waiting" label="config differs" />}
          <Badge state="up" />
        </Line>
      ))}
    </Lines>
  );
}

function Repos({ repos }: ConsoleStatus) {
  return (
    <Lines title="Repos" none="Add one under [[repos]].">
      {repos.map(({ name, head, checks, unreachable }) => (
        <Line
          key={name}
          name={name}
          note={head ? `${head.branch} at ${head.commit.slice(0, 8)}` : "No commit seen yet"}
        >
          {unreachable && <Badge state="down" label="unreachable" />}
          {checks.map((check) => (
            <Badge key={check.name} state={check.outcome} label={`${check.name}: ${check.outcome}`} />
          ))}
        </Line>
      ))}
    </Lines>
  );
}

function Providers({ providers }: ConsoleStatus) {
  return (
    <Lines title="Providers" none="Without one, only rules and fix commands work. Add one under [[providers]].">
      {providers.map(({ name, billing, state, reason, until, quota }) => {
        const use = quota ? `${billing} · ${compact(quota.used)} of ${compact(quota.limit)} tokens` : billing;
        return (
          <Line
            key={name}
            name={name}
            note={
              <>
                {readable(reason ?? use)}{" "}
                {until && (
                  <>
                    Ready <When at={until} />.
                  </>
                )}
              </>
            }
          >
            {state === "paused" && (
              <ActionButton path={`providers/${encodeURIComponent(name)}/resume`} label="Resume" />
            )}
            <Badge state={state} />
          </Line>
        );
      })}
    </Lines>
  );
}

function Channels({ channels }: ConsoleStatus) {
  return (
    <Lines title="Channels" none="Add one under [[channels]] to get notifications.">
      {channels.map(({ name, kind, waiting, error }) => (
        <Line
          key={name}
          name={name}
          note={[kind, waiting > 0 && `${waiting} to send`, error].filter(Boolean).join(" · ")}
        >
          <Badge state={error ? "failing" : "ready"} />
        </Line>
      ))}
    </Lines>
  );
}

function Health({ status }: { status: ConsoleStatus }) {
  const { queue, signals, faults, dead_letters: dead } = status;
  return (
    <>
      <Faults faults={faults.filter(({ kind }) => kind !== "dead_letters")} />
      <dl class="stats">
        <Stat label="Queued" value={String(queue.queued)} note={`${queue.held_back} held back`} />
        <Stat label="At work" value={String(queue.running + queue.verifying)} note={`${queue.verifying} verifying`} />
        <Stat label="Waiting" value={String(queue.waiting)} note="holding no worker" />
        <Stat label="Signals held" value={String(signals.held)} note={`${signals.undecided} undecided`} />
      </dl>
      {dead.count > 0 && (
        <Notice
          tone="wait"
          title={counted(dead.count, "dead letter")}
          text={dead.latest.map(({ consumer, reason }) => `${consumer}: ${reason}`).join("\n")}
        />
      )}
      <div class="pair">
        <Services {...status} />
        <div class="stack">
          <Repos {...status} />
          <Providers {...status} />
          <Channels {...status} />
        </div>
      </div>
    </>
  );
}

export function HealthPage() {
  const live = useContext(StatusContext);
  return (
    <Page
      title="Health"
      lead="Services, repos, providers and channels."
      aside={live.value?.paused === false && <ActionButton path="pause" label="Pause work" />}
    >
      <Loaded live={live}>{(status) => <Health status={status} />}</Loaded>
    </Page>
  );
}

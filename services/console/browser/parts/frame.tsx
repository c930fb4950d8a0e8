import { type ComponentChildren, createContext } from "preact";
import type { ConsoleStatus } from "../../http/answers.js";
import { connection } from "../data/events.js";
import { useStore } from "../data/store.js";
import { signOut } from "../data/token.js";
import { type Live, useLive } from "../data/use-live.js";
import { Icon } from "./icon.js";
import { Notice } from "./layout.js";
import { PauseButton } from "./pause-button.js";
import { ThemeButton } from "./theme-button.js";

export const StatusContext = createContext<Live<ConsoleStatus>>({});

const TABS = [
  { page: "", label: "Digest", icon: "digest" },
  { page: "tasks", label: "Tasks", icon: "tasks" },
  { page: "signals", label: "Signals", icon: "signals" },
  { page: "spend", label: "Spend", icon: "spend" },
  { page: "health", label: "Health", icon: "health" },
] as const;

function faultCount({ missing_services, troubles, dead_letters, services }: ConsoleStatus): number {
  const differing = services.some((copy) => copy.config_differs);
  return missing_services.length + troubles.length + Number(dead_letters.count > 0) + Number(differing);
}

/** What surrounds every page: the way about, and whatever is true of the whole installation. */
export function Frame({ page, children }: { page: string; children: ComponentChildren }) {
  const status = useLive<ConsoleStatus>("status", ["status"]);
  const link = useStore(connection);
  const isOut = link === "lost" || status.error !== undefined;
  const faults = status.value ? faultCount(status.value) : 0;
  return (
    <div class="frame">
      <header class="rail">
        <a class="brand" href="#/">
          <img src="icon.svg" alt="" width="26" height="26" />
          Nightkeep
        </a>
        <nav aria-label="Pages">
          {TABS.map((tab) => (
            <a key={tab.page} href={`#/${tab.page}`} aria-current={tab.page === page ? "page" : undefined}>
              <Icon name={tab.icon} />
              {tab.label}
              {tab.page === "health" && faults > 0 && <span class="count">{faults}</span>}
            </a>
          ))}
        </nav>
        <div class="rail-foot">
          <span class={`pulse ${isOut ? "bad" : link === "live" ? "good" : "plain"}`}>
            {isOut ? "Offline" : link === "live" ? "Live" : "Connecting"}
          </span>
          <ThemeButton />
          <button type="button" class="quiet" title="Sign out" onClick={() => signOut()}>
            <Icon name="leave" />
          </button>
        </div>
      </header>
      <main>
        {isOut && status.value && (
          <Notice tone="wait" title="Reconnecting" text={status.error ?? "What you see may be out of date."} />
        )}
        {status.value?.paused && (
          <Notice
            tone="wait"
            title="Nightkeep is paused"
            text="No attempt starts."
            aside={<PauseButton to="resume" />}
          />
        )}
        {status.value?.mode === "observe" && (
          <Notice
            tone="plain"
            title="Observe mode"
            text="Nightkeep plans and reports. It runs no agent and pushes nothing."
          />
        )}
        <StatusContext.Provider value={status}>{children}</StatusContext.Provider>
      </main>
    </div>
  );
}

import { type ComponentChildren, createContext } from "preact";
import type { ConsoleStatus } from "../../http/answers.js";
import { connection, type Live, useLive } from "../data/live.js";
import { recall, remember, signOut } from "../data/session.js";
import { useStore } from "../data/store.js";
import { ActionButton } from "./action-button.js";
import { withoutPause } from "./faults.js";
import { Notice } from "./layout.js";

export const StatusContext = createContext<Live<ConsoleStatus>>({});

const TABS = [
  { page: "", label: "Digest", icon: "digest" },
  { page: "tasks", label: "Tasks", icon: "tasks" },
  { page: "signals", label: "Signals", icon: "signals" },
  { page: "spend", label: "Spend", icon: "spend" },
  { page: "health", label: "Health", icon: "health" },
] as const;

/** What surrounds every page: the way about, and whatever is true of the whole installation. */
export function Frame({ page, children }: { page: string; children: ComponentChildren }) {
  const status = useLive<ConsoleStatus>("status", ["status"]);
  const link = useStore(connection);
  const isOut = link === "lost" || status.error !== undefined;
  const faults = status.value ? withoutPause(status.value.faults).length : 0;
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
          <Notice
            tone="wait"
            title="Reconnecting"
            text={`${status.error ?? ""} What you see may be out of date.`.trim()}
          />
        )}
        {status.value?.paused && (
          <Notice
            tone="wait"
            title="Nightkeep is paused"
            text="No attempt starts."
            aside={<ActionButton path="resume?only=work" label="Resume" />}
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

const PATHS = {
  digest: "M3 18h18M7 18a5 5 0 0 1 10 0M12 6v3M4.5 10.5l2 2M19.5 10.5l-2 2",
  tasks: "M4 7l2 2 3-4M4 16l2 2 3-4M13 7h7M13 16h7",
  signals: "M3 12h4l3-7 4 14 3-7h4",
  spend: "M5 19v-6M12 19V5M19 19v-9",
  health: "M12 20s-8-4.5-8-10.5a4.3 4.3 0 0 1 8-2 4.3 4.3 0 0 1 8 2C20 15.5 12 20 12 20z",
  theme: "M11 4a8 8 0 1 0 9 9 6.5 6.5 0 0 1-9-9z",
  leave: "M10 5H5v14h5M10 12h10M16 8l4 4-4 4",
};

function Icon({ name }: { name: keyof typeof PATHS }) {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

const { dataset } = document.documentElement;
dataset.theme = recall("theme") ?? "system";

/** Choosing what the system has goes back to following the system. */
function switchTheme(): void {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const current = dataset.theme === "system" ? system : dataset.theme;
  const wanted = current === "dark" ? "light" : "dark";
  dataset.theme = wanted === system ? "system" : wanted;
  remember("theme", dataset.theme);
}

function ThemeButton() {
  return (
    <button type="button" class="quiet" title="Switch between light and dark" onClick={switchTheme}>
      <Icon name="theme" />
    </button>
  );
}
